"""The loop."""

from collections.abc import Callable

from gca.core.decide import decide
from gca.core.records import Interrupted
from gca.core.state import State
from gca.runtime.recorder import Recorder
from gca.runtime.world import World


def supervise(recorder: Recorder, world: World, until: Callable[[State], bool]) -> None:
    """Each decision is recorded before it is carried out, and its outcome after."""
    while not until(recorder.state):
        if not recorder.disk_full and not recorder.state.retired:
            world.scribe.desk.collect()
        interruption = Interrupted("disk" if recorder.disk_full else "interrupted")
        if (world.stop.is_set() or recorder.disk_full) and recorder.state.interrupted != interruption:
            recorder.record(interruption)
        decision = decide(recorder.state)
        recorder.record(decision)
        try:
            if event := world.perform(decision, recorder.state):
                recorder.record(event)
        except OSError as error:
            recorder.survive(error)
