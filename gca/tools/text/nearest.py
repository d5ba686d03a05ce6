"""Finds the place in a file that is most like a text that it does not hold, and tells how the two differ."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from difflib import SequenceMatcher
from itertools import islice
from typing import Literal, NamedTuple

from gca.tools.text.text_file import line_at

MAX_PIECES = 400  # Only this much of the wanted text is compared, which bounds the time.
MAX_ANCHORS = 30
MAX_PLACES_PER_ANCHOR = 200
MAX_CANDIDATES = 8
MIN_SIMILARITY = 0.5
MAX_LINES_SHOWN = 6
MAX_WIDTH = 200

_PIECE = re.compile(r"\w{1,6}|[^\w\s]")
_LINE_NUMBER = re.compile(r"^ *\d+[\t:|→]", re.MULTILINE)
_PLAIN_FORMS = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014\u2212", "''\"\"-----")


class Nearest(NamedTuple):
    line: int
    differing: list[tuple[int, str]]
    """The number and text of the first few lines there that differ from the wanted ones."""
    cause: Literal["numbers", "whitespace", "characters"] | None
    only_in_file: list[str]
    """The names of the unusual characters that only the file has there."""
    only_in_wanted: list[str]


def nearest(text: str, wanted: str) -> Nearest | None:
    """Return None if no place is much like `wanted`."""
    text, wanted = text.replace("\r\n", "\n"), wanted.replace("\r\n", "\n").strip("\n")
    unnumbered = _LINE_NUMBER.sub("", wanted)
    if unnumbered != wanted and unnumbered.strip() and (offset := text.find(unnumbered)) >= 0:
        return Nearest(line_at(text, offset), [], "numbers", [], [])
    pieces = _pieces(wanted)
    scored = [(_similarity(pieces, lines), first, lines) for first, lines in _candidates(text, wanted)]
    score, first, lines = max(scored, key=lambda each: each[0], default=(0, 0, []))
    if score < MIN_SIMILARITY:
        return None
    found = "\n".join(lines)
    differing = [(first + index, lines[index][:MAX_WIDTH]) for index in _differing(lines, wanted.split("\n"))]
    cause: Literal["whitespace", "characters"] | None = None
    if _without_spaces(wanted) in _without_spaces(found):
        cause = "whitespace"
    elif _plain(wanted) in _plain(found):
        cause = "characters"
    in_file = _unusual("".join(line for _, line in differing), wanted)
    return Nearest(first, differing, cause, in_file, _unusual(wanted, found))


def _candidates(text: str, wanted: str) -> list[tuple[int, list[str]]]:
    """The likeliest places, each as its first line's number and its lines. Each rare piece votes for where it is."""
    lines, wanted_lines = text.split("\n"), wanted.split("\n")
    starts = [0, *(match.end() for match in re.finditer("\n", text))]
    rows = {piece: row for row, line in enumerate(wanted_lines) for piece in _PIECE.findall(line)}
    counts = {piece: count for piece in islice(rows, MAX_PIECES) if (count := text.count(piece))}
    votes: defaultdict[int, float] = defaultdict(float)
    rarest: dict[int, int] = {}  # For each line, this is the column of the rarest piece in it.
    for piece in sorted(counts, key=lambda piece: counts[piece])[:MAX_ANCHORS]:
        found = {}
        for match in islice(re.finditer(re.escape(piece), text), MAX_PLACES_PER_ANCHOR):
            index = bisect_right(starts, match.start()) - 1
            found[max(0, index - rows[piece])] = 1 / counts[piece]
            rarest.setdefault(index, match.start() - starts[index])
        for index, weight in found.items():
            votes[index] += weight
    reach = max(MAX_WIDTH // 2, *map(len, wanted_lines))

    def near_its_anchor(index: int) -> str:
        column = rarest.get(index, 0)
        return lines[index][max(0, column - reach) : column + 2 * reach]

    return [
        (first + 1, [near_its_anchor(index) for index in range(len(lines))[first : first + len(wanted_lines) + 2]])
        for first in sorted(votes, key=lambda index: -votes[index])[:MAX_CANDIDATES]
    ]


def _similarity(pieces: list[str], lines: list[str]) -> float:
    """The share of `pieces` that the lines hold, in the same order."""
    blocks = SequenceMatcher(None, pieces, _pieces("\n".join(lines)), autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) / len(pieces)


def _differing(lines: list[str], wanted: list[str]) -> list[int]:
    """The indexes of the lines that differ. The wanted text may start and end in the middle of a line."""
    if len(wanted) > 1 and lines[0].endswith(wanted[0]):
        wanted = [lines[0], *wanted[1:]]
    indexes: list[int] = []
    for kind, start, end, wanted_start, wanted_end in SequenceMatcher(None, lines, wanted).get_opcodes():
        if wanted_end == len(wanted):  # The lines after the end of the wanted text are no difference.
            end = min(end, start + wanted_end - wanted_start)
        if kind != "equal" and wanted_start < len(wanted):
            indexes += range(len(lines))[start : max(end, start + 1)]
    return list(dict.fromkeys(indexes))[:MAX_LINES_SHOWN]


def _pieces(text: str) -> list[str]:
    return _PIECE.findall(_fold(text))[:MAX_PIECES]


def _fold(text: str) -> str:
    """Replace each character that looks like a plainer one, and drop those that cannot be seen."""
    text = unicodedata.normalize("NFKC", text).translate(_PLAIN_FORMS)
    return "".join(character for character in text if unicodedata.category(character) != "Cf")


def _without_spaces(text: str) -> str:
    return re.sub(r"[ \t\n]", "", text)


def _plain(text: str) -> str:
    return _without_spaces(_fold(text))


def _unusual(text: str, other: str) -> list[str]:
    """Name the characters of `text` that are not plain ASCII, and that `other` lacks."""
    odd = (each for each in dict.fromkeys(text) if not " " <= each <= "~" and each not in f"\t\n{other}")
    return [f"U+{ord(each):04X} {unicodedata.name(each, '')}".strip() for each in islice(odd, 3)]
