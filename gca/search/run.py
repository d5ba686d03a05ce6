"""Carries out one search."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from gca.search.files import File, Walk
from gca.search.lines import find_lines, lay_out
from gca.search.patterns import Expression

MAX_CHARACTERS = 6_000_000


@dataclass
class Search:
    """What has been found can be read at any time, so a search that is given up still has a result."""

    walk: Walk
    expression: Expression | None
    """With no expression, the files are listed."""
    context_lines: int
    mask_secrets: Callable[[str], str]
    deadline: float
    stop: threading.Event
    output: list[str] = field(default_factory=list)
    partly_shown: list[str] = field(default_factory=list)
    """The long lines that have more matches than are shown, each as `name:number`."""
    reached: str = ""
    """The last file that was begun."""
    characters: int = 0

    @property
    def is_full(self) -> bool:
        return self.characters > MAX_CHARACTERS

    def run(self, target: Path) -> None:
        """Raise `TimeoutError` if the deadline passes, or the operator stops the run."""
        for file in self.walk.files(target):
            self.reached = file.name
            if self.stop.is_set() or time.monotonic() > self.deadline:
                raise TimeoutError
            if self.expression:
                self._search_file(file, self.expression)
            else:
                self._add(file.name)
            if self.is_full:
                return

    def _search_file(self, file: File, expression: Expression) -> None:
        if not (text := self.walk.text(file)):
            return
        previous = None
        # Secrets are masked first, because the cut in a long line could otherwise leave half of one.
        for line in find_lines(self.mask_secrets(text), expression, self.context_lines, self.deadline):
            if self.context_lines and self.output and previous != line.number - 1:
                self._add("--")
            self._add(*lay_out(file.name, line))
            previous = line.number
            if line.has_more_matches:
                self.partly_shown.append(f"{file.name}:{line.number}")
            if self.is_full:
                return

    def _add(self, *lines: str) -> None:
        self.output += lines
        self.characters += sum(map(len, lines))
