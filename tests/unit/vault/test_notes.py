import subprocess
import sys
from pathlib import Path

import pytest

from gca.errors import BadInput
from gca.vault.notes import Note, is_note, parse_note, read_text, with_properties

PATH = Path("Note.md")


def test_a_note_keeps_its_body_and_the_lines_of_each_property():
    note = parse_note("\n---\nA: 010\n# mine\nb:\n  - x\nc:\n  d: e\n...\n\n  Indented.\n---\n", PATH)
    assert note == Note(
        body="\n  Indented.\n---\n",
        properties={"a": "010", "b": ["x"], "c": None},
        lines={"a": range(3, 5), "b": range(5, 7), "c": range(7, 9)},
        sources={"a": "A: 010\n# mine", "b": "b:\n  - x", "c": "c:\n  d: e"},
    )


@pytest.mark.parametrize("text", ["", "---", "...\na: b\n---\n", "Title\n---\na: b\n---\n", "---\nProse.\n"])
def test_dashes_alone_are_not_frontmatter(text):
    assert parse_note(text, PATH) == Note(text)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("\n\n---\na: b\n", "line 3: the frontmatter is never closed"),
        ("\n---\na: b\nA: c\n---\n", "line 4: `a` is given twice"),
        (f"---\na: {'x' * 64_000}\n---\n", "line 2: the frontmatter is over 64,000 characters"),
    ],
    ids=["unclosed", "duplicate", "long"],
)
def test_bad_frontmatter_is_refused_with_its_line(text, error):
    with pytest.raises(BadInput, match=f"Note.md, {error}"):
        parse_note(text, PATH)


@pytest.mark.parametrize(
    ("before", "properties", "after"),
    [
        ("Body\n", {"a": "x"}, '---\na: "x"\n---\nBody\n'),
        ("---\na: 1\n---\nBody", {"a": None}, "---\n---\nBody"),
        (
            "\n---- \n# mine\nrun: ! grep TBD f\nA:\n  - 1\n---\n\n  Body\n\n",
            {"a": ["x"]},
            '\n---- \n# mine\nrun: ! grep TBD f\na:\n  - "x"\n---\n\n  Body\n\n',
        ),
    ],
)
def test_setting_properties_keeps_every_other_line(before, properties, after):
    assert with_properties(before, PATH, properties) == after


def test_a_nul_byte_is_refused_with_its_line(tmp_path):
    (path := tmp_path / "Note.md").write_bytes(b"one\ntwo\0")
    with pytest.raises(BadInput, match="line 2: there is a NUL byte"):
        read_text(path)


@pytest.mark.parametrize("name", [".a.md", "~a.md", "a (conflicted copy).md", "a.sync-conflict-20310102-1.md"])
def test_hidden_files_and_sync_conflicts_are_not_notes(name):
    assert not is_note(name)
    assert is_note("merge-conflict.md")


def test_the_parsers_are_not_loaded_until_they_are_needed():
    imports = "import sys, gca.cli, gca.vault.notes, gca.vault.objective, gca.vault.plan"
    code = f"{imports}; print({{'yaml', 'frontmatter', 'markdown_it', 'charset_normalizer'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
