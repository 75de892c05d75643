"""The macros of <spur/tracer.h> under each compiler, and the libraries behind them."""
import re

import pytest
from conftest import BUILD, ROOT, run
from recording import (INCLUDE, PROGRAMS, SHARED_TRACER, STATIC_TRACER, build, finished, linker,
                       program, record, record_json)

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Wconversion", "-Wundef", "-Werror"]
COMPILERS = {
    "gcc": ["gcc", "-std=c11"],
    "clang": ["clang", "-std=c11"],
    "g++": ["g++", "-std=c++17", "-xc++"],
    "clang++": ["clang++", "-std=c++17", "-xc++"],
}
every_compiler = pytest.mark.parametrize("compiler", COMPILERS)

FIELDS = [
    "kinds:none",
    "kinds:unsigned a = 255, b = 65535, c = 4294967295, d = 18446744073709551615",
    "kinds:signed a = -128, b = -9223372036854775808, c = -1, d = 2147483647",
    "kinds:hex a = 0xA, b = 0xBC, c = 0xDEF, d = 0x123456789ABCDEF0, e = 0x1000",
    "kinds:real a = 1, b = 0.25, c = -1e+100, d = 0",
    'kinds:text a = "grün", b = 1, _c_length = 3, c = "abc", '
    "_d_length = 2, d = [ [0] = 0x0, [1] = 0xFF ]",
    'kinds:text a = "(null)", b = 2, _c_length = 0, c = "", _d_length = 0, d = [ ]',
    "kinds:lists a = [ [0] = 1.5, [1] = -2, [2] = 0 ], "
    "_b_length = 3, b = [ [0] = -1, [1] = 2, [2] = 32767 ], c = 7",
    'kinds:labels a = ( "RETRY" : container = -5 ), b = ( "ENOENT" : container = 2 )',
    'kinds:labels a = ( <unknown> : container = 9 ), b = ( "EPERM" : container = 1 )',
    "kinds:most " + ", ".join(f"{name} = {i}" for i, name in enumerate("abcdefghijklmnop", 1)),
    "lowercase:errno errno = 1, struct = 2, _event = 3",
    "net:rx_done a = 1",
    'net_rx:done a = "x"',
]


def compile_object(folder, compiler, source, *options):
    run(*COMPILERS[compiler], *STRICT, INCLUDE, *options, "-fPIC", "-c", source,
        "-o", folder / "app.o")
    return folder / "app.o"


def snippet(folder, declaration, call):
    path = folder / "snippet.c"
    path.write_text(f"#include <spur/tracer.h>\n{declaration};\n"
                    f"void probe(void);\nvoid probe(void) {{ {call}; }}\n")
    return path


@every_compiler
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_every_kind_of_field(tmp_path, compiler, level):
    code = compile_object(tmp_path, compiler, PROGRAMS / "fields.c", level)
    app = build(tmp_path / "app", code, *SHARED_TRACER, "-lstdc++")
    # The status is how often an argument was evaluated.
    assert record(tmp_path, app, status=1).payloads() == FIELDS
    run(app, status=0)


def test_levels(tmp_path):
    record(tmp_path, program("fields"), status=1)
    text = run("babeltrace2", "--fields=loglevel", tmp_path / "trace").stdout
    assert re.findall(r"TRACE_(\w+)", text)[:5] == ["EMERG", "ERR", "WARNING", "INFO", "DEBUG"]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("tracer", [SHARED_TRACER, STATIC_TRACER], ids=["shared", "static"])
def test_templates_lambdas_and_static_objects(tmp_path, compiler, tracer):
    code = compile_object(tmp_path, compiler, PROGRAMS / "cplusplus.cpp", "-O2")
    app = build(tmp_path / "app", code, *tracer, "-lstdc++")
    run(app, env={"SPUR_OUTPUT": str(tmp_path / "trace")})
    text = run("babeltrace2", tmp_path / "trace").stdout
    assert re.findall(r'place = "(\w+)", colour = \( "(\w+)"', text) == [
        ("constructor", "Red"), ("template", "Green"), ("lambda", "Red"), ("destructor", "Green")]


@pytest.mark.parametrize("compiler", ["clang", "clang++"])
@pytest.mark.parametrize("mode, uses", [("-USPUR_BARE", 3), ("-DSPUR_BARE", 5)])
def test_the_counter_is_used_only_with_its_warning_off(tmp_path, compiler, mode, uses):
    """Clang has that warning from release 22 on, so an older one is made to claim it."""
    source = snippet(tmp_path, 'SPUR_SPAN_EVENT(a, b, SPUR_INFO); SPUR_STATE(a, b_begin, "x = 1")',
                     "SPUR_SPAN(a, b); SPUR_SPAN(a, b)")
    text = run(*COMPILERS[compiler], INCLUDE, mode, "-E", "-P", "-w", "-D__has_warning(x)=1",
               "-D_Pragma(x)=x", "-D__COUNTER__=COUNTED", source).stdout
    silenced = re.findall(r'push" "clang diagnostic ignored \\"-Wc2y-extensions\\""'
                          r'[^;]*COUNTED"? "clang diagnostic pop"', text)
    assert len(silenced) == text.count("COUNTED") == uses


@pytest.mark.parametrize("compiler", ["clang", "clang++"])
@pytest.mark.parametrize("mode", ["-USPUR_BARE", "-DSPUR_BARE"])
def test_only_the_counter_is_a_system_macro(tmp_path, compiler, mode):
    source = snippet(tmp_path, "", "")
    text = run(*COMPILERS[compiler], INCLUDE, mode, "-E", "-dD", source).stdout
    is_ours = is_system = False
    macros = []
    for line in text.splitlines():
        if marker := re.match(r'# \d+ "(.*)"(.*)', line):
            is_ours, is_system = "include/spur/" in marker[1], "3" in marker[2]
        elif is_ours and line.startswith("#define") and (is_system or "__COUNTER__" in line):
            macros.append((line, is_system))
    assert macros == [("#define SPUR_COUNTER_ __COUNTER__", True)]


@every_compiler
def test_disabled_leaves_nothing(tmp_path, compiler):
    code = compile_object(tmp_path, compiler, PROGRAMS / "fields.c", "-O0", "-DSPUR_DISABLE")
    assert b"spur_tracer" not in code.read_bytes() and b"kinds:" not in code.read_bytes()
    run(build(tmp_path / "app", code, "-lstdc++"), status=0)


@pytest.mark.parametrize("compiler", ["gcc", "clang++"])
@pytest.mark.parametrize("mode", ["-USPUR_DISABLE", "-DSPUR_DISABLE"])
def test_wrong_calls_do_not_compile(tmp_path, compiler, mode):
    def compiles(level, call):
        source = snippet(tmp_path, f"SPUR_EVENT(a, b, {level}, SPUR_U8(n), SPUR_STR(s))", call)
        return run(*COMPILERS[compiler], *STRICT, INCLUDE, mode, "-fsyntax-only", source,
                   status=None).returncode == 0

    assert compiles("SPUR_INFO", 'SPUR_EMIT(a, b, 1, "x")')
    assert not compiles("8", 'SPUR_EMIT(a, b, 1, "x")')
    for arguments in ["b, 1", 'b, 1, "x", 2', 'b, "x", 1', 'c, 1, "x"']:
        assert not compiles("SPUR_INFO", f"SPUR_EMIT(a, {arguments})")


@every_compiler
def test_an_event_that_is_off_is_a_load_and_a_branch(tmp_path, compiler):
    source = snippet(tmp_path, "SPUR_EVENT(a, b, SPUR_INFO, SPUR_U32(n), SPUR_U64(m))",
                     "SPUR_EMIT(a, b, 1, 2)")
    code = compile_object(tmp_path, compiler, source, "-O2", "-fcf-protection=none")
    listing = run("objdump", "--disassemble", "--demangle", "--no-show-raw-insn", code).stdout
    until_return = re.search(r"<probe(?:\(\))?>:\n(.*?)\tret", listing, re.S)[1]
    instructions = " ".join(re.findall(r":\t(\S+)", until_return))
    # Clang aligns the stack for the calls that it does not make.
    instructions = re.sub(r"^push (.*) pop$", r"\1", instructions)
    assert re.fullmatch(r"(mov test|cmpl) jne|adrp (add )?ldr cbnz", instructions), listing


@pytest.mark.parametrize("tracer", [SHARED_TRACER, STATIC_TRACER], ids=["shared", "static"])
def test_one_header_in_several_modules(tmp_path, tracer):
    part = PROGRAMS / "modules_part.c"
    shared = ["-shared", "-fPIC", part, *SHARED_TRACER]
    library = build(tmp_path / "library.so", "-DVISIT=visit_library", *shared)
    plugin = build(tmp_path / "plugin.so", "-DVISIT=visit_plugin", "-DIS_PLUGIN", *shared)
    app = build(tmp_path / "app", "-Wl,--gc-sections", PROGRAMS / "modules_main.c", part, *tracer,
                library, "-ldl")

    def visit(place):
        return [f'modules:visit place = "visit_{place}"', 'modules:clash word = "word"']

    assert record(tmp_path, app, plugin).payloads() == [
        'modules:visit place = "main"', "modules:clash number = 7", *visit("file"),
        *visit("library"), *2 * ["modules:loaded", *visit("plugin")], 'modules:visit place = "end"']
    assert (tmp_path / "trace" / "metadata").read_text().count("modules:visit") == 1


@pytest.mark.parametrize("tracer", [SHARED_TRACER, STATIC_TRACER], ids=["shared", "static"])
@pytest.mark.parametrize("options", [[], ["-flto", "-Wl,--gc-sections"]], ids=["plain", "lto"])
def test_the_first_constructor_and_the_last_destructor(tmp_path, tracer, options):
    app = build(tmp_path / "app", *options, PROGRAMS / "first_and_last.c", *tracer)
    done = run(app, env={"SPUR_OUTPUT": str(tmp_path / "trace")})
    assert finished(tmp_path / "trace", done.stderr).payloads() == [
        'test:stage name = "first"', 'test:stage name = "last"']


def test_symbols():
    def defined(*words):
        listing = run("nm", "--defined-only", "--extern-only", *words).stdout
        return {name for name in re.findall(r"^\w+ [^A] ([^@\s]+)", listing, re.M)
                if "asan" not in name}

    headers = "".join((ROOT / "include" / "spur" / name).read_text()
                      for name in ["tracer-abi.h", "control.h", "dynamic.h"])
    headers += (ROOT / "src/tracer/linux/hooks.h").read_text()
    assert defined("--dynamic", BUILD / "libspur-tracer.so") == set(
        re.findall(r"^\w.*\b(spur_(?:tracer|session|dynamic|hooks)_\w+)[(;]", headers, re.M))
    assert {name[:5] for name in defined(*STATIC_TRACER)} == {"spur_"}


def test_the_core_is_freestanding(tmp_path):
    own_headers = run("gcc", "-print-file-name=include").stdout.strip()
    run("gcc", "-O2", "-ffreestanding", "-fno-stack-protector", "-nostdinc", "-nostdlib", "-r",
        f"-I{own_headers}", INCLUDE, f"-I{ROOT / 'src'}", *ROOT.glob("src/tracer/core/*.c"),
        "-o", tmp_path / "core.o")
    needed = run("nm", "--undefined-only", tmp_path / "core.o").stdout
    assert set(needed.split()) <= {"U", "memcpy", "strlen"}


def test_the_installed_library_is_found_through_pkg_config(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    [description] = tmp_path.glob("prefix/**/spur-tracer.pc")
    flags = run("pkg-config", "--cflags", "--libs", "spur-tracer",
                env={"PKG_CONFIG_PATH": str(description.parent)}).stdout.split()
    run(*linker(), ROOT / "examples" / "shop.c", *flags, "-o", tmp_path / "shop")
    names = [event["name"] for event in record_json(tmp_path / "trace", tmp_path / "shop")]
    assert (names[0], names.count("shop:reply"), names[-1]) == ("shop:open", 10, "shop:close")


def test_the_examples_in_the_documentation(tmp_path):
    text = (ROOT / "docs" / "instrumenting.md").read_text()
    (tmp_path / "app.c").write_text("".join(re.findall(r"```c\n(.*?)```", text, re.S)))
    app = build(tmp_path / "app", compile_object(tmp_path, "gcc", tmp_path / "app.c"),
                *SHARED_TRACER)
    assert record(tmp_path, app).payloads() == ['shop:request id = 7, path = "/cart", load = 0.5']
