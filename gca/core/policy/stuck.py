"""Notices a generation, or a mission, that is going nowhere."""

from gca.core.schema.messages import Reply
from gca.core.schema.mission import Step
from gca.core.schema.records import DiffWorkspace, EndRun, StartHandoff
from gca.core.state.generation import State
from gca.core.text import one_line

REPEATS = 3  # between two looks at the workspace
CYCLE = 4  # the longest loop of calls that is recognised
SILENT_REPLIES = 4
IDLE_WARNING = 2


def stuck_generation(state: State) -> DiffWorkspace | StartHandoff | None:
    size, replies = state.primary.meter.size, state.answers["work"][-SILENT_REPLIES:]
    if len(replies) == SILENT_REPLIES and not any(reply.calls for reply in replies):
        return StartHandoff("refused" if replies[-1].stop == "refusal" else "silent", size)
    repeats, now = _repeats(state.steps), len(state.steps)
    if repeats < REPEATS:
        return None
    # The same call can do new work each time, so only an unchanged workspace settles it.
    looks = [at for at in state.surveys if at > now - repeats]
    if not looks or now - looks[-1] >= REPEATS:
        return DiffWorkspace()
    if len(looks) > 1 and state.surveys[looks[-1]] == state.surveys[looks[-2]]:
        return StartHandoff("repeating", size)
    return None


def stuck_mission(state: State) -> EndRun | None:
    if state.mission.idle <= IDLE_WARNING:
        return None
    if state.handoff and state.handoff.cause == "refused":
        return EndRun("refused", why_refused(state.answers["work"][-1]))
    return EndRun("stuck", str(state.mission.idle))


def why_refused(reply: Reply) -> str:
    return one_line(reply.refusal or reply.text, 300) or "no reason given"


def _repeats(steps: list[Step]) -> int:
    """How many of the latest steps each repeat one just before them. Waiting on a job does not count."""
    for count, index in enumerate(reversed(range(len(steps)))):
        step = steps[index]
        if step.waited or not any(step.fingerprint == s.fingerprint for s in steps[max(0, index - CYCLE) : index]):
            return count
    return 0
