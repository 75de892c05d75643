"""Runs a command that follows its input, and reads its lines as they come."""
import fcntl
import json
import os
import queue
import subprocess
import threading
from contextlib import contextmanager

from conftest import BUILD

PATIENCE_S = 30


class Follower:
    def __init__(self, process):
        self.process, self.readers = process, []
        self.lines, self.complaints = self.gather(process.stdout), self.gather(process.stderr)

    def gather(self, pipe):
        lines = queue.Queue()
        reader = threading.Thread(target=lambda: [*map(lines.put, pipe), lines.put(None)])
        self.readers.append(reader)
        reader.start()
        return lines

    def take(self, count):
        return [json.loads(self.lines.get(timeout=PATIENCE_S)) for _ in range(count)]

    def numbers(self, count):
        return [item["fields"]["n"] for item in self.take(count)]

    def until(self, condition):
        while not condition(answer := self.take(1)[0]):
            pass
        return answer

    def complaint(self):
        return self.complaints.get(timeout=PATIENCE_S).decode()

    def finish(self, status=0):
        """The lines and the complaints that have not been taken."""
        self.process.wait(PATIENCE_S)
        complaints = [line.decode() for line in iter(self.complaints.get, None)]
        assert self.process.returncode == status, complaints
        return [json.loads(line) for line in iter(self.lines.get, None)], complaints

    def interrupt(self):
        self.process.terminate()
        return self.finish(-15)


@contextmanager
def following(*words, **options):
    with subprocess.Popen([BUILD / "spur", *map(str, words)], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, **options) as process:
        follower = Follower(process)
        try:
            yield follower
        finally:
            process.kill()
            for reader in follower.readers:
                reader.join(PATIENCE_S)


def append(path, *pieces):
    with open(path, "ab") as file:
        file.write(b"".join(pieces))


class Live:
    """The file by which a writer says how far it has come."""

    def __init__(self, directory):
        directory.mkdir(parents=True, exist_ok=True)
        self.path = directory / ".live"
        self.fd = os.open(self.path, os.O_WRONLY | os.O_CREAT)
        fcntl.flock(self.fd, fcntl.LOCK_EX)
        self.mark(0)

    def mark(self, ticks):
        os.pwrite(self.fd, b"%020d\n" % ticks, 0)

    def end(self):
        self.path.unlink()
        os.close(self.fd)
