"""Works out the figures of a trial, and words them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.trials import TrialError, billing, research, values
from bench.trials.journal import Generation, Turn, read_generations

ROW = "{:>10}  {:>8}  {:>8}  {:<10}  {:>8}  {:>13}  {:>7}"


class LongContext(NamedTuple):
    cost: float
    size: int
    """The tokens in its last request."""


def report(folder: Path) -> str:
    if not (generations := read_generations(folder)):
        raise TrialError(f"{folder} has no journal. Run its mission first.")
    header = ROW.format("generation", "birth", "final", "cause", "requests", "files changed", "re-read")
    rows = [_row(number, generation) for number, generation in enumerate(generations, 1)]
    return "\n".join([*_totals(generations), *values.score(folder), *research.score(folder), "", header, *rows])


def long_context(generations: list[Generation]) -> LongContext:
    """What the same work would have cost in one cached context. Helpers cost the same as they did in the relay."""
    turns = [turn for generation in generations for turn in _working_turns(generation)]
    cost = sum(bill.cost for generation in generations for bill in generation.bills if bill.agent == "helper")
    cached, size = 0, turns[0].bill.prompt if turns else 0
    for turn in turns:
        cost += billing.cost(size, cached, turn.bill.output)
        cached, size = size, size + turn.bill.output + turn.result_tokens
    return LongContext(cost, cached)


def _working_turns(generation: Generation) -> list[Turn]:
    """At a seam, the last working reply is the final thought, which one long context would not have written."""
    turns = generation.turns
    return turns[:-1] if generation.cause == "seam" and turns and not turns[-1].has_calls else turns


def _totals(generations: list[Generation]) -> Iterator[str]:
    bills = [bill for generation in generations for bill in generation.bills]
    total, last, long = sum(bill.cost for bill in bills), generations[-1], long_context(generations)
    is_verified = last.end_reason == "finished" and last.checks_passed
    yield f"verified: {'yes' if is_verified else 'no'} ({last.end_reason or 'not ended'})"
    yield f"generations: {len(generations)}"
    yield f"requests: {len(bills)}"
    yield f"cost: {total:,.0f} (in uncached input tokens)"
    yield f"cost of the Shadow: {sum(bill.cost for bill in bills if bill.agent == 'shadow'):,.0f}"
    yield f"re-read share: {_reread_share(generations[1:])}"
    yield f"largest context: {max((bill.prompt for bill in bills), default=0):,}"
    comparison = f" (the relay cost {total / long.cost:.2f} times that)" if long.cost else ""
    yield f"cost of one long context: {long.cost:,.0f}{comparison}"
    yield f"size of one long context: {long.size:,}"


def _row(number: int, generation: Generation) -> str:
    """The birth size and the final size are those of the Primary's first request and its last."""
    sizes = [f"{bill.prompt:,}" for bill in generation.bills if bill.agent == "primary"] or ["-"]
    files = "-" if generation.files_changed is None else generation.files_changed
    cause, requests = generation.cause or "-", len(generation.bills)
    return ROW.format(number, sizes[0], sizes[-1], cause, requests, files, _reread_share([generation]))


def _reread_share(generations: list[Generation]) -> str:
    read = sum(generation.read for generation in generations)
    return f"{sum(generation.reread for generation in generations) / max(read, 1):.0%}"
