"""Makes seeds and runs the fuzzers. What they find or learn stays in the build directory."""
import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import seeds

# What a few bytes may rightly cost: an event may have 2^25 values, and a sealed packet 256 MiB.
BOUNDS = ["-timeout=60", "-rss_limit_mb=6000", "-malloc_limit_mb=3000"]
MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def fuzz(program, options):
    name = program.name.removeprefix("fuzz_")
    learnt = program.parent / "learnt" / name
    learnt.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=MEMORY) as folder:
        scratch = Path(folder)
        (scratch / "seeds").mkdir()
        for number, seed in enumerate(getattr(seeds, name)(scratch, random.Random(1))):
            (scratch / "seeds" / str(number)).write_bytes(seed)
        words = [f"-runs={options.runs}", "-seed=1", "-keep_seed=1"] if options.runs else [
            f"-max_total_time={options.seconds}", learnt]
        done = subprocess.run(
            [program, *BOUNDS, "-print_funcs=0", f"-artifact_prefix={program}-", *words, "seeds"],
            cwd=scratch,
            stderr=subprocess.PIPE, text=True, errors="replace",
            env={**os.environ, "CMOCKA_TEST_ABORT": "1"})
    lines = [line for line in done.stderr.splitlines() if line[:1] != "#" or "DONE" in line]
    summary = [line for line in lines if "DONE" in line]
    print(f"{name}:", "\n".join(lines[-70:] if done.returncode else summary), flush=True)
    return done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--runs", type=int)
    options = parser.parse_intermixed_args()
    names = options.names or [
        path.stem.removeprefix("fuzz_") for path in sorted(Path(__file__).parent.glob("fuzz_*.c"))]
    programs = [options.build.resolve() / f"fuzz_{name}" for name in names]
    missing = [program.name for program in programs if not shutil.which(program)]
    if missing:
        sys.exit(f"there is no {missing[0]} in {options.build}")
    with ThreadPoolExecutor(options.jobs) as pool:
        return 0 if all(list(pool.map(lambda program: fuzz(program, options), programs))) else 1


if __name__ == "__main__":
    sys.exit(main())
