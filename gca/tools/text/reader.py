"""Words what `read_file` shows of a text file: a page, several parts, or its outline."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gca.core.templates import RenderResult
from gca.core.text import estimate, take
from gca.errors import ToolError
from gca.shell.output import RawOutput
from gca.tools.function import TextOrList
from gca.tools.text.outline import MARKDOWN, Outline, required_outline
from gca.tools.text.pages import Span, numbered, read_page, span_of
from gca.tools.text.text_file import Format, read_whole

NOTICE_TOKENS = 40  # This much is kept free for the notice that says which lines are shown.
MIN_PAGE_TOKENS = 20
MAX_HEADING_CHARACTERS = 110


@dataclass
class Reader:
    file: Path
    name: str
    format: Format
    render_result: RenderResult
    mask_secrets: Callable[[str], str]
    with_numbers: bool

    def page(self, span: Span, tokens: int) -> str:
        return self._page(span, tokens)[0]

    def parts(self, parts: TextOrList, tokens: int) -> RawOutput:
        """Show each range or definition in a list. One that is not there does not stop the others."""
        names = self._split(parts) if isinstance(parts, str) else [str(part).strip() for part in parts]
        tokens -= estimate(",".join(names))  # The last notice may have to list them all.
        results: list[str] = []
        shown = 0
        for index, name in enumerate(names):
            try:
                for span in self._spans(name):
                    text, is_cut = self._page(span, tokens)
                    if is_cut and shown:
                        return RawOutput("\n".join([*results, self.render_result("no_room", parts=names[index:])]))
                    results.append(text)
                    tokens, shown = 0 if is_cut else tokens - estimate(text) - 1, shown + 1
            except ToolError as error:
                results.append(self.render_result(error.template, **error.values))
                tokens -= estimate(results[-1]) + 1
        return RawOutput("\n".join(results), failed=not shown)

    def outline(self, span: Span, tokens: int) -> str:
        """List the definitions that start in `span`, each as its range and the line that holds its name."""
        lines = self.mask_secrets(self._text).removesuffix("\n").split("\n")
        listed = [
            each
            for each in self._outline.definitions
            if span.first <= each.heading <= (span.last or len(lines))
            and not (each.is_variable and each.first == each.last)
        ]
        rows = [
            f"{each.top}-{each.last} {lines[each.heading - 1][:MAX_HEADING_CHARACTERS].rstrip()}" for each in listed
        ]
        rows = take(rows, tokens - NOTICE_TOKENS) or rows[:1]
        following = listed[len(rows)].heading if len(rows) < len(listed) else None
        error_line = self._outline.error_line
        return self.render_result("outline", rows=rows, total=len(lines), following=following, error_line=error_line)

    def _page(self, span: Span, tokens: int) -> tuple[str, bool]:
        """Return the lines under their notice, and whether any had to be left out."""
        with self.format.open(self.file) as stream:
            page = read_page(stream, span, max(tokens - NOTICE_TOKENS, MIN_PAGE_TOKENS), self.mask_secrets)
        start, total, lines = span.first, page.lines_in_file, page.lines
        if total and not lines:
            raise ToolError("no_such_lines", path=self.name, total=total)
        if span.column > 1 and lines[:1] == [""]:
            raise ToolError("no_such_column", path=self.name, line=start)
        if self.with_numbers:
            lines = [numbered(number, line) for number, line in enumerate(lines, start)]
        if page.next_column:
            lines = [self.render_result("long_line", line=start, total=total, column=page.next_column), *lines]
        elif len(lines) < total:
            end = start + len(lines) - 1
            lines = [self.render_result("lines", start=start, end=end, total=total, more=page.ran_out_of_room), *lines]
        return "\n".join(lines), page.ran_out_of_room

    def _split(self, parts: str) -> list[str]:
        """Split at commas, but not at those in a heading. The string may also hold a list in brackets."""
        titles = [re.escape(title) for title in sorted(self._titles, key=len, reverse=True) if title in parts]
        if parts not in self._titles and parts.startswith("[") and parts.endswith("]"):
            parts = parts[1:-1]
        names = re.findall(rf"""[\s"']*({"|".join([*titles, "[^,]*?"])})[\s"']*(?:,|\Z)""", parts)
        return list(filter(None, names))

    def _spans(self, part: str) -> Iterator[Span]:
        if part not in self._titles and (span := span_of(part)):
            yield span
        else:
            yield from (Span(each.top, each.last) for each in self._outline.find(part))

    @cached_property
    def _titles(self) -> set[str]:
        if self.name.lower().endswith(MARKDOWN):
            with suppress(ToolError):  # Ranges can be read from a file that is too large for an outline.
                return {each.title for each in self._outline.definitions if each.title}
        return set()

    @cached_property
    def _text(self) -> str:
        return self.format.decode(read_whole(self.file, self.name))

    @cached_property
    def _outline(self) -> Outline:
        return required_outline(self.name, self._text)
