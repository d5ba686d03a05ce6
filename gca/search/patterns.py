"""Compiles the regular expressions and globs that an agent writes."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import regex

from gca.errors import ToolError

MAX_REPEATS = 200_000  # The library writes a counted repeat out in full, at about 300 bytes each time.

# The library reads Perl's syntax, except for these forms. The first rule that matches at a position applies.
_SPELLINGS: dict[str, Callable[[str], str]] = {
    r"\\Q(.*?)(?:\\E|$)": lambda text: regex.escape(text),
    r"\\x\{([0-9a-fA-F]+)\}": lambda number: rf"\U{int(number, 16):08x}",
    r"\\[kg][<{'](-?\w+)[>}']": lambda group: rf"\g<{group}>",
    r"\\g(\d+)": lambda group: rf"\g<{group}>",
    r"\(\?'(\w+)'": lambda group: f"(?<{group}>",
    r"\\c([A-Za-z])": lambda letter: rf"\x{ord(letter) % 32:02x}",
    r"\\([eHV]|N(?!\{U))": lambda letter: {"e": r"\x1b", "H": r"[^\h\n]", "V": r"[^\n-\r]", "N": "."}[letter],
    # These are a property, any other escape, a count, and the start of a set.
    r"(\\[pP]\{[^}]*\}|\\.|\{\d*,?\d*\}|\[(?!\^)\]?[^\\\]]*)": lambda unchanged: unchanged,
    # Any other brace is plain text. The library would read `{id}` as a request for a fuzzy match.
    r"(\{)": lambda brace: r"\{",
    # A negated set gets a line break added, so that it cannot run on through a whole file.
    r"\[\^([\]-]?)": lambda first: rf"[^\n{regex.escape(first)}",
}
_SPELLING = re.compile("|".join(_SPELLINGS))
_TEXT_ANCHOR = re.compile(r"\\[AzZG]|\(\?[a-z]*s")
_NEVER_BACKTRACKS = re.compile(r"\(\?<?!|\(\?>|[*+?}]\+")
_MAY_MATCH_LINE_BREAK = re.compile(r"\\[sWDnRvxpP0]|\[:")
_NAMES_CARRIAGE_RETURN = re.compile(r"\r|\\(r|x0[dD]|015|U0000000d)")

_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_GLOB_PART = re.compile(r"\*\*/?|\[[!^]?+.[^\]]*\]|\\?.")


class Expression(NamedTuple):
    in_line: regex.Pattern[str]
    in_text: regex.Pattern[str]
    """This finds, in a whole text, each line that may match. That is much faster than trying every line."""
    sees_carriage_returns: bool
    """If this is false, the CR of a CRLF is not part of the line."""


def compile_expression(pattern: str) -> Expression:
    source = _SPELLING.sub(_respell, pattern)
    if _most_repeats(source) > MAX_REPEATS:
        raise ToolError("too_many_repeats", limit=MAX_REPEATS)
    try:
        compiled = regex.compile(source, regex.MULTILINE)
    except regex.error as error:
        raise ToolError("bad_pattern", problem=str(error).partition(" at position")[0]) from error
    # These expressions can match a line by itself, and yet fail on the same line when it has others around it.
    needs_line_alone = _TEXT_ANCHOR.search(pattern) or (
        _NEVER_BACKTRACKS.search(pattern) and _MAY_MATCH_LINE_BREAK.search(pattern)
    )
    in_text = regex.compile("") if needs_line_alone else compiled
    return Expression(compiled, in_text, bool(_NAMES_CARRIAGE_RETURN.search(source)))


def compile_glob(glob: str) -> re.Pattern[str]:
    """Return an expression whose `search` accepts a path that ends with something that `glob` matches."""
    globs = _expand_braces(glob.removeprefix("./").lstrip("/") or "*")
    choices = "|".join("".join(map(_translate_glob_part, _GLOB_PART.findall(each))) for each in globs)
    try:
        return re.compile(rf"(?:^|/)(?:{choices})\Z", re.DOTALL)
    except re.error as error:
        raise ToolError("bad_argument", name="glob", problem=error.msg) from error


def _respell(found: re.Match[str]) -> str:
    assert found.lastindex, "each rule has one group"
    return list(_SPELLINGS.values())[found.lastindex - 1](found[found.lastindex])


def _most_repeats(source: str) -> int:
    """Estimate from above how often one item is repeated. Each repeated group is taken to hold all the others."""
    counts = re.findall(r"(\)?)\{(\d+)", re.sub(r"\\.", ".", source))
    of_groups = math.prod(max(int(count), 1) for bracket, count in counts if bracket)
    return of_groups * max([1, *(int(count) for bracket, count in counts if not bracket)])


def _translate_glob_part(part: str) -> str:
    if part.startswith("[") and len(part) > 1:
        return "[" + re.sub("^!", "^", part[1:].replace("[", r"\["))
    return _GLOB_PARTS.get(part) or re.escape(part[-1])


def _expand_braces(glob: str) -> list[str]:
    """Turn `*.{js,ts}` into two globs."""
    if not (braces := re.search(r"\{([^{}]*)\}", glob)):
        return [glob]
    return [each for choice in braces[1].split(",") for each in _expand_braces(glob.replace(braces[0], choice, 1))]
