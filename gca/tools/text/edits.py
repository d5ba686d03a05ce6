"""Works out which part of a text an edit replaces, and with what. It does no I/O."""

import re
from typing import Literal, NamedTuple

import msgspec

from gca.errors import ToolError
from gca.tools.text.outline import Definition, comment_marks, required_outline
from gca.tools.text.text_file import line_at, usual_line_end, with_line_ends

MAX_PLACES_LISTED = 10

Side = Literal["before", "after"]


class Edit(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Models often send null for what they leave out, so each optional field allows it."""

    path: str | None = None
    old: str | None = None
    until: str | None = None
    name: str | None = None
    new: str
    insert: Side | None = None
    all: bool | None = None


class Splice(NamedTuple):
    """The characters from `start` up to `end` are to become `new`."""

    start: int
    end: int
    new: str
    is_unquoted: bool = False
    """The agent did not quote the text that goes, so it is told how much that was."""
    dropped: tuple[str, ...] = ()
    """The decorators and comments that the old definition had, and the new one lacks."""


class NotFound(Exception):
    """The text does not hold the edit's `old`, or holds no `until` after it."""

    def __init__(self, argument: Literal["old", "until"], wanted: str) -> None:
        self.argument, self.wanted = argument, wanted


def splices_for(edit: Edit, path: str, text: str) -> list[Splice]:
    """Return the changes that carry out `edit`, in the order of the text. They do not overlap."""
    if edit.until and (not edit.old or edit.insert or edit.all):
        raise ToolError("misplaced_until")
    if edit.old:
        splices = _at_old(edit, edit.old, path, text)
    elif edit.name:
        splices = [_at_definition(edit, _one_definition(edit.name, path, text), path, text)]
    elif edit.insert:
        splices = [_insertion(text, 0 if edit.insert == "before" else len(text), edit.new)]
    else:
        raise ToolError("empty_old")
    return [each._replace(new=with_line_ends(each.new, _line_end_at(text, each.start))) for each in splices]


def pattern_for(literal: str) -> re.Pattern[str]:
    """Match `literal` with either kind of line end. No match starts between the two characters of a CRLF."""
    return re.compile(r"(?!(?<=\r)\n)" + r"\r?\n".join(map(re.escape, literal.replace("\r\n", "\n").split("\n"))))


def _at_old(edit: Edit, old: str, path: str, text: str) -> list[Splice]:
    """If the edit has a name too, `old` is looked for only in that definition."""
    start, end = 0, len(text)
    if edit.name:
        definition, starts = _one_definition(edit.name, path, text), _line_starts(text)
        start, end = starts[definition.top - 1], starts[definition.last]
    pattern = pattern_for(old)
    spans = [match.span() for match in pattern.finditer(text, start, end)]
    if not spans:
        raise NotFound("old", old)
    if not edit.all and pattern.search(text, spans[0][0] + 1, end):
        overlapping = [match.start() for match in re.compile(f"(?={pattern.pattern})").finditer(text, start, end)]
        lines = [line_at(text, offset) for offset in overlapping[:MAX_PLACES_LISTED]]
        raise ToolError("many_matches", path=path, count=len(overlapping), lines=lines)
    if edit.until:
        if not (stop := pattern_for(edit.until).search(text, spans[0][1], end)):
            raise NotFound("until", edit.until)
        return [Splice(spans[0][0], stop.start(), edit.new, is_unquoted=True)]
    if edit.insert == "before":
        offsets = [text.rfind("\n", 0, start) + 1 for start, _ in spans]
    elif edit.insert == "after":
        offsets = [text.find("\n", end - 1) + 1 or len(text) for _, end in spans]
    else:
        return [Splice(start, end, edit.new) for start, end in spans]
    return [_insertion(text, offset, edit.new) for offset in dict.fromkeys(offsets)]


def _at_definition(edit: Edit, definition: Definition, path: str, text: str) -> Splice:
    starts, lines = _line_starts(text), text.split("\n")
    top, end = definition.top - 1, definition.last
    above, below = _blank_lines(lines[:top][::-1]), _blank_lines(lines[end : len(starts) - 1])
    if edit.insert:  # The new definition is set off by as many blank lines as this one, unless it brings its own.
        gap = "\n" * max(above, below)
        if edit.insert == "after":
            return _insertion(text, starts[end], edit.new if edit.new.startswith("\n") else gap + edit.new)
        return _insertion(text, starts[top], edit.new if edit.new.endswith("\n\n") else _as_lines(edit.new) + gap)
    if not edit.new.strip():  # Of the two gaps around it, the wider stays. None stays at either end of the file.
        keeps_above = top == above or (above >= below and end + below < len(starts) - 1)
        comments = tuple(line.strip() for line in lines[top : definition.first - 1])
        top, end = (top, end + below) if keeps_above else (top - above, end)
        return Splice(starts[top], starts[end], "", is_unquoted=True, dropped=comments)
    new_lines = edit.new.strip("\r\n").split("\n")
    if not edit.new.lstrip().startswith(comment_marks(path)):
        top = definition.first - 1
    if (indent := _indent(lines[top])) != _indent(new_lines[0]):
        raise ToolError("wrong_indent", path=path, name=definition.name, indent=indent, given=_indent(new_lines[0]))
    kept = {line.strip() for line in new_lines}
    dropped = tuple(line.strip() for line in lines[top : definition.heading - 1] if line.strip() not in kept)
    ending = "\n" if text.endswith("\n", 0, starts[end]) else ""
    return Splice(starts[top], starts[end], "\n".join(new_lines) + ending, is_unquoted=True, dropped=dropped)


def _one_definition(name: str, path: str, text: str) -> Definition:
    """Refuse unless the name is of exactly one definition, whose lines are certain and hold nothing else."""
    outline = required_outline(path, text)
    definition, *others = found = outline.find(name)
    if others:
        raise ToolError("many_definitions", path=path, name=name, definitions=found[:MAX_PLACES_LISTED])
    if definition.shares_a_line or not definition.is_certain:
        error_line = None if definition.shares_a_line else outline.error_line
        raise ToolError("unsure_extent", path=path, name=name, error_line=error_line)
    return definition


def _insertion(text: str, offset: int, new: str) -> Splice:
    """Insert whole lines. `offset` is the start of a line, or the end of the text."""
    is_mid_line = offset > 0 and text[offset - 1] != "\n"
    return Splice(offset, offset, "\n" * is_mid_line + _as_lines(new))


def _as_lines(text: str) -> str:
    return text if text.endswith("\n") else f"{text}\n"


def _line_starts(text: str) -> list[int]:
    """The offset of each line, and then the length of the text."""
    return [match.start() for match in re.finditer(r"[^\n]*\n|[^\n]+", text)] + [len(text)]


def _blank_lines(lines: list[str]) -> int:
    return next((index for index, line in enumerate(lines) if line.strip()), len(lines))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _line_end_at(text: str, offset: int) -> str:
    """The line end of the line that holds `offset`, or of the last line that has one."""
    index = found if (found := text.find("\n", offset)) >= 0 else text.rfind("\n")
    return usual_line_end(text[max(0, index - 1) : index + 1])
