"""Compiles the regular expressions and globs that an agent writes."""

import math
import re
from typing import Any, NamedTuple

import re2  # type: ignore[import-untyped]
import regex

from gca.errors import ToolError

MAX_REPEATS = 200_000  # `regex` writes a counted repeat out in full, at about 300 bytes each time.

# These are the parts of Perl's syntax that `regex` would misread, and the escapes and counts that could hide them.
_RESPELLED = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|$)|\\x\{(?P<code>[0-9a-fA-F]+)\}|\\[kg](?P<group>\d+|[<{]-?\w+[>}])"
    r"|\\[pPN]\{[^}]*\}|\\.|\{\d*,?\d*\}|\{"
)
_REPLACEMENTS = {"{": r"\{", r"\N": "."}  # `{id}` would ask for a fuzzy match.
_LEADING_WILDCARD = re.compile(r"\A(\(\?i\))?\.\*(?![+*?{])")
# RE2's own classes hold only ASCII. Most can be spelled out, and `_ASCII_IN_RE2` finds those that are left.
_CLASSES = {r"\w": r"\pL\pM\p{Nd}\p{Nl}\p{Pc}", r"\d": r"\p{Nd}", r"\s": r"\t-\r\x85\pZ"}
_SET_OR_ESCAPE = re.compile(r"\\Q.*?(?:\\E|$)|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\\.")
_ASCII_IN_RE2 = re.compile(r"\\[bBDW]|\[:|\[\^[^\]]*\\S")
_NOT_FOR_RE2 = re.compile(r"\\[Az]|\{,")
_NAMES_CARRIAGE_RETURN = re.compile(r"\r|\\(r|x0[dD]|015|U0000000d)")

_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_GLOB_PART = re.compile(r"\*\*/?|\[[!^]?+.[^\]]*\]|\\?.")


class Expression(NamedTuple):
    backtracking: regex.Pattern[str]
    """This knows all of the syntax, but its time can grow with the square of a line's length."""
    linear: Any
    """This is the pattern in RE2, whose time grows only with the length. It is None if RE2 lacks the syntax."""
    has_ascii_classes: bool
    sees_carriage_returns: bool
    """If this is false, the CR of a CRLF is not part of the line."""

    def is_linear_on(self, text: str) -> bool:
        """Tell whether RE2 gives the right result. It takes only ASCII for a letter at a word boundary."""
        return self.linear is not None and (text.isascii() or not self.has_ascii_classes)


def compile_expression(pattern: str) -> Expression:
    pattern = _LEADING_WILDCARD.sub(r"\1", pattern)  # It matches no more lines, and hides the match in a long one.
    source = _RESPELLED.sub(_respell, pattern)
    if _most_repeats(source) > MAX_REPEATS:
        raise ToolError("too_many_repeats", limit=MAX_REPEATS)
    try:
        compiled = regex.compile(source)
    except regex.error as error:
        raise ToolError("bad_pattern", problem=str(error).partition(" at position")[0]) from error
    for_re2 = _SET_OR_ESCAPE.sub(_spell_out_classes, pattern)
    has_ascii_classes, sees_carriage_returns = _ASCII_IN_RE2.search(for_re2), _NAMES_CARRIAGE_RETURN.search(source)
    return Expression(compiled, _compile_linear(for_re2), bool(has_ascii_classes), bool(sees_carriage_returns))


def compile_glob(glob: str) -> re.Pattern[str]:
    """Return an expression whose `match` accepts a path that ends with something that `glob` matches.

    Commas separate several globs. One that starts with `!` leaves out files, or folders with all that they hold.
    """
    globs = [each.strip() for expanded in _expand_braces(glob) for each in expanded.split(",") if each.strip()]
    wanted = "|".join(_translate_glob(each) for each in globs if not each.startswith("!")) or ".*"
    unwanted = "|".join(_translate_glob(each[1:]) for each in globs if each.startswith("!")) or "(?!)"
    try:
        return re.compile(rf"(?!(?:.*/)?(?:{unwanted})(?:/|\Z))(?:.*/)?(?:{wanted})\Z", re.DOTALL)
    except re.error as error:
        raise ToolError("bad_argument", name="glob", problem=error.msg) from error


def _compile_linear(pattern: str) -> Any:
    """The result never matches a line break, so it can try all the lines of a text at once."""
    options = re2.Options()
    options.never_nl, options.never_capture, options.log_errors = True, True, False
    try:
        return None if _NOT_FOR_RE2.search(pattern) else re2.compile(f"(?m){pattern}", options)
    except (re2.error, UnicodeError):
        return None


def _spell_out_classes(found: re.Match[str]) -> str:
    if found[0].startswith("["):
        return re.sub(r"\\.", lambda escape: _CLASSES.get(escape[0], escape[0]), found[0])
    members = _CLASSES.get(found[0].lower())
    return f"[{'^' * found[0].isupper()}{members}]" if members else found[0]


def _respell(found: re.Match[str]) -> str:
    if found["quoted"] is not None:
        return regex.escape(found["quoted"])
    if found["code"]:
        return rf"\U{int(found['code'], 16):08x}"
    if found["group"]:
        return rf"\g<{found['group'].strip('<>{}')}>"
    return _REPLACEMENTS.get(found[0], found[0])


def _most_repeats(source: str) -> int:
    """Estimate from above how often one item is repeated. Each repeated group is taken to hold all the others."""
    counts = re.findall(r"(\)?)\{(\d+)", re.sub(r"\\.", ".", source))
    of_groups = math.prod(max(int(count), 1) for bracket, count in counts if bracket)
    return of_groups * max([1, *(int(count) for bracket, count in counts if not bracket)])


def _translate_glob(glob: str) -> str:
    glob = (f"{glob}**" if glob.endswith("/") else glob).removeprefix("./").lstrip("/")
    return "".join(map(_translate_glob_part, _GLOB_PART.findall(glob)))


def _translate_glob_part(part: str) -> str:
    if part.startswith("[") and len(part) > 1:
        return "[" + re.sub("^!", "^", part[1:].replace("[", r"\["))
    return _GLOB_PARTS.get(part) or re.escape(part[-1])


def _expand_braces(glob: str) -> list[str]:
    """Turn `*.{js,ts}` into two globs."""
    if not (braces := re.search(r"\{([^{}]*)\}", glob)):
        return [glob]
    return [each for choice in braces[1].split(",") for each in _expand_braces(glob.replace(braces[0], choice, 1))]
