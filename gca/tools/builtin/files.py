"""`read_file`, `write_file` and `edit_file`."""

import re
from pathlib import Path
from typing import NamedTuple, TextIO

from gca.core.schema.setup import ToolRule
from gca.core.text import estimate
from gca.errors import ToolError
from gca.shell.output import RawOutput
from gca.tools.builtin import EVERY_AGENT, WRITERS, builtin
from gca.tools.context import ToolContext
from gca.tools.media import read_media
from gca.util.encoding import decode
from gca.util.files import write_atomically

MAX_EDIT_BYTES = 20_000_000
MAX_LINE = 1_000_000
SAMPLE_BYTES = 8192
NOTICE_TOKENS = 25  # This much is kept free for the notice that says which lines are shown.


class Page(NamedTuple):
    lines: list[str]
    lines_in_file: int
    ran_out_of_room: bool


@builtin(ToolRule(EVERY_AGENT))
def read_file(context: ToolContext, path: str, start: int = 1, end: int | None = None) -> str | RawOutput:
    """A long file is cut at the end of a line, so that the agent can read on from the next and lose nothing."""
    file, start = context.workspace.access.for_reading(path), max(start, 1)
    if file.is_dir():
        return "\n".join(sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in file.iterdir()))
    if media := read_media(context.workspace.shell, file, path, context.max_tokens, start, end):
        return media
    with file.open(encoding=_codec_of(file, path), errors="replace") as stream:
        lines, total, more = _read_page(stream, start, end, context.max_tokens - NOTICE_TOKENS)
    if total and not lines:
        raise ToolError("no_such_lines", path=path, total=total)
    text = "".join(lines)
    if len(lines) < total:
        notice = context.render_result("lines", start=start, end=start + len(lines) - 1, total=total, more=more)
        text = f"{notice}\n{text}"
    return context.knowledge.as_agent_reads(file, text, context.render_result)


@builtin(ToolRule(WRITERS))
def write_file(context: ToolContext, path: str, content: str) -> str:
    file = context.workspace.access.for_writing(path)
    if file.exists():
        content = _with_line_ends_of(_sample(file, path).decode(errors="replace"), content)
    write_atomically(file, content)
    return context.render_result("written", path=path)


@builtin(ToolRule(WRITERS))
def edit_file(context: ToolContext, path: str, old: str, new: str, all: bool = False) -> str:
    file = context.workspace.access.for_writing(path)
    codec = _codec_of(file, path)
    if (size := file.stat().st_size) > MAX_EDIT_BYTES:
        raise ToolError("too_big", path=path, size=size)
    if not old:
        raise ToolError("empty_old")
    # Bytes that are not valid text are held as surrogates, and are written back unchanged.
    errors = "surrogateescape" if codec == "utf-8" else "surrogatepass"
    text = file.read_bytes().decode(codec, errors)
    pattern = r"\r?\n".join(map(re.escape, old.replace("\r\n", "\n").split("\n")))
    # A lookahead finds overlapping matches too. No match may start between the two characters of a CRLF.
    starts = [match.start() for match in re.finditer(rf"(?=(?!(?<=\r)\n){pattern})", text)]
    lines = [text.count("\n", 0, start) + 1 for start in starts[:10]]
    if not starts:
        raise ToolError("no_match", path=path, line=_similar_line(text, old))
    if len(starts) > 1 and not all:
        raise ToolError("many_matches", path=path, count=len(starts), lines=lines)

    def replacement(match: re.Match[str]) -> str:
        line_end = text.find("\n", match.start())
        return _with_line_ends_of(text[max(0, line_end - 1) : line_end + 1] if line_end >= 0 else text, new)

    edited, count = re.subn(pattern, replacement, text)
    write_atomically(file, edited.encode(codec, errors))
    return context.render_result("edited", path=path, count=count, line=lines[0])


def _read_page(stream: TextIO, start: int, end: int | None, tokens: int) -> Page:
    """The lines from `start` to `end` that fit in `tokens`, and at least one. A line past `MAX_LINE` is cut there."""
    lines: list[str] = []
    number, full, at_line_start = 0, False, True
    while line := stream.readline(MAX_LINE):
        if at_line_start:
            number += 1
            if not full and number >= start and (not end or end < 0 or number <= end):
                tokens -= estimate(line)
                full = tokens < 0 and bool(lines)
                if not full:
                    lines.append(line)
        at_line_start = line.endswith("\n")
    return Page(lines, number, full)


def _sample(file: Path, name: str) -> bytes:
    if not file.is_file():  # Opening a pipe or a device could block for ever.
        raise ToolError("not_a_file" if file.exists() else "no_such_file", path=name)
    with file.open("rb") as stream:
        return stream.read(SAMPLE_BYTES)


def _codec_of(file: Path, name: str) -> str:
    """UTF-16 if the file starts with its byte order mark, and otherwise UTF-8. A binary file is refused."""
    sample = _sample(file, name)
    # Only the mark is looked at. A file with none may mix encodings, and an edit has to keep all its other bytes.
    marked = decode(sample[:2])
    if marked and marked.bom:
        return marked.encoding
    if b"\0" in sample:
        raise ToolError("binary", path=name, size=file.stat().st_size)
    return "utf-8"


def _with_line_ends_of(sample: str, text: str) -> str:
    """`text` with CRLF line ends, if most lines of `sample` have them."""
    mostly_crlf = sample.count("\r\n") * 2 > sample.count("\n")
    return re.sub(r"\r?\n", "\r\n", text) if mostly_crlf else text


def _similar_line(text: str, old: str) -> int | None:
    """The number of a line that differs from the first line of `old` only in its whitespace."""
    wanted = old.strip().split("\n")[0].split()
    return next((number for number, line in enumerate(text.split("\n"), 1) if wanted and line.split() == wanted), None)
