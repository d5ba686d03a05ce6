"""Creates a vault, and starts or resumes its mission. A request that turns out to be wrong leaves no files."""

import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gca.commands.archive import archived
from gca.commands.preflight.objective import choose_objective, require_objective, save_objective
from gca.commands.preflight.validate import validate
from gca.core.policy.decide import decide
from gca.core.schema.mission import Objective
from gca.core.schema.records import RunStarted, StopRequested
from gca.core.state.generation import State
from gca.errors import BadInput, NeedsPerson
from gca.models.connect import validate_model_settings
from gca.reports.outcomes import OUTCOMES, advise, explain
from gca.reports.status import Status, status_of
from gca.runtime.config import RunRequest
from gca.runtime.loop import supervise
from gca.runtime.operator.dashboard_writer import DashboardWriter, serving_operator
from gca.runtime.operator.notify import await_answer, notify
from gca.runtime.session import Session, open_session
from gca.runtime.startup import recover_from_crash
from gca.store.journal import Journal
from gca.store.lock import locked
from gca.util.files import write_atomically
from gca.util.formatting import count
from gca.util.git import git_path
from gca.vault import inbox
from gca.vault.layout import Vault
from gca.vault.settings import read_settings, save_flags, turns_sandbox_off, with_absolute_paths
from gca.workspace.location import find_workspace, record_location


class CannotStart(BadInput):
    """The run ended with a configuration error before any model had replied, so what it wrote is undone."""


def init_vault(request: RunRequest) -> None:
    vault, flags = request.vault, with_absolute_paths(request.flags)
    vault.require_free_location()
    if vault.objective.exists():
        raise BadInput(f"There is already a vault at {vault.root}. Start it with `gca run`, or name another --vault.")
    settings = read_settings(vault.settings, flags)
    validate_model_settings(settings)
    if turns_sandbox_off(flags):
        raise BadInput("--sandbox off is never remembered. Give it to `gca run` instead.")
    workspace = find_workspace(vault, settings, from_flag=True)
    with _creating_vault(vault, workspace):
        if request.objective != Objective(""):
            save_objective(vault, choose_objective(vault, request.objective, None))
        _write_vault_files(vault, workspace, flags)


def run_mission(request: RunRequest) -> Status:
    """Start or resume the mission, and return its status when the run ends."""
    vault = request.vault
    vault.require_free_location()
    with ExitStack() as resources:
        existed = vault.root.is_dir()
        if existed:
            resources.enter_context(locked(vault.root, "vault"))
        state = None if request.new else Journal(vault.store).load()
        if state:
            recover_from_crash(request, state)
        text = choose_objective(vault, request.objective, state, new=request.new)
        if state and state.done:
            return _report_already_done(request, state)
        config = validate(request, require_objective(text, vault), state, resources)

        keep_vault = resources.enter_context(_creating_vault(vault, config.workspace))
        if not existed:
            resources.enter_context(locked(vault.root, "vault"))
        elif request.new:
            resources.enter_context(archived(vault, request.warn, undone_by=CannotStart))
        save_objective(vault, text)
        _write_vault_files(vault, config.workspace, config.flags)
        with open_session(request, config, state, resources) as session:
            keep_vault()
            _run_session(request, session)
        state = session.recorder.state
        if OUTCOMES[state.stop_reason].exit_status == BadInput.exit_status and not state.mission.model_has_replied:
            raise CannotStart(f"{explain(state)} {advise(state, vault, 'gca run')}")
        return status_of(vault, state)


def _report_already_done(request: RunRequest, state: State) -> Status:
    """Warn that nothing ran. The flags are still saved, so that they apply if the mission is reopened."""
    vault, flags = request.vault, with_absolute_paths(request.flags)
    validate_model_settings(read_settings(vault.settings, flags))
    save_flags(vault.settings, flags)
    request.warn("This mission is done, so nothing ran. Add to it with `gca amend TEXT`, or start another with --new.")
    return status_of(vault, state)


def _run_session(request: RunRequest, session: Session) -> None:
    """Supervise the mission until the run ends. With `--wait`, go on each time that the operator answers."""
    vault, recorder = request.vault, session.recorder
    session.start_run()
    with serving_operator(DashboardWriter(vault, recorder), session.inbox):
        while True:
            supervise(session, lambda state: state.run.end is not None)
            status = status_of(vault, recorder.state)
            notify(session, status)
            if not request.wait or not await_answer(session, status):
                break
            recorder.record(RunStarted(session.setup))
        if request.wait and request.stop.is_set() and status.exit_status == NeedsPerson.exit_status:
            # The operator stopped the wait, so the run is recorded as interrupted.
            recorder.record(StopRequested())
            recorder.record(decide(recorder.state))
        if recorder.state.done:
            unread = len(inbox.waiting(vault)) + len(recorder.state.mission.pending_notes)
            if unread:
                recorder.warn(f"{count(unread, 'note')} of yours went unread. To reopen the mission: gca amend")


def _write_vault_files(vault: Vault, workspace: Path, flags: Mapping[str, object]) -> None:
    vault.create_missing_files()
    vault.hide_from_git(workspace)
    save_flags(vault.settings, {**flags, "workspace": str(workspace)})
    record_location(vault, workspace)


@contextmanager
def _creating_vault(vault: Vault, workspace: Path) -> Iterator[Callable[[], None]]:
    """Make the vault's folder if there is none, and undo the changes if the body of the `with` statement raises.

    This yields a function that keeps the vault. After it has been called, only `CannotStart` undoes the changes.
    """
    missing_folders = [path for path in (vault.root, *vault.root.parents) if not path.exists()]
    git_exclude = git_path(workspace, "--git-path", "info/exclude") if missing_folders else None
    files_to_restore = (vault.settings, vault.store.last_location, git_exclude)
    old_contents = {path: path.read_bytes() for path in files_to_restore if path and path.is_file()}
    kept = threading.Event()
    try:
        try:
            vault.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"{vault.root} cannot be made: {error.strerror}. Name another --vault.") from error
        yield kept.set
    except BaseException as error:
        if isinstance(error, CannotStart) or not kept.is_set():
            if missing_folders:
                shutil.rmtree(vault.root, ignore_errors=True)
                for parent in missing_folders[1:]:
                    with suppress(OSError):
                        parent.rmdir()
            for path, content in old_contents.items():
                write_atomically(path, content)
        raise
