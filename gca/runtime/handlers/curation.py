"""The I/O of curation: loading a page of facts with their checks, and making the edits that were chosen."""

import threading
from dataclasses import dataclass

from msgspec.structs import replace

from gca.core.policy.curation import EDITS_THAT_REMOVE, VALUE_TOKENS
from gca.core.policy.facts import TOKENS_AROUND_FACT
from gca.core.schema import records as r
from gca.core.schema.memory import Fact, MemoryEdit
from gca.core.state.generation import State
from gca.core.text import clip, estimate
from gca.reports.events import describe_edit
from gca.runtime.handlers.checks import CheckRunner
from gca.store.journal import Journal
from gca.util.files import highest_number, write_atomically
from gca.vault.knowledge import Knowledge
from gca.vault.layout import Vault
from gca.vault.markdown import code_span, escape_prose

RECENT_GENERATIONS = 3
CHECK_SECONDS = 120
CHECK_OUTPUT_TOKENS = 60


@dataclass(frozen=True)
class MemoryEditor:
    vault: Vault
    knowledge: Knowledge
    checks: CheckRunner
    journal: Journal
    stop: threading.Event

    def load_page(self, decision: r.LoadFactPage, state: State) -> r.FactPageLoaded | r.StopRequested:
        memory = self.knowledge.memory
        remaining = sorted((fact for fact in memory.facts() if fact.name > decision.after), key=lambda fact: fact.name)
        page: list[Fact] = []
        room = decision.tokens
        for fact in remaining:
            room -= estimate(fact.name) + min(estimate(fact.value), VALUE_TOKENS) + 2 * TOKENS_AROUND_FACT
            if page and room < 0:
                break
            page.append(replace(fact, value=clip(fact.value, VALUE_TOKENS)))
        commands = tuple(dict.fromkeys(fact.check for fact in page if fact.check))
        verdict = self.checks.run_commands(commands, CHECK_OUTPUT_TOKENS * len(commands), CHECK_SECONDS, state)
        if self.stop.is_set():
            return r.StopRequested()
        history = clip(self._recent_final_thoughts(state.mission.generation), decision.tokens // 3)
        return r.FactPageLoaded(tuple(page), verdict.results, history, more=len(page) < len(remaining))

    def apply_edits(self, decision: r.EditMemory, state: State) -> r.MemoryEdited:
        """Make the edits. It is safe to repeat after a crash, because an edit to a fact that has gone does nothing."""
        memory, edits = self.knowledge.memory, () if decision.dry_run else decision.edits
        facts = {fact.name: fact for fact in memory.facts()}
        properties: dict[str, dict[str, object]] = {}
        for edit in edits:
            self._write_fact(edit, facts, state.mission.generation)
            properties.setdefault(edit.name, {}).update(_properties_set_by(edit))
        memory.set_properties(properties)
        removals = [e for e in edits if e.kind in EDITS_THAT_REMOVE and (e.kind != "merge" or e.target in facts)]
        memory.archive({edit.name: describe_edit(edit) for edit in removals})
        if edits:
            self._write_report(edits, state.mission.generation)
        return r.MemoryEdited(len(memory.facts()))

    def _write_fact(self, edit: MemoryEdit, facts: dict[str, Fact], generation: int) -> None:
        """Write the new or changed fact that an edit makes, if it makes one. A merge also updates `facts`."""
        fact = facts.get(edit.name)
        if edit.kind == "add" and not fact:
            self.knowledge.save_facts(Fact(edit.name, edit.target, generation=generation))
        elif edit.kind == "correction" and fact:
            self.knowledge.save_facts(replace(fact, kind="correction", skill=edit.target))
        elif edit.kind == "merge" and fact and (into := facts.get(edit.target)):
            line = f"\n{fact.name}: {fact.value}"
            is_there = fact.value == into.value or f"{line}\n" in f"{into.value}\n"  # A crash may have come after it.
            value = into.value if is_there else into.value + line
            facts[into.name] = replace(into, value=value, basis=into.basis if into.basis == fact.basis else "inferred")
            self.knowledge.save_facts(facts[into.name])

    def _recent_final_thoughts(self, latest: int) -> str:
        states = (self.journal.load(number) for number in range(max(1, latest - RECENT_GENERATIONS), latest + 1))
        thoughts = [past.handoff.thought for past in states if past and past.handoff]
        texts = (text for thought in thoughts for text in (thought.state, thought.roadblocks, thought.next_steps))
        return "\n".join(dict.fromkeys(filter(None, texts)))

    def _write_report(self, edits: tuple[MemoryEdit, ...], generation: int) -> None:
        history = self.vault.history
        lines = [f"- {code_span(edit.name)}: {escape_prose(describe_edit(edit))}" for edit in edits]
        body = "\n".join([f"Made in generation {generation}.\n", *lines, ""])
        number = highest_number(history, "Curation ")
        latest = history / f"Curation {number:04d}.md"
        if not (latest.is_file() and latest.read_bytes().endswith(body.encode())):
            write_atomically(history / f"Curation {number + 1:04d}.md", f"# Curation {number + 1}\n\n{body}")


def _properties_set_by(edit: MemoryEdit) -> dict[str, object]:
    match edit.kind:
        case "promote":
            return {"promoted": True}
        case "flag":
            return {"doubt": edit.reason}
        case "confirm":
            return {"doubt": None, "basis": "observed"}
    return {}
