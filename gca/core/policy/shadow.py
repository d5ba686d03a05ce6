"""The Shadow: it reads a digest while the Primary works, and keeps notes and questions for when it takes over."""

from typing import NamedTuple

from gca.core.policy import budget
from gca.core.policy.digest import digest
from gca.core.policy.model_calls import call_model
from gca.core.policy.reply_parser import read_sections, says_nothing, without_tags
from gca.core.policy.wording import render
from gca.core.schema import records as r
from gca.core.state.generation import State
from gca.core.text import clip, estimate

TAGS = ("notes", "questions", "gaps")
SECOND_LOOK = 0.7  # The second look comes this far along the way from `shadow-at` to `handoff-at`.
DIGEST_SHARE = 0.05
MIN_DIGEST_TOKENS = 1_200
MIN_REPLY_TOKENS = 2_000  # This leaves a reasoning model room to think before it answers.


class ShadowNotes(NamedTuple):
    """What the Shadow has written so far in this generation."""

    notes: str = ""
    """What it wants to remember when it takes over."""
    questions: str = ""
    """What it wants the Primary to cover in the final thought."""
    gaps: str = ""
    """What its audit found missing from the final thought."""


def look_if_due(state: State) -> r.Decision | None:
    """The next step toward a look, if the Primary's context has reached the size for one.

    A look's reply is taken only at the next look or at the handoff, however early it arrives. How fast the Shadow
    answers therefore never changes a request, and a replay gives the same result.
    """
    if not _is_available(state):
        return None
    if _has_unsent_context(state):
        return _send(state)
    sizes, progress = _look_sizes(state), state.shadow
    if progress.looks >= len(sizes) or state.size < sizes[progress.looks]:
        return None
    if progress.request_in_flight:
        return await_reply(state)
    has_new_messages = len(state.primary.messages) > max(progress.messages_sent, 1)
    return _start_context(state, "look") if has_new_messages else None


def consult(state: State, purpose: r.Purpose, **values: object) -> r.Decision | None:
    """The next step toward the Shadow's audit or rescue, or None once it has replied or failed."""
    if state.shadow.request_in_flight:
        return await_reply(state)
    if not _is_available(state):
        return None
    if "shadow" not in state.contexts or state.contexts["shadow"].purpose != purpose:
        return _start_context(state, purpose, **values)
    return _send(state) if _has_unsent_context(state) else None


def await_reply(state: State) -> r.AwaitShadow:
    """Wait for the Shadow. A look gets a shorter wait, because it has been running while the Primary worked."""
    timeout = state.setup.settings.shadow_timeout
    return r.AwaitShadow(round(timeout / 3, 3) if state.contexts["shadow"].purpose == "look" else timeout)


def read_notes(state: State) -> ShadowNotes:
    notes = questions = gaps = ""
    for reply in state.replies["look"]:
        sections = read_sections(reply.text, TAGS)
        untagged = "" if sections or reply.stop == "refusal" else without_tags(reply.text, TAGS)
        notes = sections.get("notes") or untagged or notes
        questions = sections.get("questions", "")
    for reply in state.replies["audit"]:
        sections = read_sections(reply.text, TAGS)
        notes, gaps = sections.get("notes") or notes, sections.get("gaps", "")
    words = budget.handoff_words(state)
    return ShadowNotes(_limit(notes, words), _limit(questions, words // 2), _limit(gaps, words // 2))


def _limit(text: str, words: int) -> str:
    return "" if says_nothing(text) else clip(text, 3 * words // 2)  # A word is about one and a half tokens.


def _is_available(state: State) -> bool:
    """Whether there is a Shadow to ask. One that was late once is left out for the rest of the generation."""
    context = state.contexts.get("shadow")
    if context and context.fault and context.fault.kind == "late":
        return False
    size = state.ending.size if state.ending else state.size
    return state.setup.settings.shadow and (context is not None or size >= _look_sizes(state)[0])


def _look_sizes(state: State) -> tuple[float, float]:
    """The sizes of the Primary's context at which the Shadow looks."""
    settings = state.setup.settings
    second = settings.shadow_at + SECOND_LOOK * (settings.handoff_at - settings.shadow_at)
    return state.lifespan * settings.shadow_at, state.lifespan * second


def _has_unsent_context(state: State) -> bool:
    context = state.contexts.get("shadow")
    return context is not None and not (state.shadow.request_in_flight or context.reply or context.fault)


def _window(state: State) -> int:
    return min(state.setup.shadow.window or state.window, state.window)


def _send(state: State) -> r.Decision:
    room = _window(state) - state.contexts["shadow"].meter.size
    return call_model(state, "shadow", min(room, max(state.lifespan // 10, MIN_REPLY_TOKENS)))


def _start_context(state: State, purpose: r.Purpose, **values: object) -> r.StartContext:
    previous, messages_read = state.mission.handoff, state.shadow.messages_read
    digest_tokens = min(max(int(DIGEST_SHARE * state.lifespan), MIN_DIGEST_TOKENS), _window(state) // 4)
    system = render(state, "shadow", objective=state.mission.objective)
    text = render(
        state,
        f"shadow_{purpose}",
        inherited=previous.thought if previous and (purpose == "rescue" or not messages_read) else None,
        mind=read_notes(state),  # Users' templates know the Shadow's notes by this name.
        digest=digest(state, messages_read, digest_tokens),
        words=budget.handoff_words(state),
        **values,
    )
    return r.StartContext("shadow", purpose, system, text, estimate(system) + estimate(text))
