"""The Shadow: it reads a digest while the Primary works, and keeps notes and questions for taking over."""

from typing import NamedTuple

from gca.core.policy import budget
from gca.core.policy.digest import digest
from gca.core.policy.model_calls import ask
from gca.core.policy.reply_parser import is_nothing, read_sections, without_tags
from gca.core.policy.wording import say
from gca.core.schema.records import AwaitShadow, Decision, Purpose, StartContext
from gca.core.state.generation import State
from gca.core.text import clip, estimate

TAGS = ("notes", "questions", "gaps")
SECOND_LOOK = 0.7  # of the way from shadow-at to handoff-at
DIGEST_SHARE = 0.05
MIN_DIGEST = 1_200
MIN_OUTPUT = 2_000


class Mind(NamedTuple):
    notes: str = ""
    questions: str = ""
    gaps: str = ""


def watch(state: State) -> Decision | None:
    """Start each look at its mark. Answers are taken only at marks, so timing never changes a request."""
    if not available(state):
        return None
    if _unsent(state):
        return _send(state)
    marks = _marks(state)
    if state.looks >= len(marks) or state.primary.meter.size < marks[state.looks]:
        return None
    if state.in_flight:
        return join(state)
    return _begin(state, "look") if len(state.primary.messages) > max(state.shown, 1) else None


def consult(state: State, purpose: Purpose, **values: object) -> Decision | None:
    """The next step in getting one answer from the Shadow, or None once it has answered or failed."""
    if state.in_flight:
        return join(state)
    if not available(state):
        return None
    if "shadow" not in state.contexts or state.contexts["shadow"].purpose != purpose:
        return _begin(state, purpose, **values)
    return _send(state) if _unsent(state) else None


def join(state: State) -> AwaitShadow:
    timeout = state.setup.settings.shadow_timeout
    # A look has had a head start.
    return AwaitShadow(round(timeout / 3, 3) if state.contexts["shadow"].purpose == "look" else timeout)


def available(state: State) -> bool:
    """A Shadow that was late once is not waited for again in this generation."""
    context = state.contexts.get("shadow")
    if context and context.fault and context.fault.kind == "late":
        return False
    size = state.retired.size if state.retired else state.primary.meter.size
    return state.setup.settings.shadow and (context is not None or size >= _marks(state)[0])


def mind(state: State) -> Mind:
    notes = questions = gaps = ""
    for reply in state.answers["look"]:
        sections = read_sections(reply.text, TAGS)
        untagged = "" if sections or reply.stop == "refusal" else without_tags(reply.text, TAGS)
        notes = sections.get("notes") or untagged or notes
        questions = sections.get("questions", "")
    for reply in state.answers["audit"]:
        sections = read_sections(reply.text, TAGS)
        notes, gaps = sections.get("notes") or notes, sections.get("gaps", "")
    words = budget.handoff_words(state)
    limits = ((notes, words), (questions, words // 2), (gaps, words // 2))
    return Mind(*("" if is_nothing(text) else clip(text, 3 * limit // 2) for text, limit in limits))


def _marks(state: State) -> tuple[float, float]:
    settings = state.setup.settings
    second = settings.shadow_at + SECOND_LOOK * (settings.handoff_at - settings.shadow_at)
    return state.lifespan * settings.shadow_at, state.lifespan * second


def _unsent(state: State) -> bool:
    context = state.contexts.get("shadow")
    return context is not None and not (state.in_flight or context.reply or context.fault)


def _window(state: State) -> int:
    return min(state.setup.shadow.window or state.window, state.window)


def _send(state: State) -> Decision:
    room = _window(state) - state.contexts["shadow"].meter.size
    # Enough to think first, but not to run on.
    return ask(state, "shadow", min(room, max(state.lifespan // 10, MIN_OUTPUT)))


def _begin(state: State, purpose: Purpose, **values: object) -> StartContext:
    handoff, words = state.mission.handoff, budget.handoff_words(state)
    tokens = min(max(int(DIGEST_SHARE * state.lifespan), MIN_DIGEST), _window(state) // 4)
    system = say(state, "shadow", objective=state.mission.objective)
    text = say(
        state,
        f"shadow_{purpose}",
        inherited=handoff.thought if handoff and (purpose == "rescue" or not state.read) else None,
        mind=mind(state),
        digest=digest(state, state.read, tokens),
        words=words,
        **values,
    )
    return StartContext("shadow", purpose, system, text, estimate(system) + estimate(text))
