"""Records that start, extend and end agents' contexts."""

import dataclasses

from gca.core.reducer.mission import add_spend, update_mission
from gca.core.schema import records as r
from gca.core.schema.handoff import Cause
from gca.core.schema.messages import Fault, Reply, Usage
from gca.core.schema.results import Output
from gca.core.state.context import Context, reply_tokens
from gca.core.state.generation import State
from gca.core.state.parts import AnsweredCall, CurrentCall, Ending, Work


def start_context(state: State, start: r.StartContext) -> None:
    state.contexts[start.agent] = Context.start(start, state.mission.token_ratio)
    if start.agent == "primary":
        # A birth holds the operator's pending notes and the open order.
        _deliver_notes(state)
        state.orders.announced = state.mission.order.id if state.mission.order else ""
    elif start.agent == "shadow":
        state.shadow.messages_sent = len(state.primary.messages)
        if start.purpose == "look":
            state.shadow.looks += 1


def append_message(state: State, append: r.AppendMessage) -> None:
    if append.message.sender == "tool":
        _answer_call(state, append)
    if append.delivers_notes:
        _deliver_notes(state)
    if append.announces_order is not None:
        state.orders.announced, state.orders.just_closed = append.announces_order, None
    if append.evidence is not None:
        state.orders.attempt.evidence = append.evidence
    state.primary.purpose = append.purpose or state.primary.purpose
    state.primary.add_message(append.message, append.tokens)


def call_model(state: State, call: r.CallModel) -> None:
    context = state.contexts[call.agent]
    context.max_output = call.max_output
    if call.agent == "shadow":
        state.shadow.request_in_flight = True
    elif call.agent == "primary" and context.replied_at is not None and not context.failures:
        state.work.longest_wait = max(state.work.longest_wait, round(state.seconds - context.replied_at))


def model_replied(state: State, agent: r.Agent, reply: Reply) -> None:
    context = state.contexts[agent]
    if reply.usage and reply.usage.input > 0:
        add_spend(state, agent, reply.usage, guessed=False)
    else:
        add_spend(state, agent, Usage(context.meter.size, reply_tokens(reply)), guessed=True)
    context.add_reply(reply, state.seconds)
    state.replies[context.purpose].append(reply)
    if agent == "shadow":
        state.shadow.request_in_flight, state.shadow.messages_read = False, state.shadow.messages_sent
    elif agent == "primary":
        state.work.read_notes += [note for note in state.work.unread_notes if not note.rule]
        state.work.unread_notes = []
        turns = state.mission.turns + (1 if context.purpose == "work" else 0)
        update_mission(state, model_has_replied=True, token_ratio=context.meter.token_ratio, turns=turns)
        if context.meter.server_truncates:
            update_mission(state, learned_window=context.meter.last_input)


def model_failed(state: State, agent: r.Agent, fault: Fault) -> None:
    context = state.contexts[agent]
    context.add_fault(fault, state.seconds)
    if agent == "shadow":
        state.shadow.request_in_flight = False
    if fault.billed:
        add_spend(state, agent, Usage(context.meter.size, cache_read=context.meter.last_input), guessed=True)
    if agent == "primary" and fault.limit:
        update_mission(state, learned_window=fault.limit)


def stop_work(state: State, cause: Cause, size: int) -> None:
    state.ending = Ending(cause, size, len(state.primary.messages) if state.is_born else 0)
    _take_back_unread_notes(state)


def discard_birth(state: State) -> None:
    """Drop a birth that no model has answered, so that it is built again from the present vault and settings."""
    _take_back_unread_notes(state)
    state.loaded, state.contexts, state.work = None, {}, Work()
    state.shadow = dataclasses.replace(state.shadow, looks=0)


def _answer_call(state: State, append: r.AppendMessage) -> None:
    message = append.message
    if not state.ending:
        output = state.call.output or Output(fingerprint=message.text)
        result = append.unclipped_result or message.text
        state.work.calls.append(AnsweredCall(state.primary.open_calls[0], result, message.failed, output))
    state.helpers.pop(message.call_id, None)  # A helper that served this call is named after it.
    state.call = CurrentCall()


def _deliver_notes(state: State) -> None:
    state.work.unread_notes += state.mission.pending_notes
    update_mission(state, pending_notes=())


def _take_back_unread_notes(state: State) -> None:
    """Make the notes that this Primary had no turn to act on pending again, so that the next one gets them as new."""
    update_mission(state, pending_notes=(*state.work.unread_notes, *state.mission.pending_notes))
    state.work.unread_notes = []
