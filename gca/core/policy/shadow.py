"""When the Shadow is asked, and how long it is waited for. `shadow_contexts.py` builds what it reads.

A Shadow that shares the Primary's cache takes one look, at the handoff, and reads the whole context at the cached
price. Any other Shadow would pay the full price for that, so it reads a digest, twice, while the Primary works.
"""

from gca.core.policy import shadow_contexts
from gca.core.policy.model_calls import call_model
from gca.core.schema import records as r
from gca.core.state.generation import State

SECOND_LOOK = 0.7  # The second look at a digest comes this far along the way from `shadow-at` to `handoff-at`.
MIN_REPLY_TOKENS = 2_000  # This leaves a reasoning model room to think before it answers.
MIN_REPLY_TOKENS_AT_FULL_EFFORT = 8_000  # A Shadow that shares the cache also shares the Primary's effort.


def look_if_due(state: State) -> r.Decision | None:
    """The next step toward a look at a digest, if the Primary's context has reached the size for one.

    A look's reply is taken only at the next look or at the handoff, however early it arrives. How fast the Shadow
    answers therefore never changes a request, and a replay gives the same result.
    """
    if not is_available(state):
        return None
    if _has_unsent_context(state):
        return _send(state)
    sizes, progress = _look_sizes(state), state.shadow
    if progress.looks >= len(sizes) or state.size < sizes[progress.looks] or shadow_contexts.shares_cache(state):
        return None
    if progress.request_in_flight:
        return await_reply(state)
    has_new_messages = len(state.primary.messages) > max(progress.messages_sent, 1)
    return shadow_contexts.look_at_digest(state) if has_new_messages else None


def send_if_started_in_handoff(state: State) -> r.Decision | None:
    """Send the Shadow's context, if it is waiting to be sent. A look at a digest is out of date by now, and is not."""
    if not _has_unsent_context(state) or _is_look_at_digest(state):
        return None
    return _send(state)


def await_reply(state: State) -> r.AwaitShadow:
    """Wait for the Shadow. A look at a digest gets a shorter wait, because it ran while the Primary worked."""
    timeout = state.setup.settings.shadow_timeout
    return r.AwaitShadow(round(timeout / 3, 3) if _is_look_at_digest(state) else timeout)


def is_available(state: State) -> bool:
    """Whether there is a Shadow to ask. One that was late once is left out for the rest of the generation."""
    context = state.contexts.get("shadow")
    if context and context.fault and context.fault.kind == "late":
        return False
    size = state.ending.size if state.ending else state.size
    return state.setup.settings.shadow and (context is not None or size >= _look_sizes(state)[0])


def has_started(state: State, *purposes: r.Purpose) -> bool:
    """Whether the Shadow's latest context is for one of these purposes."""
    return "shadow" in state.contexts and state.contexts["shadow"].purpose in purposes


def has_looked_at_whole_context(state: State) -> bool:
    return has_started(state, "look") and not _is_look_at_digest(state)


def _is_look_at_digest(state: State) -> bool:
    return has_started(state, "look") and not state.contexts["shadow"].shared_messages


def _look_sizes(state: State) -> tuple[float, float]:
    """The sizes of the Primary's context at which the Shadow looks at a digest."""
    settings = state.setup.settings
    second = settings.shadow_at + SECOND_LOOK * (settings.handoff_at - settings.shadow_at)
    return state.lifespan * settings.shadow_at, state.lifespan * second


def _has_unsent_context(state: State) -> bool:
    context = state.contexts.get("shadow")
    return context is not None and not (state.shadow.request_in_flight or context.reply or context.fault)


def _send(state: State) -> r.Decision:
    context = state.contexts["shadow"]
    least = MIN_REPLY_TOKENS_AT_FULL_EFFORT if context.shared_messages else MIN_REPLY_TOKENS
    room = shadow_contexts.window(state) - context.meter.size
    return call_model(state, "shadow", min(room, max(state.lifespan // 10, least)))
