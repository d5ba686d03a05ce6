"""Delegates and reviewers. Each is a small mission of its own, inside the Primary's state and run by the same loop."""

import re
from typing import Literal, NamedTuple

import msgspec

from gca.core.policy.ledger import summarise
from gca.core.policy.wording import answer, say
from gca.core.schema.messages import Message, ToolCall, Value
from gca.core.schema.mission import Step
from gca.core.schema.records import AppendMessage, AwaitHelper, StartHelper
from gca.core.state.generation import State
from gca.core.text import clip, take

REPORT_TOKENS = 500
CONTEXT_SHARE = 0.15
RECENT_TURNS = 5
PARALLEL = 4


class Delegation(Value, forbid_unknown_fields=True):
    task: str
    context_depth: Literal["none", "recent", "all"] = "none"
    context_scope: Literal["conversation", "agents", "full"] = "conversation"
    read_only: bool = False


class Report(NamedTuple):
    text: str
    rejected: bool = False
    complete: bool = True


def delegate(state: State, call: ToolCall) -> StartHelper | AwaitHelper | AppendMessage:
    """Serve the first open call. Read-only delegates that follow it start with it; a writer waits its turn."""
    first = _delegation(call)
    if isinstance(first, str):
        return answer(state, "results.bad_argument", name="delegate", problem=first)
    batch = [(call, first)]
    for later in state.primary.open_calls[1:PARALLEL] if first.read_only else ():
        if later.name != "delegate" or isinstance(asked := _delegation(later), str) or not asked.read_only:
            break
        batch.append((later, asked))
    for each, asked in batch:
        if each.id not in state.helpers:
            task = say(state, "delegation", task=asked.task, context=_context(state, asked))
            return StartHelper(each.id, "delegate", task, asked.read_only)
    if not state.helpers[call.id].end:
        return AwaitHelper()
    report = _report(state, state.helpers[call.id])
    return answer(state, "results.delegated", failed=not report.complete, report=report)


def review(state: State, assignment: StartHelper) -> StartHelper | AwaitHelper | Report:
    """A reviewer that reaches no verdict blocks nothing, and the result says so."""
    if assignment.helper not in state.helpers:
        return assignment
    if not (reviewer := state.helpers[assignment.helper]).end:
        return AwaitHelper()
    report = _report(state, reviewer)
    if report.complete:
        return report
    words = next((reply.text for reply in reversed(reviewer.answers["work"]) if reply.text.strip()), "")
    if re.search(r"(?i)\breject|\bmissing\b|\bnot (met|done|complete)", words):  # in words, for want of the tool
        return Report(clip(words, REPORT_TOKENS), rejected=True)
    return Report(say(state, "results.no_verdict"), complete=False)


def _delegation(call: ToolCall) -> Delegation | str:
    try:
        given = {name: value for name, value in call.arguments.items() if value is not None}
        asked = msgspec.convert(given, Delegation, strict=False)
    except msgspec.ValidationError as error:
        return str(error)
    return asked if asked.task.strip() else "`task` is empty"


def _report(state: State, helper: State) -> Report:
    assert helper.end
    tokens = int(REPORT_TOKENS / state.mission.density)
    if helper.end.reason in ("finished", "disapproved"):
        return Report(clip(helper.end.detail, tokens), helper.end.reason == "disapproved")
    handoff = helper.handoff or helper.mission.handoff
    progress = f"\n{handoff.thought.state}\n{handoff.thought.next_steps}" if handoff else ""
    return Report(clip(f"{helper.end.reason}: {helper.end.detail}{progress}", tokens), complete=False)


def _context(state: State, asked: Delegation) -> str:
    """The Primary's latest turns as plain text: no thinking, and nothing shaped like a call."""
    messages = state.primary.messages[1:]
    starts = [index for index, message in enumerate(messages) if message.sender == "assistant"]
    start = {"none": len(messages), "recent": starts[-RECENT_TURNS:][0], "all": 0}[asked.context_depth]
    calls = {call.id: call for message in messages for call in message.calls}
    tokens = int(CONTEXT_SHARE * state.lifespan / state.mission.density)
    lines = [_line(state, m, calls.get(m.call_id), asked.context_scope) for m in reversed(messages[start:])]
    return "\n".join(reversed(take((clip(line, tokens // 2) for line in lines if line), tokens)))


def _line(state: State, message: Message, call: ToolCall | None, scope: str) -> str:
    if call is None:
        return say(state, "lines.digest", sender=message.sender, text=message.text, calls=())
    if scope == "full" or (scope == "agents" and call.name == "delegate"):
        return say(state, "lines.step", call=summarise(call), step=Step(call, message.text))
    return ""
