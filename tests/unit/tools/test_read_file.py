"""What `read_file` shows."""

import re

import pytest

from gca.tools.text import pages
from tests.unit.tools.file_tools import SECRET

SOURCE = "import os\n\ndef f():\n    return 1\n\nclass A:\n    def g(self):\n        return 2\n"


def test_ranges_definitions_and_the_outline(files):
    files.put("a.py", SOURCE)
    assert files.read("a.py", parts="1-3, A.g, h") == (
        "[Lines 1-3 of 8.]\n1\timport os\n\n3\tdef f():\n"
        "[Lines 7-8 of 8.]\n7\t    def g(self):\n8\t        return 2\n"
        "a.py has no definition named h."
    )
    assert files.read("a.py", outline=True) == "[8 lines.]\n3-4 def f():\n6-8 class A:\n7-8     def g(self):"


@pytest.mark.parametrize("title", ["[1.2.0] - 2024-01-01", "Install, run", "2023", "[Unreleased]", "Fix #2", "Node.js"])
def test_a_section_is_read_by_its_title(files, title):
    files.put("a.md", f"# Log\n## {title}\nbody\n## Other\n")
    section = f"[Lines 2-3 of 4.]\n2\t## {title}\n3\tbody"
    assert files.read("a.md", parts=title) == section
    for parts in ([title, 1], f"{title}, 1", f'["{title}", "1"]'):
        assert files.read("a.md", parts=parts) == f"{section}\n[Lines 1-1 of 4.]\n1\t# Log"


def test_what_does_not_fit_is_named(files):
    files.put("a.md", "".join(f"# Part {number}\n" for number in range(1, 200)))
    assert files.read("a.md", 200, parts="1-2,5-150,7").endswith("2\t# Part 2\n[There was no room for: 5-150,7]")
    outline = files.read("a.md", 200, outline=True)
    assert outline.endswith(f"# Part {int(re.search(r'start=([0-9]+)', outline)[1]) - 1}")


@pytest.mark.parametrize("unit", ["var a=%d;", "日本語%d", f"%d {SECRET}"])
def test_following_the_notices_reaches_all_of_a_long_line(files, monkeypatch, unit):
    if SECRET not in unit:
        monkeypatch.setattr(pages, "PIECE_CHARACTERS", 700)
    lines = ["first", "".join(unit % number for number in range(400)), "last"]
    files.put("f", "\r\n".join(lines))
    seen, arguments = ["", "", ""], {"start": 1}
    while arguments:
        result = files.read("f", 300, **arguments)
        for number, text in re.findall(r"(?m)^(\d+)\t(.*)", result):
            seen[int(number) - 1] += text
        arguments = dict(re.findall(r"(start|column)=(\d+)", result))
    assert seen == [line.replace(SECRET, "[KEY]") for line in lines]
    assert "ends before that column" in files.read("f", column=9)
