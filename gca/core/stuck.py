"""Notices a generation, or a mission, that is going nowhere."""

from gca.core.mission import Step
from gca.core.records import End, Retire, Survey
from gca.core.state import State

REPEATS = 3  # between two looks at the workspace
CYCLE = 4  # the longest loop of calls that is recognised
SILENT_REPLIES = 4
IDLE_WARNING = 2


def stuck_generation(state: State) -> Survey | Retire | None:
    size, replies = state.primary.meter.size, state.answers["work"][-SILENT_REPLIES:]
    if len(replies) == SILENT_REPLIES and not any(reply.calls for reply in replies):
        return Retire("silent", size)
    repeats, now = _repeats(state.steps), len(state.steps)
    if repeats < REPEATS:
        return None
    # The same call can do new work each time, so only an unchanged workspace settles it.
    looks = [at for at in state.surveys if at > now - repeats]
    if not looks or now - looks[-1] >= REPEATS:
        return Survey()
    if len(looks) > 1 and state.surveys[looks[-1]] == state.surveys[looks[-2]]:
        return Retire("repeating", size)
    return None


def stuck_mission(state: State) -> End | None:
    idle = state.mission.idle
    return End("stuck", str(idle)) if idle > IDLE_WARNING else None


def _repeats(steps: list[Step]) -> int:
    """How many of the latest steps each repeat one just before them. Waiting on a job does not count."""
    for count, index in enumerate(reversed(range(len(steps)))):
        step = steps[index]
        if step.waited or not any(step.fingerprint == s.fingerprint for s in steps[max(0, index - CYCLE) : index]):
            return count
    return 0
