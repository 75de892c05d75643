"""Reading a live session from LTTng's relay daemon, the real one, on loopback."""
import socket
import subprocess
import sys
import threading

import pytest

from conftest import ROOT, run
from following import following
from traces import read

sys.path.append(str(ROOT / "bench"))
import lttng  # noqa: E402

PROGRAM = r"""
#include <lttng/tracef.h>
#include <lttng/tracelog.h>
#include <stdio.h>
#ifndef lttng_ust_tracelog /* before 2.13 */
#define lttng_ust_tracef tracef
#define lttng_ust_tracelog(level, ...) tracelog(TRACE_ERR, __VA_ARGS__)
#endif
int main(void)
{
    for (int first, count; scanf("%d %d", &first, &count) == 2; puts(""), fflush(stdout))
        for (int n = first; n < first + count; n++)
            if (n < 9000) lttng_ust_tracef("%d", n);
            else lttng_ust_tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR, "%d", n);
}
"""


@pytest.fixture(scope="module")
def relayed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("relay")
    run("gcc", "-xc", "-", "-o", folder / "app", "-llttng-ust", "-ldl", input=PROGRAM)
    with lttng.daemon(folder) as daemon, lttng.relay(daemon) as (url, viewer_url):
        yield daemon, url, viewer_url, folder / "app"


def start_session(daemon, url, name, buffers):
    daemon.control("create", name, "--live=50000", f"--set-url={url}")
    daemon.control("enable-channel", "--userspace", buffers, "--subbuf-size=512K", "channel")
    daemon.control("enable-event", "--userspace", "--channel=channel", "lttng_ust_tracef:*")
    daemon.control("start")


def start_app(daemon, app):
    return subprocess.Popen(app, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                            env={**daemon.environment, "LTTNG_UST_REGISTER_TIMEOUT": "20000"})


def emit(process, first, count):
    print(first, count, file=process.stdin, flush=True)
    process.stdout.readline()


def messages(events):
    return [int(item["fields"]["msg"]) for item in events]


@pytest.mark.parametrize("buffers", ["--buffers-uid", "--buffers-pid"])
def test_a_session_is_shown_from_its_start_and_to_its_end(relayed, buffers):
    daemon, url, viewer_url, app = relayed
    name = buffers[-3:]
    address = f"{viewer_url}/host/{socket.gethostname()}/{name}"
    start_session(daemon, url, name, buffers)
    with start_app(daemon, app) as first:
        emit(first, 0, 5000)
        with following("cat", "--to=jsonl", address) as follower:
            shown = follower.take(5000)
            assert "another viewer" in read(address, status=1)[1][0]
            daemon.control("enable-event", "-u", "--channel=channel", "lttng_ust_tracelog:*")
            with start_app(daemon, app) as second:
                for turn in range(6):
                    emit([first, second][turn % 2], 9000 + turn, 1)
                shown += follower.take(6)
                emit(second, 9006, 1)
                daemon.control("destroy", name)
            rest, complaints = follower.finish()
    assert messages(shown + rest) == [*range(5000), *range(9000, 9007)] and complaints == []
    stored = next((daemon.home / "trace").glob(f"*/{name}-*"))
    assert [(item["time"], item["fields"]) for item in shown + rest] == [
        (item["time"], item["fields"]) for item in read(stored)[0]]


def test_a_wrong_name_lists_the_right_ones(relayed):
    daemon, url, viewer_url, _ = relayed
    start_session(daemon, url, "right", "--buffers-uid")
    for address in viewer_url, f"{viewer_url}/host/box/wrong":
        _, (error,) = read(address, status=1)
        assert f"the relay has {viewer_url}/host/{socket.gethostname()}/right" in error
    daemon.control("destroy", "right")


@pytest.mark.parametrize("reply, cause", [
    (b"", "closed the connection"), (b"HTTP/1.1 400 Bad Request\r\n\r\n", "no LTTng relay")])
def test_something_else_answers(reply, cause):
    with socket.create_server(("127.0.0.1", 0)) as server:
        def answer():
            with server.accept()[0] as peer:
                peer.recv(99)
                peer.sendall(reply)

        threading.Thread(target=answer).start()
        address = f"net://127.0.0.1:{server.getsockname()[1]}/host/a/b"
        assert cause in read(address, status=1)[1][0]
    assert "is lttng-relayd running" in read(address, status=1)[1][0]


@pytest.mark.parametrize("address", ["net://", "net://127.0.0.1:x/host/a/b", "net://[::1]x"])
def test_a_wrong_url(address):
    assert "write net://HOST" in read(address, status=2)[1][0]
