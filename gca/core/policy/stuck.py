"""Notices a generation, or a whole mission, that has stopped making progress."""

import re

from gca.core.policy.handoff_strategies import STRATEGIES
from gca.core.policy.waste import only_read_again
from gca.core.schema import records as r
from gca.core.schema.fingerprints import fingerprint
from gca.core.schema.messages import Reply
from gca.core.state.generation import State
from gca.core.state.parts import AnsweredCall
from gca.core.text import one_line

REPEATS_BETWEEN_DIFFS = 3
LONGEST_CYCLE = 4  # A loop of up to this many different calls is recognised as repetition.
MAX_REPLIES_WITHOUT_CALLS = 4
IDLE_GENERATIONS_BEFORE_WARNING = 2  # The next birth then holds a warning, and one more idle generation pauses the run.
SHORTEST_WAIT_SECONDS = 1
# The command `sleep`, or a function of that name, and its argument: a number of seconds, or the start of a variable.
_SLEEP = re.compile(r"""\bsleep(?:\s+["']?|\s*\(\s*)(?:(?P<seconds>\d*\.?\d+)|\$|(?<=\()\w)""")


def watch_generation(state: State) -> r.DiffWorkspace | r.StartHandoff | None:
    """End a generation that has stopped calling tools, or that repeats its calls while the workspace stays the same."""
    replies = state.replies["work"][-MAX_REPLIES_WITHOUT_CALLS:]
    if len(replies) == MAX_REPLIES_WITHOUT_CALLS and not any(reply.calls for reply in replies):
        return r.StartHandoff("refused" if replies[-1].stop == "refusal" else "silent", state.size)
    repeats, calls_made, diffs = _count_repeats(state.work.calls), len(state.work.calls), state.work.diffs
    if repeats < REPEATS_BETWEEN_DIFFS:
        return None
    # The same call can do new work each time. Two equal diffs, taken during the repetition, show that it does not.
    diffed_at = [count for count in diffs if count > calls_made - repeats]
    if not diffed_at or calls_made - diffed_at[-1] >= REPEATS_BETWEEN_DIFFS:
        return r.DiffWorkspace()
    if len(diffed_at) > 1 and diffs[diffed_at[-1]] == diffs[diffed_at[-2]]:
        return r.StartHandoff("repeating", state.size)
    return None


def end_if_mission_is_stuck(state: State) -> r.EndRun | None:
    idle = idle_generations(state)
    if idle <= IDLE_GENERATIONS_BEFORE_WARNING:
        return None
    if state.handoff and state.handoff.cause == "refused":
        return r.EndRun("refused", why_refused(state.replies["work"][-1]))
    return r.EndRun("stuck", str(idle))


def idle_generations(state: State) -> int:
    """How many generations in a row have changed nothing, up to this one, which is handing off or has done so."""
    assert state.ending
    return state.mission.idle_generations + 1 if _was_idle(state) and not state.ending.idle_count_cleared else 0


def was_waiting(answered: AnsweredCall) -> bool:
    """Whether the call was waiting for a background job. Such a call may repeat without the agent being stuck."""
    call, output = answered.call, answered.output
    return output.jobs > 0 and (call.name == "job" or _slept(str(call.arguments.get("command")), output.seconds))


def _slept(command: str, seconds: float) -> bool:
    """Whether the command holds a real wait, and took long enough to have run it. Short sleeps count only in a loop."""
    loops = re.search(r"\b(?:while|until|do)\b", command)
    return seconds >= SHORTEST_WAIT_SECONDS and any(
        loops or float(sleep["seconds"] or SHORTEST_WAIT_SECONDS) >= SHORTEST_WAIT_SECONDS
        for sleep in _SLEEP.finditer(command)
    )


def call_fingerprint(answered: AnsweredCall) -> str:
    """A hash that is equal for the same call with the same result."""
    call, output = answered.call, answered.output
    return fingerprint(call.name, call.arguments, output.fingerprint, output.exit_code)


def why_refused(reply: Reply) -> str:
    return one_line(reply.refusal or reply.text, 300) or "no reason given"


def _was_idle(state: State) -> bool:
    ending, at_birth = state.ending, state.loaded or r.VaultLoaded()
    assert ending and ending.diff
    memory_now = ending.published or ending.next_vault
    assert memory_now
    return (
        STRATEGIES[ending.cause].counts_if_idle
        # Without a checkpoint `changes` is None, and the generation is not called idle. Only the limits end it then.
        and ending.diff.changes == ()
        and ending.diff.ignored_fingerprint == at_birth.ignored_fingerprint
        # New facts are no progress if they come from reading the same things again.
        and (memory_now.memory_fingerprint == at_birth.memory_fingerprint or only_read_again(state))
        and not state.orders.closed_ids
        and not any(map(was_waiting, state.work.calls))
    )


def _count_repeats(calls: list[AnsweredCall]) -> int:
    """How many of the latest calls each repeat one of the few calls just before them."""
    for count, index in enumerate(reversed(range(len(calls)))):
        just_before = calls[max(0, index - LONGEST_CYCLE) : index]
        same_output = (call for call in just_before if call.output.fingerprint == calls[index].output.fingerprint)
        if was_waiting(calls[index]) or not any(
            call_fingerprint(c) == call_fingerprint(calls[index]) for c in same_output
        ):
            return count
    return 0
