"""Runs a curation that the operator asked for."""

from contextlib import ExitStack

from gca.commands.preflight.validate import validate
from gca.core.schema import records as r
from gca.errors import NeedsPerson
from gca.reports.history import History
from gca.runtime.config import RunRequest
from gca.runtime.loop import supervise
from gca.runtime.session import open_session
from gca.store.lock import locked


def curate(request: RunRequest, *, dry_run: bool) -> None:
    with ExitStack() as resources:
        resources.enter_context(locked(request.vault.require().root, "vault"))
        state = History(request.vault).state
        config = validate(request, state.mission.objective, state, resources)
        with open_session(request, config, state, resources) as session:
            session.recorder.record(r.CurationRequested(session.setup, dry_run))
            supervise(session, lambda state: not state.curation or bool(state.run.stop_request))
        fault = state.run.curator_fault
        if fault:
            raise NeedsPerson(
                f"Only the checks were applied, as the model failed: {fault.message}. Fix that, and curate again."
            )
