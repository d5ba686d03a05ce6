"""The I/O of curation: re-checking facts, and making the moves."""

from msgspec.structs import replace

from gca.core.policy.curation import VALUE_TOKENS
from gca.core.schema import records as r
from gca.core.schema.mission import Fact, MemoryEdit
from gca.core.state.generation import State
from gca.core.text import clip, estimate
from gca.reports.events import describe_edit
from gca.runtime.handlers.tools import Workbench
from gca.store.journal import Journal
from gca.tools.knowledge import LINE_TOKENS
from gca.util.files import unused_path, write_atomically
from gca.vault.layout import Vault
from gca.vault.markdown import code, prose

RECENT = 3
CHECK_SECONDS = 120
CHECK_TOKENS = 60


def recheck(
    decision: r.LoadFactPage, state: State, bench: Workbench, journal: Journal
) -> r.FactPageLoaded | r.StopRequested:
    facts = sorted((f for f in bench.knowledge.memory.facts() if f.name > decision.after), key=lambda f: f.name)
    page: list[Fact] = []
    room = decision.tokens
    for fact in facts:
        room -= estimate(fact.name) + min(estimate(fact.value), VALUE_TOKENS) + 2 * LINE_TOKENS
        if page and room < 0:
            break
        page.append(replace(fact, value=clip(fact.value, VALUE_TOKENS)))
    commands = tuple(dict.fromkeys(fact.check for fact in page if fact.check))
    checks = bench.check(commands, CHECK_TOKENS * len(commands), CHECK_SECONDS).results
    if bench.shell.stop.is_set():
        return r.StopRequested()
    return r.FactPageLoaded(
        tuple(page), checks, clip(_recent(state, journal), decision.tokens // 3), len(page) < len(facts)
    )


def reshelve(decision: r.EditMemory, state: State, bench: Workbench, vault: Vault) -> r.MemoryEdited:
    """Safe to repeat: a move on a fact that has gone does nothing."""
    knowledge, memory, moves = bench.knowledge, bench.knowledge.memory, () if decision.dry_run else decision.moves
    facts = {fact.name: fact for fact in memory.facts()}
    for move in moves:
        fact = facts.get(move.name)
        if move.kind == "add" and not fact:
            knowledge.file(Fact(move.name, move.target, generation=state.mission.generation))
        elif move.kind == "correction" and fact:
            knowledge.file(replace(fact, kind="correction", skill=move.target))
        elif move.kind == "merge" and fact and (into := facts.get(move.target)):
            value = into.value if fact.value == into.value else f"{into.value}\n{fact.name}: {fact.value}"
            facts[into.name] = replace(into, value=value, basis=min(into.basis, fact.basis))
            knowledge.file(facts[into.name])
    changes: dict[str, dict[str, object]] = {}
    for move in moves:
        changes.setdefault(move.name, {}).update(_properties(move))
    memory.change(changes)
    gone = [m for m in moves if m.kind in ("archive", "correction") or (m.kind == "merge" and m.target in facts)]
    memory.archive({move.name: describe_edit(move) for move in gone})
    if moves:
        _report(moves, state, vault)
    return r.MemoryEdited(len(memory.facts()))


def _properties(move: MemoryEdit) -> dict[str, object]:
    changes: dict[str, dict[str, object]] = {
        "promote": {"promoted": True},
        "flag": {"doubt": move.reason},
        "confirm": {"doubt": None, "basis": "observed"},
    }
    return changes.get(move.kind, {})


def _recent(state: State, journal: Journal) -> str:
    latest = state.mission.generation
    states = (journal.load(number) for number in range(max(1, latest - RECENT), latest + 1))
    thoughts = [past.handoff.thought for past in states if past and past.handoff]
    return "\n".join(dict.fromkeys(text for t in thoughts for text in (t.state, t.roadblocks, t.next_steps) if text))


def _report(moves: tuple[MemoryEdit, ...], state: State, vault: Vault) -> None:
    number = len(list(vault.history.glob("Curation *.md"))) + 1
    lines = [f"- {code(move.name)}: {prose(describe_edit(move))}" for move in moves]
    text = "\n".join([f"# Curation {number}\n", f"Made in generation {state.mission.generation}.\n", *lines, ""])
    write_atomically(unused_path(vault.history / f"Curation {number:04d}.md"), text)
