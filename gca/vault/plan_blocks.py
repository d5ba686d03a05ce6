"""Finds the fenced code blocks of a plan, and its comments of several lines. No line in either is an item or a check.

markdown-it cannot find these. Unlike in CommonMark, a block may have any indent without ending the task above it, its
closing fence may share a line with other text, and it may hold another block that has the same fence.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gca.errors import BadInput
from gca.vault.markdown import ZERO_WIDTH_SPACE

_OPENER = re.compile(
    r"""
    (?P<indent>\s* (?:(?:[-*+]|\d+[.)])\s+)? ) (?P<fence>`{3,}|~{3,}) (?!.*(?:`|~~~))
    | \s* (?P<obsidian>%%) (?!.*%%)     # an Obsidian comment that does not end on this line
    | \s* <!-- (?!.*-->)                # an HTML comment that does not end on this line
    """,
    re.VERBOSE,
)


class Block(NamedTuple):
    lines: range
    code: str
    """The block with its fences, and without the indent of its first line. It is empty for a comment."""


def find_blocks(lines: list[str], place: object) -> Iterator[Block]:
    start = 0
    while start < len(lines):
        if not (opener := _OPENER.match(lines[start])):
            start += 1
            continue
        fence = opener["fence"]
        closer = fence or opener["obsidian"] or "-->"
        first_closer = next((index for index in range(start + 1, len(lines)) if closer in lines[index]), None)
        end = (_matching_fence(lines, start, fence) if fence else None) or first_closer
        if end is None:
            raise BadInput(f"{place}, line {start + 1}: this is never closed, and would hide the rest. Add {closer}.")
        yield Block(range(start, end + 1), _code(lines[start : end + 1], len(opener["indent"])) if fence else "")
        start = end + 1


def _matching_fence(lines: list[str], start: int, fence: str) -> int | None:
    """Find the line that closes a block, past any blocks inside it and any fence in the middle of a line."""
    depth = 1
    for index in range(start + 1, len(lines)):
        line = lines[index].strip()
        if re.fullmatch(rf"{fence}\w[\w+-]*", line):
            depth += 1
        elif line.startswith(fence) or line.endswith(fence):
            depth -= 1
        if not depth:
            return index
    return None


def _code(lines: list[str], indent: int) -> str:
    # If a line starts to the left of the fence, the others lose only as much indent as it has.
    shared = min([indent, *(len(line) - len(line.lstrip()) for line in lines[1:-1] if line.strip())])
    closing = lines[-1].strip() if lines[-1].lstrip().startswith(("```", "~~~")) else lines[-1][shared:]
    body = (line[shared:] for line in lines[1:-1])
    return "\n".join([lines[0][indent:].rstrip(), *body, closing]).replace(ZERO_WIDTH_SPACE, "")
