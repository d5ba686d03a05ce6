"""From a retired Primary to a committed handoff. If the Primary gives none the Shadow does, and failing that, code."""

import re

from msgspec.structs import replace

from gca.core.policy import budget, shadow
from gca.core.policy.birth import handoff_parts
from gca.core.policy.ledger import build_ledger
from gca.core.policy.model_calls import after_fault, ask
from gca.core.policy.reply_parser import SECTIONS, read_facts, read_final_thought, read_sections, without_tags
from gca.core.policy.wording import answer, say, tell
from gca.core.schema.messages import Reply
from gca.core.schema.mission import Fact, FinalThought, Handoff, OperatorNote
from gca.core.schema.records import AppendMessage, Decision, DiffWorkspace, SaveHandoff
from gca.core.state.generation import State
from gca.core.text import clip, estimate, one_line

ATTEMPTS = 3
SERVER_ERRORS = 5  # a request that only ever breaks the server is not worth an outage's patience
NEXT_STEPS_SHARE = 0.1  # they are never trimmed, so they must never crowd out a birth
LEDGER_TOKENS = 300
FACT_TOKENS = 1_000  # the Shadow cannot check a value that it sees only part of


def hand_off(state: State) -> Decision:
    assert state.retired
    if state.in_flight:
        return shadow.join(state)
    if state.retired.cause in ("finished", "reset", "restored"):
        return SaveHandoff(_handoff(state)) if state.final_survey else DiffWorkspace()
    if decision := _get_final_thought(state):
        return decision
    if not state.final_survey:
        return DiffWorkspace()
    handoff = _handoff(state)
    if handoff.by != "primary":
        return shadow.consult(state, "rescue", **_for_shadow(state, handoff)) or SaveHandoff(handoff)
    return shadow.consult(state, "audit", **_for_shadow(state, handoff)) or _get_answer(state) or SaveHandoff(handoff)


def _get_final_thought(state: State) -> Decision | None:
    primary, replies = state.primary, state.answers["final_thought"]
    form = say(state, "final_thought_form")
    if primary.purpose == "work":
        words, questions = budget.handoff_words(state), shadow.mind(state).questions
        values = {"form": form, "words": words, "questions": questions, "requests": _requests(state)}
        return _prompt(state, tell(state, "termination", "final_thought", **values))
    if primary.purpose != "final_thought" or state.final_survey:
        return None
    if not primary.reply:
        return _send(state)
    result = _read(state, replies[-1])
    if isinstance(result, FinalThought) or len(replies) >= ATTEMPTS:
        return None
    return _prompt(
        state, tell(state, "termination_retry", form=form, problem=result, words=budget.handoff_words(state) // 2)
    )


def _get_answer(state: State) -> Decision | None:
    primary, gaps = state.primary, shadow.mind(state).gaps
    if primary.purpose == "answer":
        return None if primary.reply else _send(state)
    return _prompt(state, tell(state, "gaps", "answer", gaps=gaps)) if gaps else None


def _prompt(state: State, prompt: AppendMessage) -> AppendMessage | None:
    """Append `prompt`, if the Primary has the room to answer it."""
    assert state.retired
    primary = state.primary
    room = budget.room(state) - primary.meter.scale(prompt.tokens)
    if state.retired.cause in ("overflow", "stale") or room < budget.MIN_REPLY:
        return None
    return answer(state, "results.retired") if primary.open_calls else prompt


def _send(state: State) -> Decision | None:
    primary = state.primary
    if not primary.fault:
        return ask(state, "primary", room) if (room := budget.room(state)) >= budget.MIN_REPLY else None
    hopeless = primary.fault.kind == "broken" and primary.failures >= SERVER_ERRORS
    # After a safety stop, only a person's word lets the work go on in a fresh context.
    hopeless |= primary.fault.kind == "policy" and (state.amended or state.dismissed)
    if hopeless or primary.fault.kind in ("overflow", "stale", "rejected", "yield"):
        return None
    return after_fault(state, "primary")


def _read(state: State, reply: Reply) -> FinalThought | str:
    result = read_final_thought(reply, state.mission.generation, say(state, "final_thought_form"))
    if isinstance(result, str):
        return result
    return "too_long" if estimate(result.next_steps) > NEXT_STEPS_SHARE * state.lifespan else result


def _handoff(state: State) -> Handoff:
    """The best handoff that the replies so far allow."""
    assert state.retired and state.final_survey
    previous, mind = state.mission.handoff, shadow.mind(state)
    handoff = Handoff(
        generation=state.mission.generation,
        cause=state.retired.cause,
        by="supervisor",
        thought=previous.thought if previous else FinalThought(),
        ledger=build_ledger(state),
        size=state.retired.size,
        lifespan=state.lifespan,
        facts=_facts(state),
        shadow_notes=mind.notes,
        gaps=mind.gaps,
        answer=_answer(state),
        scratch=state.final_survey.scratch,
        orders=tuple(state.board.orders),
        operator_notes=_carried(state),
        checkpoint=state.final_survey.checkpoint,
    )
    if state.retired.cause == "finished":
        summary = str(state.primary.open_calls[0].arguments["summary"])
        reviewer = state.helpers.get(state.primary.open_calls[0].id)
        if reviewer and reviewer.end and reviewer.end.reason != "finished":
            summary += f"\n{say(state, 'results.no_verdict')}"
        return replace(handoff, by="primary", thought=FinalThought(summary, generation=handoff.generation))
    if state.retired.cause == "reset":
        evidence = state.board.closed.evidence if state.board.closed else ""
        return replace(handoff, thought=FinalThought(evidence, generation=handoff.generation), shadow_notes="")
    for by, replies in (("primary", state.answers["final_thought"]), ("shadow", state.answers["rescue"])):
        if replies and isinstance(thought := _read(state, replies[-1]), FinalThought):
            return replace(handoff, by=by, thought=thought)
    words = [reply.text.strip() for reply in state.answers["work"] if reply.text.strip()]
    return replace(handoff, last_words=clip("\n".join(words[-3:]), 300))


def _requests(state: State) -> list[str]:
    return [one_line(note.text, 100) for note in _known_notes(state)]


def _known_notes(state: State) -> list[OperatorNote]:
    previous = state.mission.handoff
    return [*(previous.operator_notes if previous else ()), *state.delivered]


def _carried(state: State) -> tuple[OperatorNote, ...]:
    """A note always crosses one handoff. It crosses more while an agent calls it open, or none gives a view."""
    assert state.retired
    notes, replies = _known_notes(state), state.answers["final_thought"]
    judged = bool(replies) and isinstance(_read(state, replies[-1]), FinalThought)
    listed = re.findall(r"\d+", read_sections(replies[-1].text, ("open",)).get("open", "")) if judged else []
    keeps_all = not judged and state.retired.cause not in ("finished", "reset")
    return tuple(
        replace(note, open=str(number) in listed)
        for number, note in enumerate(notes, 1)
        if str(number) in listed or keeps_all or number > len(notes) - len(state.delivered)
    )


def _facts(state: State) -> tuple[Fact, ...]:
    """A closed `<fact>` counts even in a reply that was otherwise unusable."""
    generation, answers = state.mission.generation, state.answers
    # The Shadow saw only a digest, so what it states is inferred, and gives way to the Primary's word.
    facts = [replace(f, basis="inferred") for reply in answers["rescue"] for f in read_facts(reply.text, generation)[0]]
    facts += [
        f for reply in answers["final_thought"] + answers["answer"] for f in read_facts(reply.text, generation)[0]
    ]
    return tuple({(fact.kind, fact.name): fact for fact in facts}.values())


def _answer(state: State) -> str:
    texts = [read_facts(reply.text, 0)[1] for reply in state.answers["answer"] if reply.stop == "end"]
    return clip(without_tags("".join(texts), SECTIONS), 2 * budget.handoff_words(state))


def _for_shadow(state: State, handoff: Handoff) -> dict[str, object]:
    parts = handoff_parts(state, handoff)
    ledger = say(
        state,
        "ledger",
        changes=parts["changes"].items,
        actions=parts["actions"].items[::-1],
        last_step=clip("".join(parts["last_step"].items), LEDGER_TOKENS),
        verdict=handoff.ledger.verdict,
    )
    facts = [
        clip(say(state, "lines.fact", fact=fact), max(60, FACT_TOKENS // len(handoff.facts))) for fact in handoff.facts
    ]
    return {"thought": handoff.thought, "facts": facts, "ledger": ledger, "form": say(state, "final_thought_form")}
