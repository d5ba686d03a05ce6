"""Puts a handoff together from the replies and observations that the generation has so far."""

import re

from msgspec.structs import replace

from gca.core.policy import budget, shadow
from gca.core.policy.handoff_strategies import STRATEGIES, HandoffStrategy
from gca.core.policy.ledger import build_ledger
from gca.core.policy.reply_parser import (
    SECTIONS,
    Problem,
    read_facts,
    read_final_thought,
    read_sections,
    without_tags,
)
from gca.core.policy.wording import render
from gca.core.schema.handoff import FinalThought, Handoff, OperatorNote
from gca.core.schema.memory import Fact
from gca.core.schema.messages import Reply
from gca.core.schema.records import Purpose
from gca.core.state.generation import State
from gca.core.text import clip, estimate

MAX_NEXT_STEPS_SHARE = 0.1  # A birth never trims the next steps, so longer ones are refused here.
LAST_WORDS_TOKENS = 300


def build_handoff(state: State) -> Handoff:
    """The best handoff that the replies so far allow."""
    ending, previous, notes = state.ending, state.mission.handoff, shadow.read_notes(state)
    assert ending and ending.diff
    strategy = STRATEGIES[ending.cause]
    handoff = Handoff(
        generation=state.mission.generation,
        cause=ending.cause,
        by="supervisor",
        thought=previous.thought if previous else FinalThought(),
        ledger=build_ledger(state),
        size=ending.size,
        lifespan=state.lifespan,
        facts=_facts(state),
        shadow_notes="" if strategy.clean_slate else notes.notes,
        gaps=notes.gaps,
        answer=_answer_to_gaps(state),
        scratch=ending.diff.scratch,
        orders=tuple(state.orders.closed_ids),
        operator_notes=_notes_to_carry(state, strategy),
        checkpoint=ending.diff.checkpoint,
    )
    return _with_report(state, strategy, handoff)


def parse_final_thought(state: State, reply: Reply) -> FinalThought | Problem:
    thought = read_final_thought(reply, state.mission.generation, render(state, "final_thought_form"))
    if isinstance(thought, FinalThought) and estimate(thought.next_steps) > MAX_NEXT_STEPS_SHARE * state.lifespan:
        return "too_long"
    return thought


def notes_in_hand(state: State) -> list[OperatorNote]:
    """The operator's notes that this Primary has read: those that it inherited, and then its own."""
    previous = state.mission.handoff
    return [*(previous.operator_notes if previous else ()), *state.work.read_notes]


def _with_report(state: State, strategy: HandoffStrategy, handoff: Handoff) -> Handoff:
    """The handoff with its final thought, taken from the best source that has one."""
    if strategy.report_from == "finish_summary":
        summary = FinalThought(_finish_summary(state), generation=handoff.generation)
        return replace(handoff, by="primary", thought=summary)
    if strategy.report_from == "order_evidence":
        evidence = state.orders.just_closed.evidence if state.orders.just_closed else ""
        return replace(handoff, thought=FinalThought(evidence, generation=handoff.generation))
    if thought := _usable_thought(state, "final_thought"):
        return replace(handoff, by="primary", thought=thought)
    if thought := _usable_thought(state, "rescue"):
        return replace(handoff, by="shadow", thought=thought)
    texts = [reply.text.strip() for reply in state.replies["work"] if reply.text.strip()]
    return replace(handoff, last_words=clip("\n".join(texts[-3:]), LAST_WORDS_TOKENS))


def _usable_thought(state: State, purpose: Purpose) -> FinalThought | None:
    replies = state.replies[purpose]
    thought = parse_final_thought(state, replies[-1]) if replies else None
    return thought if isinstance(thought, FinalThought) else None


def _finish_summary(state: State) -> str:
    finish = state.primary.open_calls[0]
    summary, reviewer = str(finish.arguments["summary"]), state.helpers.get(finish.id)
    if reviewer and reviewer.run.end and reviewer.run.end.reason != "finished":
        return f"{summary}\n{render(state, 'results.no_verdict')}"
    return summary


def _notes_to_carry(state: State, strategy: HandoffStrategy) -> tuple[OperatorNote, ...]:
    """The operator's notes that the successor gets.

    Every note passes to the generation after the one that first read it. An older note passes on only if the final
    thought lists it as still open, or if there is no final thought to say that it is not.
    """
    notes = notes_in_hand(state)
    inherited_count = len(notes) - len(state.work.read_notes)
    if _usable_thought(state, "final_thought"):
        listed = read_sections(state.replies["final_thought"][-1].text, ("open",)).get("open", "")
        open_numbers, keep_all = re.findall(r"\d+", listed), False
    else:
        open_numbers, keep_all = [], not strategy.closes_notes
    return tuple(
        replace(note, open=str(number) in open_numbers)
        for number, note in enumerate(notes, 1)
        if keep_all or number > inherited_count or str(number) in open_numbers
    )


def _facts(state: State) -> tuple[Fact, ...]:
    """Every complete `<fact>` in the handoff's replies, even in a reply that was otherwise unusable."""

    def facts_in(*purposes: Purpose) -> list[Fact]:
        replies = (reply for purpose in purposes for reply in state.replies[purpose])
        return [fact for reply in replies for fact in read_facts(reply.text, state.mission.generation)[0]]

    # The Shadow saw only a digest, so its facts count as inferred, and the Primary's replace those of the same name.
    facts = [replace(fact, basis="inferred") for fact in facts_in("rescue")] + facts_in("final_thought", "answer")
    return tuple({(fact.kind, fact.name): fact for fact in facts}.values())


def _answer_to_gaps(state: State) -> str:
    texts = [read_facts(reply.text, 0)[1] for reply in state.replies["answer"] if reply.stop == "end"]
    return clip(without_tags("".join(texts), SECTIONS), 2 * budget.handoff_words(state))
