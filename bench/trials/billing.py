"""Counts tokens, simulates a provider's prefix cache, and states costs in uncached input tokens."""

from collections.abc import Iterator

from bench.trials import pictures
from bench.trials.chat import Part

UNCACHED, CACHED, OUTPUT = 1, 0.1, 5
WINDOW = 1_000_000


def count_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // 4) + pictures.tokens_in(text)


def cost(prompt: int, cached: int, output: int) -> float:
    """The cost of one request. `prompt` includes the tokens that were cached."""
    return (prompt - cached) * UNCACHED + cached * CACHED + output * OUTPUT


class PrefixCache:
    """Holds every prefix of the contexts that it was given, by whole parts. Nothing in it expires."""

    def __init__(self) -> None:
        self._known: set[int] = set()

    def add(self, context: list[Part]) -> None:
        self._known.update(_prefixes(context))

    def cached_tokens(self, context: list[Part]) -> int:
        parts = zip(context, _prefixes(context), strict=True)
        return sum(count_tokens(part.text) for part, prefix in parts if prefix in self._known)


def _prefixes(context: list[Part]) -> Iterator[int]:
    prefix = 0
    for part in context:
        prefix = hash((prefix, part))
        yield prefix
