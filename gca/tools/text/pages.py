"""Picks the lines of a file that fit in one result."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TextIO

from gca.core.text import BYTES_PER_TOKEN, estimate

PIECE_CHARACTERS = 1_000_000  # A longer line is read in pieces, so that memory stays bounded.

_RANGE = re.compile(r"(\d+)(?:\s*(-|:|\.\.)\s*(\d*))?")


class Span(NamedTuple):
    first: int
    last: int | None = None
    column: int = 1
    """The character of the first line at which to start."""


@dataclass
class Page:
    lines: list[str] = field(default_factory=list)
    lines_in_file: int = 0
    ran_out_of_room: bool = False
    next_column: int | None = None
    """If the page is a part of one long line, this is where the next part starts."""


def span_of(part: str) -> Span | None:
    """Read a range such as "3", "7-9" or "20-". The result is None for any other text."""
    if not (match := _RANGE.fullmatch(part)):
        return None
    first, separator, last = match.groups()
    if not separator:
        last = first
    return Span(max(int(first), 1), int(last) if last else None)


def read_page(stream: TextIO, span: Span, tokens: int, mask_secrets: Callable[[str], str]) -> Page:
    """Return the whole lines of `span` that fit in `tokens`, or else a part of its first line."""
    page = Page()
    for number, line in enumerate(_lines(stream, span, tokens * BYTES_PER_TOKEN + 2, mask_secrets), 1):
        page.lines_in_file = number
        if line is None or page.ran_out_of_room:
            continue
        if (size := estimate(f"{numbered(number, line)}\n")) <= tokens:
            page.lines.append(line)
            tokens -= size
            continue
        page.ran_out_of_room = True
        if not page.lines:
            while len(line) > 1 and (size := estimate(f"{numbered(number, line)}\n")) > tokens:
                line = line[: max(1, len(line) * tokens // size)]
            page.lines, page.next_column = [line], span.column + len(line)
    return page


def numbered(number: int, line: str) -> str:
    """A tab costs no token before an indent. An empty line gets no number, which saves one."""
    return f"{number}\t{line}" if line else ""


def _lines(stream: TextIO, span: Span, width: int, mask_secrets: Callable[[str], str]) -> Iterator[str | None]:
    """Yield up to `width` characters of each line in `span`, without its line end, and None for each other line."""
    number = 0
    while piece := stream.readline(PIECE_CHARACTERS):
        number += 1
        is_wanted = span.first <= number <= (span.last or number)
        line, skip = "", span.column - 1 if number == span.first else 0
        while piece:
            if is_wanted and len(line) < width:
                masked = mask_secrets(piece)  # This comes before the cut, which could fall inside a secret.
                line, skip = line + masked[skip : skip + width], max(0, skip - len(masked))
            piece = "" if piece.endswith("\n") else stream.readline(PIECE_CHARACTERS)
        yield line.removesuffix("\n").removesuffix("\r") if is_wanted else None
