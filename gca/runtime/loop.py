"""The loop."""

from collections.abc import Callable

from gca.core.policy.decide import decide
from gca.core.schema.records import StopRequested
from gca.core.state.generation import State
from gca.runtime.executor import World
from gca.runtime.recorder import Recorder


def supervise(recorder: Recorder, world: World, until: Callable[[State], bool]) -> None:
    """Each decision is recorded before it is carried out, and its outcome after."""
    while not until(recorder.state):
        if not recorder.disk_full and not recorder.state.retired:
            world.scribe.desk.collect()
        interruption = StopRequested("disk" if recorder.disk_full else "interrupted")
        if (world.stop.is_set() or recorder.disk_full) and recorder.state.interrupted != interruption:
            recorder.record(interruption)
        decision = decide(recorder.state)
        recorder.record(decision)
        try:
            if event := world.perform(decision, recorder.state):
                recorder.record(event)
        except OSError as error:
            recorder.survive(error)
