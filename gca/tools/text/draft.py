"""Holds a file's text while edits are made to it, and keeps track of where each one landed."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from gca.core.text import clean
from gca.errors import ToolError
from gca.tools.text.edits import Edit, NotFound, Splice, pattern_for, splices_for
from gca.tools.text.nearest import nearest
from gca.tools.text.outline import outline_of
from gca.tools.text.text_file import LINE_ENDS, Format, LineEnds, line_at, read_whole, text_format_of, with_line_ends

MAX_PLACES_SHOWN = 20
MIN_TELLING_CHARACTERS = 8  # A shorter `new` may be in the file by chance.


class Place(NamedTuple):
    """Where a change is, in the lines of the edited file."""

    first: int
    last: int
    inside: str
    """The name of the definition that holds it, if one does."""
    replaced: int | None
    """How many lines went, if the agent did not quote them."""
    dropped: tuple[str, ...]


class _Change(NamedTuple):
    start: int
    end: int
    replaced: int | None
    dropped: tuple[str, ...]


@dataclass
class Draft:
    file: Path
    name: str
    format: Format
    saved: bytes
    original: str
    text: str
    _changes: list[_Change] = field(default_factory=list)

    @classmethod
    def open(cls, file: Path, name: str) -> "Draft":
        format, data = text_format_of(file, name), read_whole(file, name)
        text = format.decode(data)
        return cls(file, name, format, data, text, text)

    def apply(self, edit: Edit, mask_secrets: Callable[[str], str]) -> None:
        """Make the edit, or raise `ToolError` and change nothing."""
        self.format.encode(edit.new, self.name)
        try:
            splices = splices_for(edit, self.name, self.text)
        except (NotFound, ToolError) as error:
            raise self._failure(edit, error, mask_secrets) from error
        self._splice(splices)

    def set_line_ends(self, line_ends: LineEnds) -> None:
        self.format = replace(self.format, line_end=LINE_ENDS[line_ends])
        ends = pattern_for("\n").finditer(self.text)
        self._move_changes([Splice(*match.span(), self.format.line_end) for match in ends])
        self.text = with_line_ends(self.text, self.format.line_end)

    def encoded(self) -> bytes:
        return self.format.encode(self.text, self.name)

    def summary(self) -> dict[str, object]:
        """Return the variables of the `edited` template."""
        outline, places = outline_of(self.name, self.text), []
        for start, end, replaced, dropped in sorted(self._changes, key=lambda each: each.start)[:MAX_PLACES_SHOWN]:
            new = self.text[start:end]
            start += len(new) - len(new.lstrip("\r\n"))
            first = line_at(self.text, start)
            last = first + new.strip("\r\n").count("\n")
            places.append(Place(first, last, outline.around(first, last) if outline and new else "", replaced, dropped))
        error_line = outline.error_line if outline else None
        if error_line and (before := outline_of(self.name, self.original)) and before.error_line:
            error_line = None  # The grammar could not parse the file before the edits either.
        line = places[0].first if places else 1
        return {
            "path": self.name,
            "count": len(self._changes),
            "line": line,
            "places": places,
            "broken": error_line,
            "is_same": self.encoded() == self.saved,
        }

    def _splice(self, splices: list[Splice]) -> None:
        self._move_changes(splices)
        parts, position, length = [], 0, 0
        for start, end, new, is_unquoted, dropped in splices:
            parts += [self.text[position:start], new]
            length += start - position + len(new)
            replaced = self.text.count("\n", start, end - 1) + 1 if is_unquoted else None
            self._changes.append(_Change(length - len(new), length, replaced, dropped))
            position = end
        self.text = "".join([*parts, self.text[position:]])

    def _move_changes(self, splices: list[Splice]) -> None:
        """Move the earlier changes to where they will be after these splices."""
        ends = [each.end for each in splices]
        shifts = [0, *accumulate(len(each.new) - (each.end - each.start) for each in splices)]

        def moved(offset: int, *, is_end: bool) -> int:
            index = bisect_right(ends, offset - is_end)
            if index < len(splices) and splices[index].start < offset:  # The offset is in text that is replaced.
                offset = splices[index].start + len(splices[index].new) * is_end
            return offset + shifts[index]

        self._changes = [
            each._replace(start=moved(each.start, is_end=False), end=moved(each.end, is_end=True))
            for each in self._changes
        ]

    def _failure(self, edit: Edit, in_draft: Exception, mask_secrets: Callable[[str], str]) -> ToolError:
        """Explain a failure by the file as it is saved, because the edits before this one will not be written."""
        try:
            splices_for(edit, self.name, self.original)
        except ToolError as error:
            return error
        except NotFound as missing:
            if isinstance(in_draft, ToolError):  # The edit aims at text that an earlier one wrote.
                return in_draft
            # Secrets are masked first, because the part of a long line that is shown could hold half of one.
            return _miss(edit, missing, self.name, mask_secrets(clean(self.original)))
        return ToolError("edits_collide", path=self.name)


def _miss(edit: Edit, missing: NotFound, path: str, text: str) -> ToolError:
    # It may be outside the named definition or before `old`, or match only what stands for a secret or a bad byte.
    elsewhere = pattern_for(missing.wanted).search(text)
    near = None if elsewhere else nearest(text, missing.wanted)
    has_cause = elsewhere or (near and near.cause)
    is_telling = len(edit.new.strip()) >= MIN_TELLING_CHARACTERS
    copies = [] if has_cause or not is_telling else list(pattern_for(edit.new).finditer(text))
    return ToolError(
        "no_match",
        path=path,
        line=near.line if near else None,
        argument=missing.argument,
        name=edit.name,
        nearest=near,
        elsewhere=line_at(text, elsewhere.start()) if elsewhere else None,
        applied=line_at(text, copies[0].start()) if len(copies) == 1 else None,
    )
