"""Curation: a fresh context reviews warm memory, a page at a time. It names moves, and code makes them."""

from collections.abc import Iterator

from gca.core.policy import budget
from gca.core.policy.model_calls import after_fault
from gca.core.policy.reply_parser import elements, read_facts
from gca.core.policy.wording import say
from gca.core.schema.mission import MemoryEdit, MemoryEditKind
from gca.core.schema.records import (
    CallModel,
    Decision,
    EditMemory,
    FactPageLoaded,
    LoadFactPage,
    StartContext,
    WaitToRetry,
)
from gca.core.state.generation import State
from gca.core.text import clip, estimate, one_line

PAGE_SHARE = 0.25
GROWTH = 1.25  # since the last curation, before another is worth its cost
TRIES = 3
VALUE_TOKENS = 120
ACTIONS: tuple[MemoryEditKind, ...] = ("merge", "promote", "flag", "correction", "archive")


def is_due(state: State) -> bool:
    gathered = state.gathered
    return gathered is not None and gathered.overflow and gathered.fact_count > GROWTH * state.mission.curated


def curate(state: State) -> Decision:
    curation = state.curation
    if not curation or not curation.page:
        tokens = int(PAGE_SHARE * state.lifespan / state.mission.density)
        return LoadFactPage(curation.after if curation else "", tokens)
    page, context = curation.page, state.contexts.get("curator")
    if page.facts and not context:
        return _begin(state, page)
    if context and not context.reply and not context.fault:
        room = min(state.setup.primary.max_output, max(state.window - context.meter.size, budget.MIN_REPLY))
        limit = None if curation.asked else budget.limit_reached(state)
        return limit or CallModel("curator", "curate", context.meter.size, room, context.fingerprint)
    if (
        context
        and context.fault
        and context.failures < TRIES
        and isinstance(wait := after_fault(state, "curator"), WaitToRetry)
    ):
        return wait
    # Memory left untidy is no reason to stop a mission.
    text = context.reply.text if context and context.reply else ""
    return EditMemory((*_checked(page), *_proposed(text, page)), curation.dry_run)


def _begin(state: State, page: FactPageLoaded) -> StartContext:
    entries = [
        (fact, clip(fact.value, VALUE_TOKENS), next((c for c in page.checks if c.command == fact.check), None))
        for fact in page.facts
    ]
    system = say(state, "curator", objective=state.mission.objective)
    text = say(state, "curate", entries=entries, history=page.history)
    return StartContext("curator", "curate", system, text, estimate(system) + estimate(text))


def _checked(page: FactPageLoaded) -> Iterator[MemoryEdit]:
    """What a check shows needs no model's opinion."""
    results = {result.command: result for result in page.checks if not result.output.stopped}
    for fact in page.facts:
        if (result := results.get(fact.check)) and not result.passed:
            yield MemoryEdit("flag", fact.name, f"its check failed: {one_line(result.output.head, 120) or 'no output'}")
        elif result and (fact.doubt or fact.basis != "observed"):
            yield MemoryEdit("confirm", fact.name, "its check passed")


def _proposed(text: str, page: FactPageLoaded) -> Iterator[MemoryEdit]:
    """One move for a fact, each with a reason, and only for facts on this page."""
    values = {fact.name: fact.value for fact in page.facts}
    unmoved, kept = set(values), set[str]()
    for action in ACTIONS:
        for attributes, reason in elements(text, action)[0]:
            name, target = attributes.get("name", ""), attributes.get("into" if action == "merge" else "skill", "")
            leaves = action in ("merge", "correction", "archive")
            if name not in unmoved or not reason.strip() or (leaves and name in kept):
                continue
            if action == "merge":
                if target not in unmoved - {name} or not _can_merge(values[name], values[target]):
                    continue
                kept.add(target)
            unmoved.remove(name)
            yield MemoryEdit(action, name, one_line(reason, 300), target)
    # A value is carried by code or not at all, so a new fact has to stand in the history word for word.
    for fact in read_facts(text, 0)[0]:
        if fact.name not in values and fact.value in page.history:
            yield MemoryEdit("add", fact.name, "it stands in recent History, and will last", fact.value)


def _can_merge(value: str, into: str) -> bool:
    """Prose can take another line. An id or a number would no longer be exact."""
    return value == into or len(into.split()) > 2
