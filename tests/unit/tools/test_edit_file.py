"""What `edit_file` changes, and what it says."""

import errno
import json
from pathlib import Path

import pytest

from tests.unit.core.support import table
from tests.unit.tools.file_tools import SECRET

TEXT = "one\ntwo\nthree\n"


@table(
    {
        "a span": (TEXT, [{"old": "one", "until": "three", "new": "1\n"}], "1\nthree\n", "line 1 (replacing 2 lines)"),
        "before a line": (TEXT, [{"old": "wo", "insert": "before", "new": "x"}], "one\nx\ntwo\nthree\n", "line 2"),
        "after a line": (TEXT, [{"old": "two\n", "insert": "after", "new": "x"}], "one\ntwo\nx\nthree\n", "line 3"),
        "at the start": ("a\n", [{"insert": "before", "new": "x\ny"}], "x\ny\na\n", "lines 1-2"),
        "after an open last line": ("a\r\nb", [{"insert": "after", "new": "x"}], "a\r\nb\r\nx\r\n", "CRLF"),
        "in an empty file": ("", [{"insert": "after", "new": "x"}], "x\n", "line 1"),
        "with nulls": ("a", [{"old": "a", "new": "b", "name": None, "all": None}], "b", "line 1"),
        "with no effect": ("a", [{"old": "a", "new": "a"}], "a", "same as before"),
        "on an earlier edit": ("a", [{"old": "a", "new": "bc"}, {"old": "c", "new": "d"}], "bd", "lines 1; 1"),
        "a later edit moves the lines": (
            TEXT,
            [{"old": "three", "new": "3"}, {"old": "one", "new": "0\n1"}],
            "0\n1\ntwo\n3\n",
            "lines 1-2; 4.",
        ),
    },
    "before, edits, after, said",
)
def test_edits(files, before, edits, after, said):
    file = files.put("f", before)
    assert said in files.edit("f", *edits)
    assert file.read_bytes().decode() == after


def test_the_fields_of_an_edit_work_beside_the_list(files):
    file = files.put("a.md", "# A\na\n# B\nb b\n")
    files.edit("a.md", name="A", new="# C\nc")
    files.edit("a.md", old="c", until="# B", new="d\n")
    files.edit("a.md", insert="after", new="e")
    files.edit("a.md", {"old": "b", "new": "x"}, all=True)
    assert file.read_text() == "# C\nd\n# B\nx x\ne\n"


@pytest.mark.parametrize("edits", [json.dumps([{"old": "a", "new": "b"}]), {"old": "a", "new": "b"}])
def test_a_list_may_come_as_a_string_or_as_its_one_item(files, edits):
    file = files.put("f", "a")
    files.edit("f", edits=edits)
    assert file.read_text() == "b"


@table(
    {
        "an indent": ("if a:\n\tgo()\n", {"old": "if a:\n    go()"}, "whitespace. These lines differ:\n2\t\tgo()"),
        "a no-break space": ("\nin 30\u00a0days", {"old": "in 30 days"}, "line 2, but for look-alike characters"),
        "a curly quote": ("it's done", {"old": "it\u2019s done"}, "old has U+2019 RIGHT SINGLE QUOTATION MARK"),
        "a zero-width space": ("total\u200b = 1", {"old": "total = 1"}, "The file has U+200B"),
        "a separate accent": ("le cafe\u0301 noir", {"old": "le caf\u00e9 noir"}, "The file has U+0301"),
        "line numbers": (TEXT, {"old": "2\ttwo\n3\tthree"}, "at line 2 without its line numbers"),
        "an edit made before": ("\nlimit = 200", {"old": "limit = 1", "new": "limit = 200"}, "new is at line 2"),
        "one wrong line": ("a = 1\nb = 2\nc = 3\n", {"old": "a = 1\nb = 5\nc = 3"}, "differ:\n2\tb = 2"),
        "in a long line": ("a=1;" * 900 + "retry=7;" + "b=2;" * 900, {"old": "retry = 7"}, "retry=7"),
        "a masked secret": (f"key = {SECRET}", {"old": "key = [KEY]"}, "a secret is masked"),
        "half a secret": ("k = " + "." * 180 + SECRET, {"old": "k  = ."}, "[KEY]"),
        "nothing like it": (TEXT, {"old": "zebra"}, "Nothing there is much like it"),
        "until comes first": (TEXT, {"old": "two", "until": "one"}, "until was not found after old in f. It is at"),
        "until alone": (TEXT, {"until": "one"}, "until needs old"),
        "overlapping matches": ("aaa", {"old": "aa"}, "2 places"),
        "an unknown field": (TEXT, {"old_string": "one"}, "unknown field `old_string`"),
        "an unknown language": (TEXT, {"name": "one"}, "not in a known language"),
    },
    "text, edit, said",
)
def test_a_miss_names_its_cause(files, text, edit, said):
    file = files.put("f", text)
    assert said in files.edit("f", {"new": "x", **edit})
    assert file.read_text() == text


def test_every_failure_is_reported_by_the_saved_lines_and_nothing_is_written(files):
    first, second = files.put("a", TEXT), files.put("b", TEXT)
    edits = [("a", "one", "\n\n1"), ("a", "e\ntwo", ""), ("b", "two", "2"), ("c", "x", ""), ("a", " three", "")]
    result = files.edit("", *({"path": path, "old": old, "new": new} for path, old, new in edits))
    assert "3 of 5 edits failed" in result
    assert "Edit 2: It fits a as saved, but an earlier edit" in result
    assert "Edit 4: c does not exist" in result
    assert "Edit 5: old was not found in a. It is most like line 3" in result
    assert first.read_text() == second.read_text() == TEXT


def test_a_write_that_fails_half_way_is_undone(files, monkeypatch):
    made = [files.put(name, TEXT) for name in "abc"]
    (files.folder / "link").hardlink_to(made[0])
    replace = Path.replace

    def fail_on_the_last(path, target):
        if target == made[-1]:
            raise OSError(errno.EIO, "Input/output error")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", fail_on_the_last)
    result = files.edit("", *({"path": name, "old": "one", "new": "a longer line"} for name in "abc"))
    assert "Input/output error. No file was changed." in result
    assert {path.name: path.read_text() for path in files.folder.iterdir()} == dict.fromkeys([*"abc", "link"], TEXT)


def test_two_names_of_one_file_get_both_edits(files):
    (files.folder / "link").hardlink_to(file := files.put("f", TEXT))
    files.edit("f", {"old": "one", "new": "1"}, {"path": "link", "old": "two", "new": "2"})
    assert file.read_text() == (files.folder / "link").read_text() == "1\n2\nthree\n"
