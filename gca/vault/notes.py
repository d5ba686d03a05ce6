"""Reads a note's text and properties, in the forms in which people and their editors save them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gca.errors import BadInput
from gca.util.encoding import decode

MAX_BYTES = 1_000_000

_IGNORED_FILE_NAME = re.compile(
    r"""
    ^[.~]                                       # a hidden file, or an editor's temporary file
    | conflicted[ ]copy                         # the copy that Dropbox makes of a conflict
    | [(._-]conflict\b .* \d{4}-?\d\d-?\d\d     # other sync tools' copies, as in "a.sync-conflict-20310102.md"
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A line end other than a plain LF: CRLF, a CR alone, or the CRCRLF of a file that was converted twice.
_OTHER_LINE_END = re.compile(r"\r+\n|\r")
_DOS_END_OF_FILE = "\x1a"


@dataclass
class Note:
    body: str
    """The text below the frontmatter."""
    properties: dict[str, str | list[str] | None] = field(default_factory=dict)
    """Each property's value as it was typed, by lower-case name. The value is None if it is nested."""
    lines: dict[str, range] = field(default_factory=dict)
    """The lines of the file that each property takes up, counted from 1."""
    folded: set[str] = field(default_factory=set)
    """The names of the properties in which YAML has joined several unquoted lines into one."""
    sources: dict[str, str] = field(default_factory=dict)
    """The text of each property in the file, with its name."""

    def text(self, name: str) -> str:
        """Return a property's value, or "" if it is missing, a list or nested."""
        value = self.properties.get(name)
        return value.strip() if isinstance(value, str) else ""

    def flag(self, name: str) -> bool:
        """Return whether a property is set to one of the usual ways of saying yes."""
        return self.text(name).lower() in ("true", "yes", "on", "1")


def is_note(name: str) -> bool:
    """Return False for the name of a hidden file, or of a copy that a sync tool made of a conflict."""
    return not _IGNORED_FILE_NAME.search(name)


def read_text(path: Path) -> str:
    """Read a text file in any supported encoding, and return its text with LF line ends."""
    return text_of(read_bytes(path), path)


def text_of(data: bytes, path: Path) -> str:
    """Do as `read_text` does, with bytes that are already read. `path` is used only to name the file in an error."""
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path} is over {MAX_BYTES:,} bytes. Shorten it, and keep long material in the workspace.")
    decoded = decode(data)
    # A file that also holds UTF-8 characters is damaged UTF-8. Reading it as Windows-1252 would garble every accent.
    if decoded is None or (decoded.encoding == "cp1252" and not data.decode(errors="ignore").isascii()):
        line = _first_line_with("\N{REPLACEMENT CHARACTER}", data.decode(errors="replace"))
        raise BadInput(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.")
    # Some editors add a second byte order mark to a file that already has one.
    text = _OTHER_LINE_END.sub("\n", decoded.text.lstrip("\ufeff")).rstrip(_DOS_END_OF_FILE)
    if "\0" in text:
        line = _first_line_with("\0", text)
        raise BadInput(f"{path}, line {line}: there is a NUL byte. Save the file as plain UTF-8 text.")
    return text


def read_note(path: Path) -> Note:
    return parse_note(read_text(path), path)


def parse_note(text: str, path: Path) -> Note:
    """Split `text` into its properties and its body. `path` is used only to name the file in an error."""
    from gca.vault import frontmatter_handler  # imported here because it loads PyYAML, which is slow

    parts = frontmatter_handler.split_note(text, path)
    if parts is None:
        return Note(text)
    properties = frontmatter_handler.read_properties(parts, path)
    lines = dict(enumerate(parts.lines, parts.first_line))
    return Note(
        parts.body,
        properties={name: found.value for name, found in properties.items()},
        lines={name: found.lines for name, found in properties.items()},
        folded={name for name, found in properties.items() if found.is_folded},
        sources={name: "\n".join(lines.get(n, "") for n in found.lines).strip() for name, found in properties.items()},
    )


def with_properties(text: str, path: Path, properties: Mapping[str, object]) -> str:
    """Return a note's text with `properties` set. A value of None removes one. All other lines stay as they are."""
    from gca.vault import frontmatter_handler  # imported here because it loads PyYAML, which is slow

    parts = frontmatter_handler.split_note(text, path)
    if parts is None:
        return frontmatter_handler.write_frontmatter(properties) + text
    existing = frontmatter_handler.read_properties(parts, path)
    replaced = {number for name in properties if name in existing for number in existing[name].lines}
    kept = [line for number, line in enumerate(parts.lines, parts.first_line) if number not in replaced]
    return frontmatter_handler.write_frontmatter(properties, parts.opening, kept) + parts.body


def read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise BadInput(f"{path} is missing, or is not a file. Create it.")
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. Check its permissions.") from error


def _first_line_with(character: str, text: str) -> int:
    """Return the number of the first line that holds `character`, counted from 1."""
    return text.partition(character)[0].count("\n") + 1
