"""--where, and the language that it shares with --by, --of and --key."""
import operator
import random

import pytest

from conftest import ROOT, run
from heph_packets import UNSIGNED, attribute, span, write_heph
from querying import at, make, write_modmed
from traces import EPOCH_NS, ctf2, event, fixed, packet, read, report, structure, unsigned, write

RECORDS = [
    at(0, "shop:request", 7, "/api/cart", 5000),
    at(1, "shop:request", 2**64 - 1, "/café", -1, thread=42),
    at(2, "shop:reply", 7, 0, 0.1, cpu=1),
    at(3, "shop:reply", 8, 3, 2.5),
    at(4, "shop:peer", (127, 0, 0, 1, 80), "local", float("nan")),
    at(5, "shop:log", 2, "/cart"),
    at(6, "shop:query_begin", 20),
    at(2_000_007, "shop:query_end"),
]
EVERY = [record[0] for record in RECORDS]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return make(tmp_path_factory.mktemp("shop"), RECORDS)


def times(*words):
    events, complaints = read(*words)
    assert complaints == []
    return [item["time"] - EPOCH_NS for item in events]


@pytest.mark.parametrize("expression, expected", [
    ('event.name == "shop:request" && size > 4096 && path ~ "/api/*"', [0]),
    ('context.vtid == 42 || status == "FAIL" || peer.addr[0] != 127', [1, 3]),
    ("id == 7", [0, 2]),
    ("id != 7", [1, 3]),
    ("!(id == 7)", [1, 3, 4, 5, 6, 2_000_007]),
    ("id > -1 && size < 0 && id == 0xFFFFFFFFFFFFFFFF", [1]),
    ("id + 1 > id", [0, 1, 2, 3]),
    ("id < 18446744073709551616.0 && id > 18446744073709549568.0", [1]),
    ("id / 0 == 0 || id % 0 != 0", []),
    ("id & 1 == 0", [3]),
    ("2 + id * 2 == 16 && -id == 0 - 7 && id << 1 == 0b1110 && ~id == -8", [0, 2]),
    ("size / 2 == 0 && size % 2 == -1 && size >> 1 == -1", [1]),
    ("status == 3", [3]),
    ('status == "FATAL" && "FAIL" == status', [3]),
    ('status != "FAIL"', [2]),
    ('status ~ "O?"', [2]),
    ("load == 0.1", [2]),
    ("load * 2 >= 5", [3]),
    ("weight == weight || weight < 1 || weight > 1", []),
    ('path ~ "/caf?" && path ~ "/[a-c]*[é]" && !(path ~ "/[!c]*")', [1]),
    ("path == '/api/cart' && path < \"/b\" && path == \"\\x2fapi/cart\"", [0]),
    ("path", [0, 1]),
    ('peer.port == 80 && peer["addr"][3] == 1 && fields.name == "local"', [4]),
    ("peer.addr[4] == 0 || peer.addr[4] != 0", []),
    ("cpu_id == 1 && event.cpu == 1 && stream == 'cpu1'", [2]),
    ("event.thread == 42 && event.process == 100", [1]),
    ('event.trace ~ "*shop*"', EVERY),
    ('level == 4 && level <= "warning"', [2, 3]),
    (f"time >= {EPOCH_NS + 2} && time < '2023-11-14T22:13:20.000000004Z'", [2, 3]),
    ('event.message == "retry 2 of /cart"', [5]),
    ('event.phase == "end"', [2_000_007]),
    ("duration > 2ms && duration < 0.0021s && rows == 20", [6]),
    ("true", EVERY),
    ("false || 0", []),
])
def test_expression_keeps_what_it_says(shop, expression, expected):
    assert times(shop, "--where", expression) == expected


@pytest.mark.parametrize("expression, column, cause", [
    ("id = 7", 4, "=="), ("id == ", 7, "expected a value"), ("(id == 7", 9, "')'"),
    ("name == shop:request", 13, "quotes"), ('path == "é', 9, "closing quote"),
    ('"é" == path path', 13, "operator"), ("1 < id < 5", 8, "chained"), ("id > 5x", 6, "no number"),
    ("event.id == 1", 1, "event."), ("peer.addr[-1]", 11, "position"), ("", 1, "expected a value"),
    ("id == 18446744073709551616", 7, "64 bits"), ("(" * 99 + "1" + ")" * 99, 65, "limit of 64"),
])
def test_syntax_error_names_its_column(spur, shop, expression, column, cause):
    done = spur(shop, "--where", expression, status=2)
    assert done.stdout == "" and done.stderr.count("\n") == 1
    assert f"--where: column {column}," in done.stderr and cause in done.stderr


def test_long_expression_works_up_to_its_limit(spur, shop):
    assert times(shop, "--where", "||".join(f"id=={n}" for n in range(8, 1000))) == [3]
    assert "limit" in spur(shop, "--where", "1" + "+1" * 5000, status=2).stderr


@pytest.mark.parametrize("expression, nearest", [
    ("sise > 1", "size"), ("peer.prot == 1", "peer.port"), ("fields.vtid == 1", "vtid"),
    ("Path", "path")])
def test_unknown_name_draws_the_nearest(shop, expression, nearest):
    events, complaints = read(shop, "--where", expression)
    assert events == [] and len(complaints) == 1
    assert f'the nearest name is "{nearest}"' in complaints[0]


def test_own_name_hides_a_field_with_a_warning(shop):
    events, complaints = read(shop, "--where", 'name == "local"')
    assert events == [] and len(complaints) == 1 and "fields.name" in complaints[0]


def test_every_reading_command_takes_it(spur, shop, tmp_path):
    where = ("--where", "id == 7")
    assert report("check", shop, *where)["events"] == 2
    assert report("stats", shop, *where)["events"] == 2
    assert report("info", shop, *where)["selected"]["events"] == 2
    assert report("spans", shop, "--where", "rows == 21")["spans"] == 0
    spur("convert", shop, "-o", tmp_path / "cut", *where)
    assert times(tmp_path / "cut") == [0, 2]


def test_losses_pass_a_filter_that_keeps_nothing(tmp_path):
    trace = make(tmp_path, RECORDS, each=2, discarded=9)
    assert report("check", trace, "--where", "false")["discarded_events"] == 9


def test_class_carries_message_source_and_phase(spur, shop, tmp_path):
    def annotated(trace):
        return [{key: item[key] for key in ("message", "source", "phase") if key in item}
                for item in read(trace)[0][5:]]
    expected = [{"message": "retry 2 of /cart",
                 "source": {"file": "a.c", "line": 7, "function": "main"}},
                {"phase": "begin"}, {"phase": "end"}]
    assert annotated(shop) == expected
    assert '"retry 2 of /cart"' in spur(shop).stdout
    assert "count = 2" in spur(shop, "--no-messages").stdout
    for dialect in ("ctf2", "ctf2-prop"):
        for number, cut in enumerate(([], ["--limit", "99"])):
            there, back = tmp_path / f"{dialect}{number}", tmp_path / f"back{dialect}{number}"
            spur("convert", shop, "-o", there, "--to", dialect, *cut)
            spur("convert", there, "-o", back, "--to", "ctf1", *cut)
            assert annotated(there) == annotated(back) == expected


@pytest.mark.parametrize("expression, expected", [
    ("arg0 == 123", [0, 1, 2]), ('arg0 == "123.0"', [0, 1, 2]), ("arg0 > 200", [3, 9]),
    ("arg0 == true", [4, 5]), ('arg0 == "2013-11-11T21:12:56-06:00"', [6]),
    ("ARG0.Foo == 1", [7]), ("arg0 == arg1", [7]), ("arg0[1] == 2", [8]),
    ('arg0 == "1180591620717411303424"', [9]), ('arg0 ~ "TR*"', [5]),
])
def test_text_with_no_type_compares_as_what_it_spells(tmp_path, expression, expected):
    path = write_modmed(tmp_path / "log", *[("v", arguments) for arguments in (
        [123], [123.0], ["123."], ["1234"], [True], ["TRUE"], ["2013-11-12T03:12:56+00:00"],
        [{"foo": 1, "bar": None}, {"FOO": "1"}], [[1, 2], [1, 2, None]], [2**70])])
    events = read(path, "--where", expression)[0]
    assert [item["time"] // 10**9 % 100 for item in events] == expected


def test_text_with_a_type_stays_text(tmp_path):
    trace = make(tmp_path, [at(0, "shop:request", 1, "1.20", 0)])
    assert times(trace, "--where", 'path == "1.2"') == []
    events, [complaint] = read(trace, "--where", "path == 1.2")
    assert events == [] and "path is a text" in complaint


def test_file_with_no_schema_warns_of_a_name_after_reading(tmp_path):
    path = write_modmed(tmp_path / "log", ("v", [1]))
    assert '"arg0"' in read(path, "--where", "arg9 == 1")[1][0]


def test_repeated_name_is_an_array(tmp_path):
    path = write_heph(tmp_path / "spans", span(
        1, 2, attribute("n", UNSIGNED, 5), attribute("n", UNSIGNED, 6)))
    assert len(read(path, "--where", "n == 5 && n[0] == 5 && n[1] == 6")[0]) == 1


def test_variants_blobs_flags_and_wide_integers(tmp_path):
    payload = structure(
        tag=unsigned(8),
        value={"type": "variant", "selector-field-location": {"path": ["tag"]}, "options": [
            {"selector-field-ranges": [[0, 0]], "field-class": structure(n=unsigned(8))},
            {"selector-field-ranges": [[1, 1]],
             "field-class": fixed("unsigned-integer", 8, mappings={"ON": [[5, 5]]})}]},
        blob={"type": "static-length-blob", "length": 2},
        flags=fixed("bit-map", 8, flags={"READ": [[0, 0]], "WRITE": [[1, 1]]}), wide=unsigned(128))
    trace = write(
        tmp_path, ctf2({"type": "event-record-class", "id": 5, "payload-field-class": payload}),
        stream=[packet([event(5, 0, b"\0\5\xde\1\3" + (9).to_bytes(16, "little")),
                        event(5, 1, b"\1\5\0\0\1" + (2**100).to_bytes(16, "little"))])])
    for expression, expected in {
            "value.n == 5": [0], 'value == "ON"': [1], 'blob == "0xDE01" && blob[1] == 1': [0],
            'flags == "WRITE"': [0], "wide + 1 == 10": [0], "wide > 5": [0, 1],
            f'wide == "{2**100}"': [1]}.items():
        assert times(trace, "--where", expression) == expected, expression
    assert times(trace, "--event", "*") == [0, 1]


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": truncated,
              "%": lambda a, b: a - b * truncated(a, b), "&": operator.and_, "|": operator.or_,
              "<": operator.lt, ">=": operator.ge, "==": operator.eq}


def test_integers_are_exact_across_signs(tmp_path):
    chance = random.Random(4)
    edges = [0, 1, 2, 2**31 - 1, 2**32, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1]
    pairs = [(a, chance.choice([1, -1, 7, -7, 2**31 - 1, -2**31]))
             for a in edges * 4 + [chance.getrandbits(chance.randrange(1, 65)) for _ in range(99)]]
    trace = make(tmp_path, [at(n, "shop:request", a, "", b) for n, (a, b) in enumerate(pairs)])
    for sign, work in ARITHMETIC.items():
        for text, order in ((f"id {sign} size", 1), (f"size {sign} id", -1)):
            groups = report("stats", trace, "--by", "time", "--by", text)["groups"]
            found = {group["by"]["time"] - EPOCH_NS: group["by"][text] for group in groups}
            for number, pair in enumerate(pairs):
                a, b = pair[::order]
                exact = None if b == 0 and sign in "/%" else work(a, b)
                fits = exact is None or -2**63 <= exact < 2**64
                assert found[number] == (exact if fits else pytest.approx(exact)), (text, pair)


def test_result_does_not_depend_on_threads_or_parts(tmp_path):
    chance = random.Random(1)
    records = [at(n, "shop:request", n, "x" * chance.randrange(200), chance.randrange(100),
                  cpu=n % 2) for n in range(60000)]
    trace = make(tmp_path, records, each=300)
    expected = [record[0] for record in records if record[2][2] == 3]
    for threads in (1, 2, 7):
        assert times(trace, "--where", "size == 3", "--threads", threads) == expected


def test_evaluator_needs_no_library(tmp_path):
    (tmp_path / "use.c").write_text("""#include "tracer/core/filter.h"
        bool holds(const struct filter_op *ops, const char *pool, struct filter_host host)
        { struct filter_value value = filter_run(ops, pool, host); return filter_is_true(&value); }
        """)
    run("gcc", "-O2", "-ffreestanding", "-fno-stack-protector", "-c", f"-I{ROOT}/src", "use.c",
        cwd=tmp_path)
    assert run("nm", "--undefined-only", "use.o", cwd=tmp_path).stdout == ""
