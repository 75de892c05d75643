# A thin layer over CMake.
#   make                      build $(BUILD)/spur and the libraries
#   make demo                 record the example program and show its trace
#   make test                 run the tests
#   make test-failures        fail each allocation and write in turn; sanitizers then show leaks
#   make test-browser         drive the viewer's page with Chromium
#   make test-packages        build outside programs with the .deb, find_package and FetchContent
#   make test-tracer          check the tracer with Spin, with TSan, and for aarch64 under QEMU
#   make test-big-endian      test the reader and the tracer for s390x under QEMU
#   make test-kernel          record Debian's kernel in a QEMU guest
#   make test-python          use the Python package with data frames and pip; it needs micromamba
#   make test-spark           run the example Spark job on a local Spark; it needs micromamba
#   make test-fuzzers SANITIZED=DIR  give each fuzzer its seeds and a few changes of them
#   make fuzz [SECONDS=600]   run each fuzzer for that long; ONLY=NAME picks one of tests/fuzz
#   make bench [ONLY=PARTS]   measure beside the peers; see docs/performance.md
#   make bench-large          measure on 20 GB, 10,000 streams and 50,000 classes, in /var/tmp
#   make install PREFIX=DIR   install the command, headers, libraries and manual
#   make package              make spur_*.deb and python3-spurtrace_*.deb in $(BUILD)

BUILD ?= build
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)
# The distribution's own Python is the one that has the distribution's pytest.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
# Where test-spark finds, or installs, pyspark, pyarrow and pandas.
SPARK_ENV ?= $(abspath $(BUILD))/spark
# The same for test-python, and pyarrow, Polars, pandas and DuckDB.
FRAMES_ENV ?= $(abspath $(BUILD))/frames

MAKEFLAGS += --no-print-directory

define build
	@cmake -S . -B "$(BUILD)" --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF $(1) $(CMAKE_FLAGS) >/dev/null
	@MAKEFLAGS=--no-print-directory cmake --build "$(BUILD)" --parallel $(JOBS)
endef

.PHONY: test-tracer test-model test-threads test-aarch64 test-big-endian
.PHONY: all demo test test-browser test-failures test-kernel test-packages test-python test-spark
.PHONY: test-fuzzers fuzz bench bench-large install package clean

all:
	@command -v cmake >/dev/null || { echo "CMake is missing; scripts/need-packages build installs it" >&2; exit 1; }
	$(call build)

demo:
	@scripts/need-packages build
	$(call build)
	$(BUILD)/spur record --force -o $(BUILD)/demo-trace -- $(BUILD)/example-shop
	$(BUILD)/spur $(BUILD)/demo-trace

# The tests spend a third of their time waiting, so there is one more worker than cores.
test:
	@scripts/need-packages build test bare
	@scripts/need-node-packages
	$(call build,-DSPUR_TESTS=ON)
	cd "$(BUILD)" && ctest --output-on-failure --parallel $(JOBS)
	SPUR_BUILD="$(BUILD)" $(PYTHON) -m pytest -q -p no:cacheprovider -n $$(($(JOBS) + 1)) tests/cli

test-python: all
	@scripts/need-packages test package python
	test -x "$(FRAMES_ENV)/bin/python" || micromamba create -y -q -p "$(FRAMES_ENV)" -c conda-forge \
		python=3.12 pyarrow polars pandas python-duckdb matplotlib-base
	SPUR_BUILD="$(BUILD)" FRAMES_ENV="$(FRAMES_ENV)" $(PYTHON) -m pytest -q -p no:cacheprovider \
		-n $(JOBS) --dist=loadfile tests/cli/on_frames.py tests/cli/on_pip.py

test-browser: all
	@scripts/need-packages test browser
	@scripts/need-node-packages
	SPUR_BUILD="$(BUILD)" $(PYTHON) -m pytest -q -p no:cacheprovider -n $(JOBS) --dist=loadfile \
		tests/cli/on_browser*.py

test-packages: all
	@scripts/need-packages test package
	SPUR_BUILD="$(BUILD)" $(PYTHON) -m pytest -q -p no:cacheprovider tests/cli/on_packages.py

test-failures:
	@scripts/need-packages build test
	$(call build,-DSPUR_TESTS=ON)
	SPUR_BUILD="$(BUILD)" $(PYTHON) -m pytest -q -p no:cacheprovider -n $(JOBS) tests/cli/on_failures.py

test-tracer: test-model test-threads test-aarch64

test-model:
	@scripts/need-packages build tracer
	tests/model/check

# Each runs the recording tests that its file lists, with programs that are built another way.
test-threads test-aarch64: test-%: all
	@scripts/need-packages test tracer
	SPUR_BUILD="$(BUILD)" SPUR_VARIANT=$* $(PYTHON) -m pytest -q -p no:cacheprovider -n $(JOBS) \
		-k 'not per-cpu' $$(sed 's|^|tests/cli/|' tests/variants/$*.txt)

test-big-endian:
	@scripts/need-packages build test bare
	@scripts/build-big-endian "$(BUILD)/big-endian" $(JOBS)
	cd "$(BUILD)/big-endian" && ctest --output-on-failure --parallel $(JOBS)
	SPUR_BUILD="$(BUILD)/big-endian/emulated" SPUR_VARIANT=s390x $(PYTHON) -m pytest -q -p no:cacheprovider \
		-n $(JOBS) -k 'not per-cpu' $$(sed 's|^|tests/cli/|' tests/variants/s390x.txt)

test-kernel:
	@scripts/need-packages build test kernel
	$(call build)
	SPUR_BUILD="$(BUILD)" PYTHONPATH=tests/cli:tests/kernel $(PYTHON) -m pytest -q -p no:cacheprovider \
		-p in_guest tests/kernel

test-spark:
	@scripts/need-packages build test
	$(call build)
	test -x "$(SPARK_ENV)/bin/pyspark" || micromamba create -y -q -p "$(SPARK_ENV)" -c conda-forge \
		python=3.11 pyspark pyarrow pandas $(if $(shell command -v java),,openjdk=17)
	SPUR_BUILD="$(BUILD)" SPARK_ENV="$(SPARK_ENV)" $(PYTHON) -m pytest -q -p no:cacheprovider \
		tests/cli/on_spark.py

SECONDS ?= 600
FUZZ = SPUR_BUILD="$(BUILD)" PYTHONPATH=tests/cli $(PYTHON) tests/fuzz/run.py --jobs $(JOBS)
fuzz: all
	@scripts/need-packages test sanitize bare
	@cmake -S . -B "$(BUILD)/fuzz" --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_C_COMPILER=clang \
		-DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O1 -g1' -DSPUR_SANITIZE=ON -DSPUR_TESTS=ON -DSPUR_FUZZ=ON >/dev/null
	@MAKEFLAGS=--no-print-directory cmake --build "$(BUILD)/fuzz" --parallel $(JOBS) --target fuzzers
	$(FUZZ) "$(BUILD)/fuzz" --seconds $(SECONDS) $(ONLY)

# SANITIZED is a build with Clang, SPUR_SANITIZE and SPUR_TESTS. The pass is the same each time.
test-fuzzers: all
	@scripts/need-packages test sanitize bare
	@MAKEFLAGS=--no-print-directory cmake --build "$(SANITIZED)" --parallel $(JOBS) --target fuzzers
	$(FUZZ) "$(SANITIZED)" --runs 500 $(ONLY)

bench:
	@scripts/need-packages build bench kernel
	$(call build)
	$(PYTHON) bench/run.py "$(BUILD)" --walker "$$WALKER" --printer "$$PRINTER" \
		$(if $(ONLY),--only $(ONLY))

bench-large:
	@scripts/need-packages build bench browser
	@scripts/need-node-packages
	$(call build)
	$(PYTHON) bench/large.py "$(BUILD)"

# Not every shell expands the tilde in PREFIX=~/DIR. What root leaves in the build directory, under
# sudo, would stop the checkout's owner from building, testing and packing there.
install: all
	cmake --install "$(BUILD)" --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"
	@[ -O . ] || chown -R -h --from=0 --reference=. "$(BUILD)" 2>/dev/null || true

package:
	@scripts/need-packages build package
	$(call build)
	@scripts/make-deb "$(BUILD)"

clean:
	rm -rf "$(BUILD)"
