"""Lists all that programs and scripts can rely on in this build, as lines of text."""
import json
import os
import re

from conftest import BUILD, ROOT, run
from querying import at, make
from recording import INCLUDE, SPUR, converse, program
from viewing import viewing

# The members of these objects are named by the trace or by the user.
FREE_OBJECTS = {"fields", "context", "environment", "by", "value"}
PAIR = ["--pair=shop:request,shop:reply", "--key=id"]
QUESTIONS = [
    ["cat", "--to=jsonl", "--losses"], ["cat", "--to=jsonl", "--spans"],
    ["info", "--json", "--limit=3"], ["check", "--json"], ["stats", "--json"],
    ["stats", "--json", "--by=path", "--of=size"],
    ["spans", "--json", "--tree", "--slowest=1", *PAIR], ["state", "--json"],
    ["state", "--json", "--path=*"], ["threads", "--json"], ["why", "--json", *PAIR]]
CANDIDATES = {
    "names": "payload context scope header all none",
    "fields": "trace trace:hostname trace:domain trace:procname trace:vpid loglevel emf all"}
ROUTES = {"info": {}, "overview": {}, "timeline": {}, "plot": {"of": "size"}, "events": {},
          "locate": {}, "rows": {}, "counts": {}, "spans": {}, "slowest": {"name": "shop:query"}}

# Firmware is built from one release's sources, so what it has inside may change. Stored firmware
# pins what the host reads of it.
TYPES_SCRIPT = """
import re
listing = gdb.execute("info types spur_", to_string=True)
for kind, name in re.findall(r"(struct|enum) (spur_\\w+);", listing):
    if name == "spur_packer" or name.startswith("spur_bare") and name != "spur_bare_mode":
        continue
    def describe(prefix, fields, start=0):
        for field in fields:
            if kind == "enum":
                print(f"constant {field.name} = {field.enumval}")
            elif field.type.code == gdb.TYPE_CODE_UNION:
                describe(f"{prefix}{field.name}.", field.type.fields(), field.bitpos)
            else:
                print(f"member {prefix}{field.name} at {(start + field.bitpos) // 8}: {field.type}")
    found = gdb.lookup_type(f"{kind} {name}")
    describe(f"{name}.", found.fields())
    # These may grow, but for the gate, whose size is the processor's.
    if kind == "struct" and not name.endswith(("options", "status", "record", "notice", "gate")):
        print(f"size {name}: {found.sizeof}")
"""


def symbols():
    for library in "libspur.so", "libspur-tracer.so":
        soname = re.search(r"SONAME +(\S+)", run("objdump", "-p", BUILD / library).stdout)[1]
        for name in re.findall(r" [TDV] (\S+@SPUR_[\d.]+)",
                               run("nm", "-D", BUILD / library).stdout):
            yield f"symbol {soname} {name}"


def declarations(folder):
    """As a compiler for a 64-bit machine sees them."""
    hosted = "".join(f"#include <spur/{name}.h>\n"
                     for name in ("spur", "tracer", "control", "dynamic", "arrow"))
    (folder / "types.py").write_text(TYPES_SCRIPT)
    for text in "#define SPUR_BARE\n#include <spur/bare.h>\n", hosted:
        (folder / "all.c").write_text(text)
        run("gcc", "-g", "-fno-eliminate-unused-debug-types", INCLUDE, "-c", "all.c", "-aux-info",
            "all.txt", cwd=folder)
        for prototype in re.findall(r"(?<!bare-abi)\.h:.* extern (.*\bspur_\w+ \(.*);",
                                    (folder / "all.txt").read_text()):
            yield f"function {prototype}"
        for line in run("gdb", "-nx", "-batch", "-x", folder / "types.py",
                        folder / "all.o").stdout.splitlines():
            if text is hosted or line.startswith("constant"):
                yield line
    for header in "spur", "tracer", "bare":
        text = (ROOT / f"include/spur/{header}.h").read_text()
        for name, parameters in re.findall(r"^#define (SPUR_\w+)(\(.*?\))? ", text, re.M):
            yield "macro " + name + re.sub(r"\w+", "_", parameters)


def commands():
    return re.findall(r"^  (\w+)  *[A-Z]", run(SPUR, "--help").stdout, re.M)


def options_of(command):
    """Each is its letter, its name and its value's name."""
    return re.findall(r"^ {2,6}(?:-(\w), )?--([\w-]+)(?: ([A-Z]\S*))?",
                      run(SPUR, command, "--help").stdout, re.M)


def choices_of(command, option):
    said = run(SPUR, command, f"--{option}=?", status=None).stderr
    found = re.search(rf'--{option} takes ([\w., -]+ or [\w.-]+), not "\?"', said)
    return re.split(", | or ", found[1]) if found else []


def words_in_values():
    """Of options that take lists, and a letter that has no line of its own in the help."""
    for option, words in CANDIDATES.items():
        for word in words.split():
            if run(SPUR, "cat", f"--{option}={word}", os.devnull, status=None).returncode != 2:
                yield f"choice cat --{option} {word}"
    if run(SPUR, "cat", "-w", status=2).stderr.startswith("spur: --output needs"):
        yield "option cat -w is --output"
    for option, value, before in ("context", "?", "may have "), ("group", "a,mode=?", "takes "):
        said = run(SPUR, "record", f"--{option}={value}", status=2).stderr
        for word in re.split(", | or ", said.partition(before)[2].partition(", not")[0].strip()):
            yield f"choice record --{option} {value[:-1].removeprefix('a,')}{word}"


def options():
    yield from words_in_values()
    for command in commands():
        yield f"command {command}"
        for letter, name, value in options_of(command):
            yield f"option {command} --{name}" + " VALUE" * bool(value)
            if letter:
                yield f"option {command} -{letter} is --{name}"
            if value in ("FORMAT", "FORM", "WHEN", "SCHEME", "LEVEL", "KIND", "LAYOUT"):
                yield from (f"choice {command} --{name} {word}"
                            for word in choices_of(command, name))


def keys_in(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys_in(item, path + "[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in FREE_OBJECTS or isinstance(item, list):
                yield from keys_in(item, f"{path}.{key}")


def json_keys(folder):
    trace = make(folder / "trace", each=2, discarded=3, records=[
        at(10, "shop:request", 1, "/", 5), at(20, "shop:query_begin", 1),
        at(30, "shop:log", 1, "x"), at(40, "shop:query_end"), at(50, "shop:reply", 1, 0, 0.5),
        at(60, "sched_switch", "idle", 0, 0, "make", 7), at(70, "shop:request", 2, "/", 6),
        at(80, "sched_switch", "make", 7, 1, "cc", 8)])
    for command, *words in QUESTIONS:
        done = run(SPUR, command, *words, trace, env={"XDG_CACHE_HOME": str(folder)})
        for answer in done.stdout.splitlines():
            yield from keys_in(json.loads(answer), f"key {command} ")
    yield from keys_in(json.loads(run(SPUR, "diff", "--json", trace, trace).stdout), "key diff ")
    with converse(SPUR, "record", "-o", folder / "live", program("writers"), "bursts", 1,
                  1) as talk:
        talk.meet()
        talk.advance()
        answer = run(SPUR, "sessions", "--json", folder / "live").stdout
        yield from keys_in(json.loads(answer), "key sessions ")
        talk.finish()
    with viewing(folder, trace) as viewer:
        info = viewer.summarised()
        query = {"begin": info["begin"], "end": info["end"], "width": 10, "count": 9}
        for route, more in ROUTES.items():
            yield f"route api/{route}"
            yield from keys_in(viewer.ask(route, **query, **more), f"key api/{route} ")
        yield from keys_in(viewer.ask("events", status=400, where="("), "key api/events ")
        if viewer.fetch("api/download?to=jsonl").status == 200:
            yield "route api/download"


def surface(folder):
    return {*symbols(), *declarations(folder), *options(), *json_keys(folder)}
