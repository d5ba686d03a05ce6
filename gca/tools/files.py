"""`read_file`, `write_file` and `edit_file`."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gca.core.text import estimate
from gca.sandbox.access import Access
from gca.tools import Say, ToolError
from gca.util.files import write_atomically

MAX_EDIT_BYTES = 20_000_000
MAX_LINE = 1_000_000
NOTICE_TOKENS = 25


@dataclass
class Files:
    access: Access
    say: Say
    present: Callable[[Path, str], str]
    """Turns a page of a file into what its reader should see."""

    def read_file(self, path: str, start: int = 1, end: int | None = None, *, room: int) -> str:
        """Stops at a line's end when the room is used, so that a file is paged and never clipped."""
        file = self.access.for_reading(path)
        if file.is_dir():
            return "\n".join(sorted(entry.name + "/" * entry.is_dir() for entry in file.iterdir()))
        start, room, total = max(start, 1), room - NOTICE_TOKENS, 0
        lines: list[str] = []
        full, at_line_start = False, True
        with file.open(encoding=_encoding(file, path), errors="replace") as text:
            while line := text.readline(MAX_LINE):
                total += at_line_start
                if at_line_start and not full and total >= start and (not end or end < 0 or total <= end):
                    room -= estimate(line)
                    full = room < 0 and bool(lines)
                    lines += [] if full else [line]
                at_line_start = line.endswith("\n")
        if total and not lines:
            raise ToolError("no_such_lines", path=path, total=total)
        page = "".join(lines)
        if len(lines) < total:
            notice = self.say("lines", start=start, end=start + len(lines) - 1, total=total, more=full)
            page = f"{notice}\n{page}"
        return self.present(file, page)

    def write_file(self, path: str, content: str) -> str:
        file = self.access.for_writing(path)
        if file.exists():
            _require_file(file, path)
            with file.open("rb") as existing:
                content = _with_line_ends(content, existing.read(8192).decode(errors="replace"))
        write_atomically(file, content)
        return self.say("written", path=path)

    def edit_file(self, path: str, old: str, new: str, all: bool = False) -> str:
        file = self.access.for_writing(path)
        encoding = _encoding(file, path)
        if (size := file.stat().st_size) > MAX_EDIT_BYTES:
            raise ToolError("too_big", path=path, size=size)
        if not old:
            raise ToolError("empty_old")
        # Bytes that are not text survive as surrogates, and go back as they were.
        errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
        text = file.read_bytes().decode(encoding, errors)
        pattern = r"\r?\n".join(map(re.escape, old.replace("\r\n", "\n").split("\n")))
        starts = [match.start() for match in re.finditer(rf"(?=(?!(?<=\r)\n){pattern})", text)]
        lines = [text.count("\n", 0, start) + 1 for start in starts[:10]]
        if not starts:
            raise ToolError("no_match", path=path, line=_similar_line(text, old))
        if len(starts) > 1 and not all:
            raise ToolError("many_matches", path=path, count=len(starts), lines=lines)

        def replacement(match: re.Match[str]) -> str:
            line_end = text.find("\n", match.start())
            return _with_line_ends(new, text[max(0, line_end - 1) : line_end + 1] if line_end >= 0 else text)

        edited, count = re.subn(pattern, replacement, text)
        write_atomically(file, edited.encode(encoding, errors))
        return self.say("edited", path=path, count=count, line=lines[0])


def _require_file(file: Path, name: str) -> None:
    if not file.is_file():  # opening a pipe or a device could block for ever
        raise ToolError("not_a_file" if file.exists() else "no_such_file", path=name)


def _encoding(file: Path, name: str) -> str:
    _require_file(file, name)
    with file.open("rb") as binary:
        start = binary.read(8192)
    for mark, encoding in ((codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")):
        if start.startswith(mark):
            return encoding
    if b"\0" in start:
        raise ToolError("binary", path=name, size=file.stat().st_size)
    return "utf-8"


def _with_line_ends(text: str, sample: str) -> str:
    crlf = sample.count("\r\n") * 2 > sample.count("\n")
    return re.sub(r"\r?\n", "\r\n", text) if crlf else text


def _similar_line(text: str, old: str) -> int | None:
    wanted = old.strip().split("\n")[0].split()
    return next((number for number, line in enumerate(text.split("\n"), 1) if wanted and line.split() == wanted), None)
