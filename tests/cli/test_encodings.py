"""UTF-16 and UTF-32, in files of text and in fields."""
import pytest

from querying import at, make, write_modmed
from traces import ctf2, event, packet, read, structure, write

WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", WIDE)
@pytest.mark.parametrize("kind", ["metadata", "rules", "modmed"])
def test_a_wide_file_needs_its_mark(spur, tmp_path, kind, encoding):
    trace = make(tmp_path / "trace", [at(0, "shop:login", 4, "é😀")])
    (tmp_path / "rules").write_text("shop:login => a = 'é😀'\n")
    log = write_modmed(tmp_path / "log.json", ("%s", ["é😀"]))
    path, words = {"metadata": (trace / "metadata", [trace]), "modmed": (log, [log]),
                   "rules": (tmp_path / "rules", [
                       "state", "--no-cache", trace, "--rules", tmp_path / "rules"])}[kind]
    text, expected = path.read_text(), spur(*words).stdout
    path.write_text("\ufeff" + text, encoding)
    assert spur(*words).stdout == expected and "é😀" in expected
    path.write_text(text, encoding)
    said = spur(*words, status=1).stderr
    assert str(path) in said and "no byte order mark; save it with one, or as UTF-8" in said


@pytest.mark.parametrize("encoding", WIDE)
def test_a_field_s_faults_become_replacement_characters(tmp_path, encoding):
    text = {"type": "null-terminated-string", "encoding": encoding[:6] + encoding[7:]}
    data = "é😀\ud800a\udc00\ud800\0".encode(encoding, "surrogatepass")
    trace = write(tmp_path, ctf2({"type": "event-record-class", "id": 2,
                                  "payload-field-class": structure(text=text)}),
                  s0=packet([event(2, 1, data)]))
    assert read(trace)[0][0]["fields"] == {"text": "é😀\ufffda\ufffd\ufffd"}
