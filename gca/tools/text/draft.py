"""Holds a file's text while edits are made to it, and keeps track of where each one landed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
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
    last: int
    """The offset of its last character. Line breaks around the new text do not count."""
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
    _count: int = 0
    _converts_line_ends: bool = False

    @classmethod
    def open(cls, file: Path, name: str) -> "Draft":
        format, data = text_format_of(file, name), read_whole(file, name)
        text = format.decode(data)
        return cls(file, name, format, data, text, text)

    def apply(self, edit: Edit, mask_secrets: Callable[[str], str]) -> None:
        """Make the edit, or raise `ToolError` and change nothing."""
        self.format.check_addition(edit.new, self.name)
        try:
            splices = splices_for(edit, self.name, self.text)
        except (NotFound, ToolError) as error:
            raise self._failure(edit, error, mask_secrets) from error
        self._splice(splices)

    def set_line_ends(self, line_ends: LineEnds) -> None:
        self.format = replace(self.format, line_end=LINE_ENDS[line_ends])
        self._converts_line_ends = True

    def encoded(self) -> bytes:
        text = with_line_ends(self.text, self.format.line_end) if self._converts_line_ends else self.text
        return self.format.encode(text, self.name)

    def summary(self) -> dict[str, object]:
        """Return the variables of the `edited` template."""
        outline, places = outline_of(self.name, self.text), []
        for change in self._changes:
            first, last = line_at(self.text, change.start), line_at(self.text, max(change.start, change.last))
            inside = outline.around(first, last) if outline and change.last >= change.start else ""
            places.append(Place(first, last, inside, change.replaced, change.dropped))
        error_line = outline.error_line if outline else None
        if error_line and (before := outline_of(self.name, self.original)) and before.error_line:
            error_line = None  # The grammar could not parse the file before the edits either.
        line = places[0].first if places else 1
        return {
            "path": self.name,
            "count": self._count,
            "line": line,
            "places": places,
            "broken": error_line,
            "is_same": self.encoded() == self.saved,
        }

    def _splice(self, splices: list[Splice]) -> None:
        changes = [
            each._replace(start=_moved(each.start, splices), last=_moved(each.last, splices)) for each in self._changes
        ]
        parts, position, length = [], 0, 0
        for start, end, new, is_unquoted, dropped in splices:
            parts += [self.text[position:start], new]
            length += start - position + len(new)
            replaced = self.text.count("\n", start, end - 1) + 1 if is_unquoted else None
            first = length - len(new.lstrip("\r\n"))
            changes.append(_Change(first, first + len(new.strip("\r\n")) - 1, replaced, dropped))
            position = end
        self.text = "".join([*parts, self.text[position:]])
        self._changes = sorted(changes, key=lambda each: each.start)[:MAX_PLACES_SHOWN]
        self._count += len(splices)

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


def _moved(offset: int, splices: list[Splice]) -> int:
    """Return where a character will be after the splices. One that is replaced goes to the start of the new text."""
    offset = next((each.start for each in splices if each.start <= offset < each.end), offset)
    return offset + sum(len(each.new) - (each.end - each.start) for each in splices if each.end <= offset)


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
