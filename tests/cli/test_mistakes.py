"""A slip in a command line gives the right result, or is named."""
import json

import pytest
from conftest import BUILD, run
from heph_packets import span, write_heph
from querying import at, make
from recording import program
from traces import EPOCH_NS, read, report

SECOND = 10**9
# They start at 2023-11-14 22:13:20 UTC, and come once a second.
RECORDS = [at(0, "shop:request", 7, "/a*b", 5), at(SECOND, "shop:reply", 7, 3, 0.5),
           at(2 * SECOND, "shop:query_begin", 20), at(3 * SECOND, "shop:query_end"),
           at(4 * SECOND, "shop:peer", (127, 0, 0, 1, 80), "local", 1.0),
           at(5 * SECOND, "sched_switch", "a", 1, 0, "b", 2),
           at(6 * SECOND, "sched_switch", "c", 3, 0, "d", 4, cpu=1),
           at(7 * SECOND, "sched_switch", "e", 5, 0, "f", 6, cpu=2)]
EAST = {"TZ": "EAST-2"}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return make(tmp_path_factory.mktemp("shop"), RECORDS)


def seconds(*words, **options):
    events, complaints = read(*words, **options)
    assert complaints == []
    return [(item["time"] - EPOCH_NS) // SECOND for item in events]


@pytest.mark.parametrize("word, nearest", [
    ("stat", '"stats" or "state"'), ("sttas", '"stats"'), ("INFO", '"info"'), ("rec", '"record"'),
    ("konvret", '"convert"'), ("hlep", '"help"'), ("span", '"spans"')])
def test_a_mistyped_command_is_wrong_usage(spur, shop, tmp_path, word, nearest):
    for words in [word, shop], [word, shop, "--json"], ["--clock-gmt", word, shop], ["help", word]:
        done = spur(*words, status=2, cwd=tmp_path)
        assert done.stdout == ""
        assert f'no command "{word}"; the nearest is {nearest}' in done.stderr


def test_a_command_in_the_wrong_place_is_wrong_usage(spur, shop, tmp_path):
    for words in [shop, "stats"], ["--event", "x", "stats", shop]:
        done = spur(*words, status=2, cwd=tmp_path)
        assert done.stdout == "" and "the command comes first, as in: spur stats" in done.stderr


def test_a_path_is_no_mistyped_command(spur, shop, tmp_path):
    whole = spur(shop).stdout
    for words in ["missing"], ["./stat"], ["--", "stat"], ["cat", "stat"]:
        done = spur(*words, shop, status=1, cwd=tmp_path)
        assert done.stdout == whole and "No such file" in done.stderr
    (tmp_path / "stat").symlink_to(shop)
    assert len(spur("stat", cwd=tmp_path).stdout.splitlines()) == len(RECORDS)


@pytest.mark.parametrize("zone", [[], ["--clock-gmt"]], ids=["local", "utc"])
@pytest.mark.parametrize("time", ["{day} {hour}:13:22", "{day}T{hour}:13:21.5", "{hour}:13:22",
                                  "2023-11-14T23:13:22+01:00", "+2s", "+1500ms", "1700000001.5"])
def test_time_takes_each_form_of_begin(shop, zone, time):
    time = time.format(day=f"2023-11-{14 if zone else 15}", hour="22" if zone else "00")
    for words in ["--begin", time], ["--where", f'time >= "{time}"'], [f'--where="{time}" <= time']:
        assert seconds(shop, *words, *zone, env=EAST) == [2, 3, 4, 5, 6, 7]


def test_times_can_be_calculated_with(shop):
    assert seconds(shop, "--where", 'time - 1s > "+1s" && time < "+2s" + 2500ms') == [3, 4]
    groups = report("stats", shop, "--by", 'time - "+0s" < 3s')["groups"]
    assert sorted(group["count"] for group in groups) == [3, 5]


def test_a_text_that_is_no_time_is_wrong_usage(spur, shop):
    assert "column 8, at '\"noon\"': this is no time" in spur(
        shop, "--where", 'time > "noon"', status=2).stderr


def test_the_cache_tells_zones_apart(shop, tmp_path):
    (tmp_path / "rules").write_text('* => late = 1 if (time > "2023-11-14 23:00")\n* => any = 1\n')

    def paths(*words):
        state = report("state", shop, "--rules", tmp_path / "rules", *words,
                       env={**EAST, "XDG_CACHE_HOME": str(tmp_path)})["state"]
        return sorted(item["path"] for item in state)

    assert (paths(), paths("--clock-gmt")) == (["any", "late"], ["any"])


@pytest.mark.parametrize("expression, said", [
    ('name == "shop:rply"', 'no event name is "shop:rply"; the nearest is "shop:reply"'),
    ('"shop:rply" != event.name', 'the nearest is "shop:reply"'),
    ('event.name ~ "shpo:repl?"', 'no event name matches "shpo:repl?"'),
    ('event.name == "shop:*"', "write ~ to match a glob"),
    ('status == "FIAL"', 'no label is "FIAL"; the nearest is "FAIL"'),
    ('status > "OK"', "labels have no order"),
    ('level <= "warnign"', 'no level is "warnign"; the nearest is "warning"'),
    ('level ~ "warn*"', "level is a number"),
    ('stream == "cpu_1"', 'no stream name is "cpu_1"; the nearest is "cpu1"'),
    ('event.phase == "ned"', 'the nearest is "end"'),
    ('size == "5"', 'size is a number, and "5" is a text'),
    ("path > 5", "path is a text, and 5 is a number"),
    ("id == 7 && (size + 1) == path", "(size + 1) is a number, and path is a text"),
    ('size ~ "5*"', "~ takes a text"),
    ("path + 1 > 0", "only numbers can be calculated with"),
    ("peer.addr == 127", "name one of its elements"),
    ("time < 1700000003", "counts nanoseconds"),
    ("time < 2023-11-15", "2023-11-15 counts nanoseconds"),
])
def test_what_cannot_match_is_named(spur, shop, expression, said):
    for *words, option in ("cat", "--where"), ("stats", "--by"):
        complaints = spur(*words, shop, option, expression).stderr.splitlines()
        assert [f"warning: {option}: " in line for line in complaints if said in line] == [True]


def test_a_span_has_its_own_name_once_it_is_folded(shop):
    words = [shop, "--where", 'event.name == "shop:query"']
    assert seconds(*words, "--spans") == [2]
    assert "no event name is" in read(*words)[1][0]


def test_names_in_a_file_with_no_schema_are_checked_after_reading(tmp_path):
    trace = write_heph(tmp_path / "trace", span(1, 2, name="tick"))
    for words in ["--event=tikc"], ['--where=name == "tikc"']:
        events, [complaint] = read(trace, *words)
        assert events == [] and 'the nearest is "tick"' in complaint


def test_a_recording_names_what_could_not_match(spur, tmp_path):
    said = spur("record", "-o", tmp_path / "trace", '--where=name == "kinds:hxe"',
                program("fields"), status=None).stderr
    assert '--where: no event name is "kinds:hxe"; the nearest is "kinds:hex"' in said


@pytest.mark.parametrize("glob, expected", [
    ("[[:alpha:]]*:re[[:lower:]]ly", [1]), (r"shop\:r\eply", [1]), (r"shop:[\]p]eer", [4]),
    ("shop:[![:upper:]q-r]e*", [4]), ("*[[:punct:]]end", [3])])
def test_options_and_expressions_have_one_glob(shop, glob, expected):
    escaped = glob.replace("\\", "\\\\")
    assert seconds(shop, "--event", glob) == expected
    assert seconds(shop, "--where", f'event.name ~ "{escaped}"') == expected


def test_a_backslash_makes_a_star_plain(shop):
    assert seconds(shop, "--where", r'path ~ "/?\*?" && !(path ~ "/\**")') == [0]


def test_an_unknown_class_is_wrong_usage(spur, shop):
    assert "classes are alnum" in spur(shop, "--where", 'path ~ "[[:alfa:]]"', status=2).stderr


@pytest.mark.parametrize("words", [["--event={}"], ['--where=name ~ "{}"'],
                                   ["--event={}", "--group={},size=64K"]])
def test_the_tracer_has_the_same_glob(spur, tmp_path, words):
    glob = r"[[:alpha:]]*\:h[,e]x"
    said = spur("record", "-o", tmp_path / "trace", *(word.format(glob) for word in words),
                program("fields"), status=None).stderr
    assert "matches" not in said
    assert [item["name"] for item in read(tmp_path / "trace")[0]] == ["kinds:hex"]


@pytest.mark.parametrize("glob, cpus", [
    ("cpu[1]/name", [1]), ("cpu[*]/name", [0, 1, 2]), ("cpu[[02]]/[mn]ame", [0, 2]),
    ("[[:alpha:]]pu[[![:alpha:]1]]/nam[[:lower:]]", [0, 2]), (r"cpu\[2\]/name", [2])])
def test_paths_of_the_state_have_the_same_glob_but_for_their_keys(shop, glob, cpus):
    done = run(BUILD / "spur", "state", shop, "--no-cache", "--json", "--at=+7s", "--path", glob)
    assert [item["path"] for item in json.loads(done.stdout)["state"]] == [
        f"cpu[{cpu}]/name" for cpu in cpus]
