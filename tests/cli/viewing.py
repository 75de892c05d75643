"""Runs spur view, and asks it things."""
import http.client
import json
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

from conftest import BUILD

PATIENCE_S = 60


LOOSE, STAY, RUNNING, RUNNABLE, BLOCKED = 40, 80, 81, 82, 83


def groups(flat, size):
    return [tuple(flat[i:i + size]) for i in range(0, len(flat), size)]


class Viewer:
    def __init__(self, process):
        self.process = process
        self.url = process.stdout.readline().strip()
        assert self.url, process.stderr.read()
        self.parts = urlsplit(self.url)

    def connect(self):
        return http.client.HTTPConnection(self.parts.netloc, timeout=PATIENCE_S)

    def fetch(self, path, method="GET", **headers):
        """A path that starts with a slash gets no token."""
        connection = self.connect()
        connection.request(method, path if path[:1] == "/" else self.parts.path + path,
                           headers=headers)
        response = connection.getresponse()
        response.data = response.read()
        connection.close()
        return response

    def ask(self, route, status=200, **query):
        response = self.fetch(f"api/{route}?{urlencode(query)}")
        assert response.status == status, response.data
        return json.loads(response.data)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            info = json.loads(self.fetch("api/info").data)
            if "error" not in info and condition(info):
                return info
            assert time.monotonic() < deadline, info
            time.sleep(0.01)

    def summarised(self):
        return self.until(lambda info: info["percent"] == 100)

    def rows(self):
        return {row["label"]: row for row in self.ask("rows")["rows"]}

    def picture(self, **query):
        """By label, each row's lists as tuples that have their names."""
        rows = {row["key"]: row["label"] for row in self.ask("rows")["rows"]}
        frame = self.ask("timeline", **query)
        names = frame["names"]
        return {rows[row["key"]]: {
            "events": [(x, count, names[name]) for x, count, name in groups(row["events"], 3)],
            "shares": [(x, width, lane, names[name], percent)
                       for x, width, lane, name, percent in groups(row["shares"], 5)],
            "spans": sorted((begin, length, lane, names[name], bool(is_open))
                            for begin, length, lane, name, is_open in groups(row["spans"], 5)),
        } for row in frame["rows"]}

    def event_counts(self, **query):
        return {label: sum(count for _, count, _ in row["events"])
                for label, row in self.picture(**query).items()}

    def drawn_spans(self, **query):
        """Each span's start, duration, lane and name, and whether it is open."""
        return {label: spans for label, row in self.picture(**query).items()
                if (spans := [span for span in row["spans"] if span[2] < STAY])}


@contextmanager
def viewing(cache, *words, status=0, stdin=None, **env):
    with subprocess.Popen([BUILD / "spur", "view", *map(str, words)], stdin=stdin,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                          env={"XDG_CACHE_HOME": str(cache), "TZ": "UTC", **env}) as process:
        try:
            viewer = Viewer(process)
            yield viewer
            process.terminate()
            viewer.complaints = process.communicate(timeout=PATIENCE_S)[1]
            assert process.returncode == status, viewer.complaints
            assert "Sanitizer" not in viewer.complaints
        finally:
            process.kill()
