"""The tracer on Debian's arm64 kernel, which alone has restartable sequences and two CPUs."""
import pytest
from conftest import BUILD
from guest import ARM64, boot
from migrating import THREADS, build_migrating, check_migrating

EVENTS = 30000


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    program = build_migrating("aarch64-linux-gnu-gcc", tmp_path_factory.mktemp("arm") / "migrating")
    with boot(BUILD, ARM64, [program]) as booted:
        yield booted


@pytest.mark.parametrize("has_rseq", [1, 0])
def test_threads_migrate_and_take_signals(machine, tmp_path, has_rseq):
    machine.run(f"GLIBC_TUNABLES=glibc.pthread.rseq={has_rseq} SPUR_OUTPUT=trace "
                f"migrating {THREADS} {EVENTS}", tmp_path)
    cpus, readings = check_migrating(tmp_path / "trace", EVENTS, (tmp_path / "stdout").read_text(),
                                     has_rseq)
    assert cpus == ({0, 1} if has_rseq else {-1})
    assert readings < 0.5, "the counter is used"
