"""Reads the `name: value` lines of a plan, and says which of them run.

`check:` and `verify:` in lower case are meant for gca, and run. Other tools write `Verify:` or `Check:` before either a
command or a sentence, so those run only if their whole value is one span of code.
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
# A shell would take this for a substitution with arguments, and "returns >= 1" would write a file named "=".
_CODE_THEN_WORDS = re.compile(r"`[^`]+`,? +(?:[^\W\d_]+ |[^\x00-\x7f])")
# The typos are listed, not matched by similarity, which would also run the code after "Checked:".
_CHECK_NAMES = ("check", "checks", "verify", "chek", "chekc", "chcek")


class Field(NamedTuple):
    name: str
    """The name as it was written."""
    value: str
    is_code: bool
    """Whether the value was written as one span of code."""

    @property
    def is_check(self) -> bool:
        """Whether it says how to check the work, by a command or in words."""
        return self.name.lower() in _CHECK_NAMES

    @property
    def is_own_check(self) -> bool:
        """Whether it has gca's own spelling, `check:`, and so was meant for gca."""
        return self.name == "check"

    @property
    def is_command(self) -> bool:
        is_bare_command = self.name.islower() and not _CODE_THEN_WORDS.match(self.value)
        return self.is_check and bool(self.value.strip()) and (self.is_code or is_bare_command)


def read_field(line: str) -> Field:
    """Read a `name: value` line. For any other line, the name and the value are empty."""
    found = _FIELD_LINE.fullmatch(line)
    if found is None:
        return Field("", "", is_code=False)
    if span := _CODE_SPAN.fullmatch(found["value"]):
        return Field(found["name"], span["code"].replace(ZERO_WIDTH_SPACE, ""), is_code=True)
    return Field(found["name"], found["value"], is_code=bool(found["backtick"]))
