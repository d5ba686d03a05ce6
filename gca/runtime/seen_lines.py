"""Measures how much of a tool's output the Primary, or the Primaries before it, had already seen."""

import re
from collections.abc import Iterable, Iterator

from gca.core.schema import records as r
from gca.core.schema.results import Output, Reading
from gca.errors import DamagedStore
from gca.store.journal import Journal

GENERATIONS_REMEMBERED = 5  # Older ones are forgotten, so that a long mission takes no more memory than a short one.
MIN_LINE_CHARACTERS = 25  # A shorter line, such as `return None`, often recurs without being read again.
# A path and a line number, as `read_file`, `grep -rn` and `cat -n` print them, do not make a line a different one.
# A line's own start, such as a year, can look like grep's number. So that is removed after a number and a tab too.
_LINE_NUMBER = re.compile(r"^\s*(?:\d+\t\s*)?(?:\d+[:-]|[\w./-]{1,200}\.[a-z]{1,5}([:-])\d+\1)?")


class SeenLines:
    """It keeps a hash of each line, by generation. After a restart it reads them from the journal again."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._by_generation: dict[int, set[int]] = {}

    def measure(self, output: Output, generation: int) -> Reading:
        """Compare `output` with what was seen before, and count it as seen from now on."""
        own, *earlier = self._recent(generation)
        size, reread, has_new_line = 0, 0, False
        for line in _lines([output]):
            key, length = hash(line), len(line) if len(line) >= MIN_LINE_CHARACTERS else 0
            size += length
            if key not in own:
                own.add(key)
                if any(key in lines for lines in earlier):
                    reread += length
                else:
                    has_new_line = True
        return Reading(size, reread, has_new_line)

    def _recent(self, generation: int) -> list[set[int]]:
        """The lines of this generation, and then those of each earlier one that is remembered."""
        if generation not in self._by_generation:
            numbers = range(generation, max(generation - GENERATIONS_REMEMBERED - 1, 0), -1)
            known = self._by_generation
            self._by_generation = {
                number: known[number] if number in known else self._read(number) for number in numbers
            }
        return list(self._by_generation.values())

    def _read(self, generation: int) -> set[int]:
        try:
            records = [entry.record for entry in self._journal.read(generation)]
        except DamagedStore:  # The measure is not worth stopping a mission for.
            return set()
        return set(map(hash, _lines(record.output for record in records if isinstance(record, r.ToolRan))))


def _lines(outputs: Iterable[Output]) -> Iterator[str]:
    for output in outputs:
        for line in f"{output.head}\n{output.tail}".split("\n"):
            if stripped := _LINE_NUMBER.sub("", line).strip():
                yield stripped
