"""Tells how a text file is stored, so that a write can store it in the same way."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TextIO

from gca.errors import ToolError
from gca.util.encoding import decode

MAX_BYTES = 20_000_000  # A larger file is not edited, and its format is judged by this much of it.
BINARY_SAMPLE_BYTES = 8192
UNKNOWN_ENCODING = "ascii"  # Nearly every encoding agrees on ASCII, so that much can be read and written safely.

LineEnds = Literal["lf", "crlf"]
LINE_ENDS = {"lf": "\n", "crlf": "\r\n"}
_INVALID_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Format:
    encoding: str = "utf-8"
    bom: bytes = b""
    line_end: str = "\n"
    """What most lines end with."""
    has_invalid_bytes: bool = False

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
    encoding, bom = _encoding_of(data)
    if "\0" in data[:BINARY_SAMPLE_BYTES].decode(encoding, "replace"):
        return None
    text = data.decode(encoding, "replace")
    line_end = "\r" if "\r" in text and "\n" not in text else usual_line_end(text)
    return Format(encoding, bom, line_end, "\ufffd" in text and text.encode(encoding, "replace") != data)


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


def _encoding_of(data: bytes) -> tuple[str, bytes]:
    """Return the encoding and the byte order mark. Unlike a note, a file in the workspace may have damaged bytes."""
    decoded = decode(data)
    if decoded and decoded.encoding != "cp1252":
        return decoded.encoding, decoded.bom
    for mark in (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        if data.startswith(mark) and (marked := decode(mark)):
            return marked.encoding, mark
    # UTF-8 with a stray byte, as in a log, is often valid Windows-1252 too. Most of its characters are still whole.
    valid, invalid = _INVALID_BYTE.subn("", data.decode("utf-8", "surrogateescape"))
    if len(valid) - len(valid.encode("ascii", "ignore")) >= invalid:
        return "utf-8", b""
    return decoded.encoding if decoded else UNKNOWN_ENCODING, b""
