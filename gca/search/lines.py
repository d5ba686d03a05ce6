"""Finds the lines of one text that match, and lays them out as grep does."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from gca.search.patterns import Expression

MAX_LINE = 300
BEFORE_MATCH = 100
MAX_PARTS = 10


class Line(NamedTuple):
    number: int
    parts: list[str]
    """The whole line or, if it is long, the parts of it that hold matches."""
    is_match: bool
    has_more_matches: bool = False


def find_lines(text: str, expression: Expression, context_lines: int, deadline: float) -> Iterator[Line]:
    """Yield each line that matches, and those around it. Raise `TimeoutError` once `deadline` has passed."""
    if "\r" in text and not expression.sees_carriage_returns:
        text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    if expression.is_linear_on(text) and not expression.linear.search(text.encode(errors="replace")):
        return
    lines = text.removesuffix("\n").split("\n")
    shown, wanted = 0, 0  # These are the last line that was yielded, and the last that the previous match calls for.
    for match in _matching_lines(lines, expression, deadline):
        if context_lines:
            yield from _context(lines, shown + 1, min(wanted, match.number - 1))
            yield from _context(lines, max(wanted + 1, match.number - context_lines), match.number - 1)
        yield match
        shown, wanted = match.number, match.number + context_lines
    yield from _context(lines, shown + 1, wanted)


def lay_out(name: str, line: Line) -> list[str]:
    separator = ":" if line.is_match else "-"
    return [f"{name}{separator}{line.number}{separator}{part}" for part in line.parts]


def _matching_lines(lines: list[str], expression: Expression, deadline: float) -> Iterator[Line]:
    """Each line is tried by itself, because a pattern such as `a[\\s\\S]*b` would run on through a whole text."""
    for number, line in enumerate(lines, 1):
        if starts := _starts_of_parts(line, expression, deadline):
            yield Line(number, [_part(line, each) for each in starts[:MAX_PARTS]], True, len(starts) > MAX_PARTS)


def _starts_of_parts(line: str, expression: Expression, deadline: float) -> list[int]:
    """Choose where to cut `line` so that each match is seen. The list ends at one more than `MAX_PARTS`."""
    starts: list[int] = []
    position, is_linear = 0, len(line) > MAX_LINE and expression.is_linear_on(line)  # RE2 is slower to call.
    while position <= len(line) and len(starts) <= MAX_PARTS:
        seconds = _seconds_until(deadline)
        if is_linear:
            match = expression.linear.search(line, position)
        else:
            match = expression.backtracking.search(line, position, timeout=seconds, concurrent=True)
        if not match:
            break
        starts.append(max(0, min(match.start() - BEFORE_MATCH, len(line) - MAX_LINE)))
        if starts[-1] + MAX_LINE >= len(line):
            break
        # A match that starts near the end of this part gets a part of its own, so that what follows it is seen.
        position = max(match.end(), starts[-1] + MAX_LINE - BEFORE_MATCH // 2)
    return starts


def _context(lines: list[str], first: int, last: int) -> list[Line]:
    return [Line(number, [_part(line, 0)], False) for number, line in enumerate(lines[first - 1 : last], first)]


def _part(line: str, start: int) -> str:
    end = start + MAX_LINE
    return "…" * (start > 0) + line[start:end].rstrip("\r") + "…" * (end < len(line))


def _seconds_until(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds
