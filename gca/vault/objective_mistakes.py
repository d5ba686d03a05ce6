"""Refuses a property that is misspelt or misplaced. If it were ignored, a mission could end unchecked."""

import difflib
import re
from pathlib import Path

from gca.errors import BadInput
from gca.vault.notes import Note

# Other words that people use for each property. The empty word is what is left of `command` or `cmd` alone.
_SYNONYMS = {
    "verify": ("check", "checks", "test", "tests", "validate", "verification", "", "done", "done_when"),
    "protect-existing": ("freeze_existing",),
    "protect": ("readonly", "read_only", "locked", "frozen"),
}
# A name that holds a property's stem, such as `verifier` or `protected`, is taken to mean it.
_STEMS = {"verify": "verif", "protect-existing": "protec.*exist|exist.*protec", "protect": "protec"}
# At this similarity, a name with one wrong, missing or swapped letter still matches.
_TYPO_SIMILARITY = 0.8
# A line this near the top of the file is probably an attempt at frontmatter.
_TOP_LINES = 2

# Any run of characters other than letters and digits.
_WORD_SEPARATOR = re.compile(r"[\W_]+")
# The end of a name such as `test_command` or `checkcmds`.
_COMMAND_SUFFIX = re.compile("_?(cmd|command)s?$")
# A name, perhaps in a list or in quotes, that is followed by a colon, an equals sign or a full-width colon.
_NAME_AND_SEPARATOR = re.compile(r"""\s*(?:- )?["']?(\w+|(?i:protect-existing))["']?\s*[:=\uff1a]""")
# A name with its colon forgotten, as in `verify pytest`.
_NAME_AND_SPACE = re.compile(r"(\w+) ")
# A first word that shows the text after the name to be a sentence and not a command, as in "Verify: that it is fast".
_SENTENCE_START = re.compile(r"\s*(that|the|all|each|every|it|its|they|by|your|our|no|a|an|whether|if) ", re.IGNORECASE)


def refuse_ignored_properties(note: Note, text: str, path: Path) -> None:
    """Raise BadInput if `text`, which was parsed into `note`, has a property that would not be read."""
    _refuse_misspelt(note, path)
    _refuse_misplaced(note, text, path)


def _refuse_misspelt(note: Note, path: Path) -> None:
    for written, lines in note.lines.items():
        name = _intended_property(written)
        if name and name != written:
            raise BadInput(f"{path}, line {lines.start}: `{written}` would be ignored. Rename it to `{name}`.")


def _refuse_misplaced(note: Note, text: str, path: Path) -> None:
    """Refuse a line that looks like a property that the note lacks, but is not where properties are read."""
    lines = text.split("\n")
    in_code_block = False
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith(("```", "~~~")):
            in_code_block = not in_code_block
        found = _NAME_AND_SEPARATOR.match(line)
        if not found and number == 2 and lines[0].strip() == "---":
            found = _NAME_AND_SPACE.match(line)
        if not found or in_code_block:
            continue
        written = found[1]
        name = _intended_property(written)
        if name is None or note.properties.get(name):
            continue
        # Further down, only the property's exact name counts, since a line such as "Tests: too slow" is prose.
        is_prose = _SENTENCE_START.match(line, found.end()) or (number > _TOP_LINES and written.lower() != name)
        is_the_property_itself = name in note.lines and number == note.lines[name].start
        if not is_prose and not is_the_property_itself:
            raise BadInput(
                f"{path}, line {number}: `{written}` would be ignored there. Put `{name}: ...` unindented between "
                f"two lines of --- at the very top, or use --{name}, or reword the line."
            )


def _intended_property(written: str) -> str | None:
    """Return a property's name if `written` is that name, a typo of it or a synonym for it."""
    word = _WORD_SEPARATOR.sub("_", written.lower()).strip("_")
    if word == "project":  # a common property, and only one letter away from `protect`
        return None
    for name, synonyms in _SYNONYMS.items():
        is_typo = difflib.get_close_matches(name, [word], cutoff=_TYPO_SIMILARITY)
        if is_typo or re.search(_STEMS[name], word) or _COMMAND_SUFFIX.sub("", word) in synonyms:
            return name
    return None
