"""Reads the `name: value` lines of a plan, and tells a check's command from a sentence.

Other tools write `Verify:` before either. The answer depends on the text alone, and never on which programs exist,
because an agent could then turn a check off by removing its program.
"""

import re
from typing import NamedTuple

from gca.vault.markdown import ZERO_WIDTH_SPACE

_FIELD_LINE = re.compile(
    r"""
    \s* (?: (?:[-*+]|\d+[.)]) \s+ )?            # perhaps a bullet or a number
    (?P<backtick>`?)                            # the whole field may be written as code
    [*_]* (?P<name>[A-Za-z]+) [*_]* \s* :       # the name, perhaps in bold or italics, and its colon
    [*_]* (?:\s+|(?<=:))                        # stars after the colon are emphasis only if a space follows them
    (?P<value>.*?)
    (?P=backtick) \s*
    """,
    re.VERBOSE,
)
# A value that is one span of code, with the one space of padding that Markdown allows on each side.
_CODE_SPAN = re.compile(r"(?P<fence>`+)(?!`) ?(?P<code>(?:(?!(?<!`)(?P=fence)(?!`)).)*?) ?(?P=fence)\.?")
# The typos are listed, not matched by similarity, which would also run the text after "Checked:" as a command.
_OWN_CHECK_NAMES = ("check", "checks", "chek", "chekc", "chcek")

_NOT_A_COMMAND = re.compile(
    r"""
    [\w/.-]+ \. (?:md|rst|txt|json|ya?ml|toml|xml|csv|html|css|[jt]sx|rs|go|java|c|h|cpp) (?::[\d-]+)? (?!\S)  # a file
    | \w[\w.]* (?: : | \( (?!\)\s*\{) )  # a URL, a setting or a call of a function
    """,
    re.VERBOSE,
)
# The parts of a command that may hold any words: quotes, a comment, text to print, a pattern, and a file to test.
_DATA = re.compile(
    r"""
    "(?:\\.|[^"\\])*" | (?<![A-Za-z])'[^']*' | `[^`]*` | \s\#.*
    | (?<=\becho\s) [^;&|]* | (?<=grep\s) (?:-\S+\s+)* [^\s'"]+ | (?<=\s-[defks]\s) \w+
    """,
    re.VERBOSE,
)
_NO_PROGRAM = re.compile(
    r"""
    (?! \w+= | R\s | Rscript\b | MSBuild\b | [A-Z]\S*/ )
    (?: [A-Z`*<] | [^\x00-\x7f] | \d+\s
      | (?:the|an?|all|each|every|both|no|that|it|there|when|after|ensure|confirm|run|see|manual(?:ly)?|make\ sure)\s
      | (?:manual|none|n/a)$ )
    """,
    re.VERBOSE,
)
_SENTENCE = re.compile(
    r"""
    \s (?:is|are|should|must|shows|returns|prints|passes|succeeds|fails|exits|exists|works|contains) (?![^\s.,;])
    | [a-z]{2} (?: ,\s[a-z] | \.$ | n't\b )          # a comma, a full stop or a contraction
    | (?<!\bif)(?<!\bdo)(?<!\bthen)(?<!\btime) (?<=\w)\s\(\w  # a remark in brackets
    | \s (?:->|=>|[→—\u2013]) \s
    """,
    re.VERBOSE,
)
_SMALL_WORD = re.compile(r"\s(?:the|an?|and|or|not|no|to|of|in|on|for|with|without|still|can|has|have|pass)(?!\S)")
_SHELL_SYNTAX = re.compile(r"\s--?\w|\||&&|\$\D|; *(?:then|do)\s|^\S*[/=\[(!]|^\.\s")
_COMMON_PROGRAM = re.compile(
    r"(?:test|echo|true|false|cd|ls|cat|grep|diff|cmp|(?:ba|z)?sh|git|docker|make|just|task|cargo|go|zig|swift|dotnet"
    r"|mvn|gradle|sbt|bazel|python[\d.]*|pytest|tox|nox|ruff|mypy|uvx?|poetry|pdm|hatch|pixi|node|p?np[mx]|yarn|bunx?"
    r"|deno|ruby|bundle|rake|php|composer|mix|dart|flutter|stack|cabal|nix|terraform|kubectl|openspec|pip3?|curl|env|timeout)(?!\S)"
)


class Field(NamedTuple):
    name: str
    """The name as it was written."""
    value: str
    is_code: bool
    """Whether the value was written as one span of code."""

    @property
    def is_check(self) -> bool:
        """Whether it says how to check the work, by a command or in words."""
        return self.name.lower() in (*_OWN_CHECK_NAMES, "verify")

    @property
    def is_own_check(self) -> bool:
        """Whether it has gca's own spelling, `check:`, and so was meant for gca."""
        return self.name in _OWN_CHECK_NAMES

    @property
    def is_command(self) -> bool:
        if not self.is_check or not self.value.strip() or _NOT_A_COMMAND.match(self.value):
            return False
        return self.is_code or not self._reads_as_words()

    def _reads_as_words(self) -> bool:
        text = _DATA.sub("_", self.value)
        if _NO_PROGRAM.match(self.value) or _SENTENCE.search(text):
            return True
        if _COMMON_PROGRAM.match(text) or _SHELL_SYNTAX.search(self.value):
            return False
        # What is left is a few plain words, which could be an uncommon program and its arguments.
        return bool(_SMALL_WORD.search(text)) or (self.name.lower() == "verify" and len(text.split()) > 2)


def read_field(line: str) -> Field:
    """Read a `name: value` line. For any other line, the name and the value are empty."""
    found = _FIELD_LINE.fullmatch(line)
    if found is None:
        return Field("", "", is_code=False)
    if span := _CODE_SPAN.fullmatch(found["value"]):
        return Field(found["name"], span["code"].replace(ZERO_WIDTH_SPACE, ""), is_code=True)
    return Field(found["name"], found["value"], is_code=bool(found["backtick"]))
