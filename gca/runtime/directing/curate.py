"""Runs a curation that the operator asked for."""

from contextlib import ExitStack

from gca.core import records as r
from gca.errors import NeedsPerson
from gca.runtime.launch import Launch
from gca.runtime.past.history import History
from gca.runtime.start.clearance import clear
from gca.runtime.start.session import open_session
from gca.runtime.supervisor import supervise
from gca.store.lock import locked


def curate(launch: Launch, *, dry_run: bool) -> None:
    with ExitStack() as held:
        held.enter_context(locked(launch.vault.require().root, "vault"))
        state = History(launch.vault).state
        cleared = clear(launch, state.mission.objective, state, held)
        with open_session(launch, cleared, state, held) as session:
            session.recorder.record(r.Commissioned(session.setup, dry_run))
            supervise(session.recorder, session.world, lambda state: not state.curation or bool(state.interrupted))
        if fault := state.curator_fault:
            raise NeedsPerson(
                f"Only the checks were applied, as the model failed: {fault.message}. Mend that, and curate again."
            )
