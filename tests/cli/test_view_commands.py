"""The viewer's filter, downloads and reports mean what the command line's do."""
import os
import pty
import signal
import socket
import subprocess

import pytest

import querying
import streaming
from querying import at
from recording import SPUR, wait_until
from scheduling import Simulation
from traces import EPOCH_NS, read, report
from viewing import viewing


def requests(path, length=30):
    return querying.make(path, [record for n in range(200) for record in (
        at(100 * n, "shop:query_begin", n), at(100 * n + length + n % 7, "shop:query_end"),
        at(100 * n + 90, "shop:reply", n, n % 2, 0.5))])


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with viewing(folder, requests(folder / "t"), "--where=!(rows < 10)", "--end=+15us",
                 "--base", requests(folder / "base", 20)) as viewer:
        viewer.folder = folder
        viewer.summarised()
        yield viewer


@pytest.mark.parametrize("name, options", [("shop:query_begin", []), ("shop:query", ["--spans"])])
@pytest.mark.parametrize("target", ["jsonl", "chrome", "perfetto", "heph"])
def test_a_span_and_its_begin_select_the_same_everywhere(spur, shop, tmp_path, name, options,
                                                         target):
    query = {"where": f'name == "{name}"', "end": EPOCH_NS + 4999}
    assert shop.ask("counts", **query)["events"] == 40 == shop.ask("spans",
                                                                   **query)["names"][0]["count"]
    assert shop.ask("flame", **query)["tree"][0]["count"] == 40
    assert shop.event_counts(**query) == {"thread 1": 40}
    answer = shop.ask("download", to=target, keep=1, **query)
    spur("convert", shop.folder / "t", f'--where=rows >= 10 && name == "{name}"', *options,
         "--end=+4999ns", "--to", target, "-o", tmp_path / "own")
    assert shop.fetch(f"api/download?ticket={answer['ticket']}").data == (
        tmp_path / "own").read_bytes()
    assert len(read(tmp_path / "own")[0]) == 40
    assert "gone" in shop.ask("download", 400, ticket=answer["ticket"])["error"]


def test_a_download_has_the_warnings_and_the_failure_of_the_command(tmp_path):
    trace = querying.make(tmp_path / "t",
                          [at(1, "syscall_entry_read", 3), at(5, "syscall_exit_read", 9)])
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        messages = viewer.ask("download", to="heph", keep=1, where="fd > 0 || fdd > 0")["messages"]
        assert any('no event has "fdd"' in message for message in messages)
        (trace / "metadata").write_text("/* CTF 1.8 */ oops")
        assert "metadata" in viewer.ask("download", 500, to="jsonl")["error"]


@pytest.mark.parametrize("piped", ["input", "base"])
def test_the_commands_get_what_came_through_a_pipe(spur, shop, tmp_path, piped):
    stored = tmp_path / "t.jsonl"
    spur("convert", shop.folder / "t", "-o", stored)
    words = ["-", "--base", stored] if piped == "input" else [stored, "--base", "/dev/stdin"]
    with subprocess.Popen(["cat", stored], stdout=subprocess.PIPE) as cat, viewing(
            tmp_path, *words, stdin=cat.stdout) as viewer:
        viewer.summarised()
        for _ in range(2):
            assert viewer.ask("flame")["spans"] == 200
            assert viewer.ask("diff")["names"][0]["base"]["count"] == 200
            assert viewer.fetch("api/download?to=jsonl").data.count(b"shop:reply") == 200


def test_the_commands_read_a_bare_capture_with_its_metadata(tmp_path):
    (tmp_path / "given").write_bytes(streaming.TEXT)
    (tmp_path / "capture").write_bytes(b"".join(map(streaming.packet, range(3))))
    with viewing(tmp_path, "--metadata", tmp_path / "given", tmp_path / "capture") as viewer:
        viewer.summarised()
        assert viewer.fetch("api/download?to=jsonl").data.count(b"tick") == 3


def test_the_commands_read_what_was_received_without_the_metadata(tmp_path):
    (tmp_path / "given").write_bytes(streaming.TEXT)
    link = tmp_path / "s"
    with viewing(tmp_path, "--metadata", tmp_path / "given", f"unix://{link}") as viewer:
        with socket.socket(socket.AF_UNIX) as sender:
            wait_until(lambda: sender.connect_ex(str(link)) == 0)
            sender.sendall(b"".join(streaming.packet_frames(range(3), sends_text=False)))
        viewer.until(lambda info: info["events"] == 3 and not info["is_live"])
        assert viewer.fetch("api/download?to=jsonl").data.count(b"tick") == 3


def test_the_verdicts_are_those_of_spur_diff(shop):
    expected = report("diff", shop.folder / "base", shop.folder / "t", "--where=rows >= 10",
                      "--end=+15us")
    assert shop.ask("diff")["names"] == expected["names"]
    assert expected["names"][0]["verdict"] == "slower"


def test_why_explains_the_chosen_span(tmp_path):
    trace = Simulation(1, steps=400).write(tmp_path / "t")
    expected = report("why", trace, "--event=app:job", "--slowest=3")["spans"][2]
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        (found,) = viewer.ask("why", at=expected["span"]["time"], name="app:job")["spans"]
        assert found["causes"] == expected["causes"] != []
        assert "--base" in viewer.ask("diff", 400)["error"]


@pytest.mark.parametrize("where", [
    "time == 22:13:20.000001090", "time == 2023-11-14 22:13:20.000001090",
    "time == 1700000000.000001090", 'time == "+1.09 µs"', 'time - "+0s" == 1,090 ns',
    'time - "+0s" == 1.09 us'])
def test_filters_take_times_as_they_are_shown(shop, where):
    assert [item["fields"]["id"] for item in read(shop.folder / "t", f"--where={where}")[0]] == [10]


def test_the_page_is_told_the_zone_of_the_filters(tmp_path):
    day_ns = 24 * 3600 * 10**9
    trace = querying.make(tmp_path / "t",
                          [at(0, "shop:lock_end"), at(200 * day_ns, "shop:lock_end")])
    with viewing(tmp_path, trace, TZ="CET-1CEST,M3.5.0,M10.5.0/3") as viewer:
        assert viewer.summarised()["zone"] == [1700000000, 3600, 1711846800, 7200]


def test_a_page_of_an_earlier_run_is_refused(shop):
    assert shop.ask("counts", run=shop.ask("info")["run"])["events"]
    assert "started again" in shop.ask("counts", 409, run="1")["error"]


@pytest.mark.parametrize("options, env, opens", [
    ([], {"DISPLAY": ":0"}, True), (["--no-browser"], {"DISPLAY": ":0"}, False), ([], {}, False),
    ([], {"DISPLAY": ":0", "SSH_CONNECTION": "1"}, False)])
def test_a_desktops_browser_gets_a_private_page(shop, tmp_path, options, env, opens):
    (tmp_path / "xdg-open").write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/words\n')
    (tmp_path / "xdg-open").chmod(0o755)
    terminal, own = pty.openpty()
    with subprocess.Popen([SPUR, "view", "--no-cache", shop.folder / "t", *options], stdout=own,
                          stderr=subprocess.PIPE, text=True, env={
                              "PATH": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path),
                              **env}) as process:
        try:
            url = os.read(terminal, 200).decode().strip()
            assert ("opening" in process.stderr.readline()) == opens
            pages = list(tmp_path.glob("*.html"))
            assert [(url in page.read_text(), page.stat().st_mode & 0o777) for page in pages] == [
                (True, 0o600)] * opens
            if opens:
                wait_until(lambda: (tmp_path / "words").exists()
                           and (tmp_path / "words").read_text() == f"{pages[0]}\n")
        finally:
            process.send_signal(signal.SIGINT)
            os.close(own)
            process.wait()
            os.close(terminal)
    assert not list(tmp_path.glob("*.html"))
