"""Tells how a text file is stored, so that a write can store it in the same way."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TextIO

from gca.errors import ToolError
from gca.util.encoding import declared_encoding, text_encoding

MAX_BYTES = 20_000_000  # A larger file is not edited, and its format is judged by this much of it.
DECLARATION_CHARACTERS = 1024  # HTML must name its encoding this early.

LineEnds = Literal["lf", "crlf"]
LINE_ENDS = {"lf": "\n", "crlf": "\r\n"}


@dataclass(frozen=True)
class Format:
    encoding: str = "utf-8"
    bom: bytes = b""
    line_end: str = "\n"
    """What most lines end with."""
    has_invalid_bytes: bool = False
    is_guess: bool = False

    def open(self, file: Path) -> TextIO:
        """Open a file to show it. Its lines are those that `decode` gives."""
        stream = file.open(encoding=self.encoding, errors="replace", newline=None if self.line_end == "\r" else "\n")
        stream.read(1 if self.bom else 0)
        return stream

    def decode(self, data: bytes) -> str:
        """Return text that `encode` turns back into the same bytes. Each of its lines ends with LF or CRLF."""
        text = data.removeprefix(self.bom).decode(self.encoding, self._errors)
        return text.replace("\r", "\n") if self.line_end == "\r" else text

    def encode(self, text: str, name: str) -> bytes:
        text = text.replace("\n", "\r") if self.line_end == "\r" else text
        try:
            return self.bom + text.encode(self.encoding, self._errors)
        except UnicodeEncodeError as error:
            raise ToolError("cannot_encode", path=name, encoding=self.encoding, character=text[error.start]) from error

    def check_addition(self, text: str, name: str) -> None:
        """Refuse text that would leave a file in two encodings. Nearly all encodings agree on ASCII."""
        is_unknown = self.is_guess and self.encoding == "utf-8"
        (Format("ascii") if is_unknown else self).encode(text, name)

    @property
    def _errors(self) -> str:
        """The handler that holds invalid bytes as surrogates, and writes them back unchanged."""
        return "surrogatepass" if self.encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"


def format_of(file: Path, name: str) -> Format | None:
    """Return the format of the file that the agent calls `name`, or None if it is binary."""
    if not file.is_file():  # Opening a pipe or a device could block for ever.
        raise ToolError("not_a_file" if file.exists() else "no_such_file", path=name)
    with file.open("rb") as stream:
        data = stream.read(MAX_BYTES)
    if not (found := text_encoding(data)):
        return None
    text = data.decode(found.name, "replace")
    line_end = "\r" if "\r" in text and "\n" not in text else usual_line_end(text)
    has_invalid_bytes = "\ufffd" in text and text.encode(found.name, "replace") != data
    return Format(found.name, found.bom, line_end, has_invalid_bytes, found.is_guess)


def can_keep_encoding(file: Path, format: Format, content: str) -> bool:
    """Tell whether `content`, which is to replace all of `file`, should be written in the file's encoding."""
    if format.encoding == "utf-8":
        return not format.is_guess or content.isascii()
    if not format.is_guess:
        return declared_encoding(content.partition("\n")[0]) != "utf-8"
    if content.encode(format.encoding, "replace").decode(format.encoding) != content:
        return False
    if declared := declared_encoding(content[:DECLARATION_CHARACTERS]):
        return declared != "utf-8"
    # The agent confirms a guess by writing a character that it read.
    with format.open(file) as stream:
        return content.isascii() or not "".join(set(stream.read(MAX_BYTES)) & set(content)).isascii()


def text_format_of(file: Path, name: str) -> Format:
    """Do as `format_of` does, but refuse a binary file."""
    if found := format_of(file, name):
        return found
    raise ToolError("binary", path=name, size=file.stat().st_size)


def read_whole(file: Path, name: str) -> bytes:
    if (size := file.stat().st_size) > MAX_BYTES:
        raise ToolError("too_big", path=name, size=size)
    return file.read_bytes()


def usual_line_end(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def with_line_ends(text: str, line_end: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", line_end)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
