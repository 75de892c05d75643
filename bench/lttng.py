"""A private LTTng session daemon, for recording the peer's traces."""
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

SESSION = "bench"
CHANNEL = "channel"
START_LIMIT_S = 20
# The daemon's sockets lie up to 60 bytes below its home, and a socket's path may have 107.
LONGEST_HOME = 47


def _account() -> dict[str, Any]:
    """Root's daemon would take over the machine's run directory, so root borrows "nobody"."""
    if os.getuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _make_home(scratch: Path) -> Path:
    """Prefer scratch, so that the daemon writes to the disk that the other tracers use."""
    account = _account()
    reachable = subprocess.run(["test", "-x", str(scratch)], **account).returncode == 0
    short = len(os.fsencode(scratch / "lttng-12345678")) <= LONGEST_HOME
    home = Path(tempfile.mkdtemp(prefix="lttng-", dir=scratch if reachable and short else "/tmp"))
    if account:
        os.chown(home, account["user"], account["group"])
    return home


class Daemon:
    """Runs one recording at a time."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.environment = {**os.environ, "LTTNG_HOME": str(home)}
        self.seconds = 0.0  # of the last recording, from its command's start until it was stored

    def control(self, *words: str, check: bool = True) -> bool:
        """Run the lttng command against this daemon, and tell whether it succeeded."""
        done = subprocess.run(["lttng", "--no-sessiond", *words], env=self.environment,
                              cwd=self.home, capture_output=True, text=True, **_account())
        if check and done.returncode != 0:
            raise RuntimeError(f"lttng {' '.join(words)}: {done.stderr.strip()}")
        return done.returncode == 0

    def record(self, output: Path, command: list[str], events: str, contexts: list[str],
               relay_url: str = "") -> str:
        """Record the events that match a pattern into output, losing none.

        Output is replaced if it exists. Returns the command's standard output.
        """
        staged = self.home / "trace"
        self.control("create", SESSION, f"--set-url={relay_url}" if relay_url else
                     f"--output={staged}")
        try:
            self.control("enable-channel", "--userspace", "--blocking-timeout=inf",
                         "--subbuf-size=1M", "--num-subbuf=8", CHANNEL)
            self.control("enable-event", "--userspace", f"--channel={CHANNEL}", events)
            for context in contexts:
                self.control("add-context", "--userspace", f"--channel={CHANNEL}",
                             f"--type={context}")
            self.control("start")
            environment = {**self.environment, "LTTNG_UST_ALLOW_BLOCKING": "1",
                           "LTTNG_UST_REGISTER_TIMEOUT": str(START_LIMIT_S * 1000)}
            start = time.monotonic()
            done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True,
                                  check=True)
        finally:
            self.control("destroy", SESSION)
        self.seconds = time.monotonic() - start
        shutil.rmtree(output, ignore_errors=True)
        output.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged, output)
        return done.stdout


@contextmanager
def daemon(scratch: Path) -> Iterator[Daemon]:
    """Start a daemon that shares nothing with any other, and end it afterwards."""
    scratch.mkdir(parents=True, exist_ok=True)
    started = Daemon(_make_home(scratch.resolve()))
    process = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"], cwd=started.home,
                               env=started.environment, stdin=subprocess.DEVNULL, **_account())
    try:
        deadline = time.monotonic() + START_LIMIT_S
        while not started.control("list", check=False):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("lttng-sessiond did not start")
            time.sleep(0.05)
        yield started
    finally:
        process.terminate()
        try:
            process.wait(START_LIMIT_S)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        shutil.rmtree(started.home, ignore_errors=True)


@contextmanager
def relay(started: Daemon) -> Iterator[tuple[str, str]]:
    """Start a relay on loopback that stores where record() looks. Give its URL, and a viewer's."""
    with ExitStack() as held:
        control, data, live = (
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for _ in range(3))
    with subprocess.Popen(
            ["lttng-relayd", f"--control-port=tcp://127.0.0.1:{control}",
             f"--data-port=tcp://127.0.0.1:{data}", f"--live-port=tcp://127.0.0.1:{live}",
             f"--output={started.home / 'trace'}"], cwd=started.home, env=started.environment,
            stdin=subprocess.DEVNULL, **_account()) as process:
        try:
            deadline = time.monotonic() + START_LIMIT_S
            while not (_listens(data) and _listens(live)):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("lttng-relayd did not start")
                time.sleep(0.05)
            yield f"net://127.0.0.1:{control}:{data}", f"net://127.0.0.1:{live}"
        finally:
            process.terminate()


def _listens(port: int) -> bool:
    """Connecting would make the relay complain."""
    return f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()
