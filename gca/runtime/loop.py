"""The main loop."""

from collections.abc import Callable

from gca.core.policy.decide import decide
from gca.core.schema.records import StopRequested
from gca.core.state.generation import State
from gca.runtime.session import Session


def supervise(session: Session, until: Callable[[State], bool]) -> None:
    """Decide and act until `until` is true. A decision is recorded before it is carried out, and its outcome after."""
    recorder = session.recorder
    while not until(recorder.state):
        if not recorder.disk_full and not recorder.state.ending:
            session.inbox.collect_if_changed()
        stop_request = StopRequested("disk" if recorder.disk_full else "interrupted")
        if (session.stop.is_set() or recorder.disk_full) and recorder.state.run.stop_request != stop_request:
            recorder.record(stop_request)
        decision = decide(recorder.state)
        recorder.record(decision)
        try:
            if event := session.executor.perform(decision, recorder.state):
                recorder.record(event)
        except OSError as error:
            recorder.handle_full_disk(error)
