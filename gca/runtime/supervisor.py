"""The loop."""

import errno
import threading

from gca.core.decide import decide
from gca.core.records import Interrupted
from gca.runtime.recorder import Recorder
from gca.runtime.world import World

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def supervise(recorder: Recorder, world: World, stop: threading.Event) -> None:
    """Run until the core ends the run. Each decision is recorded before it is carried out."""
    while not recorder.state.end:
        if stop.is_set() and not recorder.state.interrupted:
            recorder.record(Interrupted())
        decision = decide(recorder.state)
        recorder.record(decision)
        if event := world.perform(decision, recorder.state):
            recorder.record(event)
