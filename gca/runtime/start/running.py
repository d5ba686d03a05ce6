"""From a command to a running mission. A launch that turns out to be wrong leaves nothing behind."""

import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gca.core.decide import decide
from gca.core.records import Interrupted, Resumed
from gca.core.state import State
from gca.errors import BadInput, NeedsPerson
from gca.files import git_path, write_atomically
from gca.models.connect import check_spelling
from gca.runtime.launch import Launch
from gca.runtime.outcomes import OUTCOMES, advise, explain
from gca.runtime.place import PLACE, find_store, find_workspace, note_place
from gca.runtime.start.archive import archived
from gca.runtime.start.attending import await_answer, notify
from gca.runtime.start.clearance import absolute, clear
from gca.runtime.start.objectives import choose_objective, require_objective, save_objective
from gca.runtime.start.session import Session, open_session, recover
from gca.runtime.status import Status, status_of
from gca.runtime.supervisor import supervise
from gca.runtime.watcher import Publisher, watching
from gca.store.journal import Journal
from gca.store.lock import locked
from gca.vault import inbox
from gca.vault.layout import Vault
from gca.vault.settings import read_settings, remember
from gca.words import count


class Unusable(BadInput):
    """The first request showed that the launch was wrong."""


def init_vault(launch: Launch) -> None:
    vault, flags = launch.vault, absolute(launch.flags)
    vault.check_site()
    if vault.objective.exists():
        raise BadInput(f"There is already a vault at {vault.root}. Start it with `gca run`, or name another --vault.")
    settings = read_settings(vault.settings, flags)
    check_spelling(settings)
    if str(flags.get("sandbox")).lower() == "off":
        raise BadInput("--sandbox off is never remembered. Give it to `gca run` instead.")
    workspace = find_workspace(vault, settings, named=True)
    with _made(vault, workspace):
        if launch.objective.text or launch.objective.verify or launch.objective.protect:
            save_objective(vault, choose_objective(vault, launch.objective, None))
        _furnish(vault, workspace, flags)


def run_mission(launch: Launch) -> Status:
    vault = launch.vault
    vault.check_site()
    with ExitStack() as held:
        if existed := vault.root.is_dir():
            held.enter_context(locked(vault.root, "vault"))
        state = None if launch.new else Journal(find_store(vault)).load()
        if state:
            recover(launch, state)
        text = choose_objective(vault, launch.objective, state, new=launch.new)
        if state and state.done:
            return _already_done(launch, state)
        cleared = clear(launch, require_objective(text, vault), state, held)

        keep = held.enter_context(_made(vault, cleared.workspace))
        if not existed:
            held.enter_context(locked(vault.root, "vault"))
        elif launch.new:
            held.enter_context(archived(vault, launch.warn, undone_by=Unusable))
        save_objective(vault, text)
        _furnish(vault, cleared.workspace, cleared.flags)
        with open_session(launch, cleared, state, held) as session:
            keep()
            _run(launch, session)
        state = session.recorder.state
        if OUTCOMES[state.reason].exit_status == BadInput.exit_status and not state.mission.answered:
            raise Unusable(f"{explain(state)} {advise(state, vault, 'gca run')}")
        return status_of(vault, state)


def _already_done(launch: Launch, state: State) -> Status:
    """The flags are kept for a follow-up."""
    vault, flags = launch.vault, absolute(launch.flags)
    check_spelling(read_settings(vault.settings, flags))
    remember(vault.settings, flags)
    launch.warn("This mission is done, so nothing ran. Add to it with `gca amend TEXT`, or start another with --new.")
    return status_of(vault, state)


def _run(launch: Launch, session: Session) -> None:
    vault, recorder = launch.vault, session.recorder
    session.resume()
    with watching(Publisher(vault, find_store(vault), recorder), session.desk):
        while True:
            supervise(recorder, session.world, lambda state: state.end is not None)
            notify(session, status := status_of(vault, recorder.state))
            if not launch.wait or not await_answer(session, status, launch.stop):
                break
            recorder.record(Resumed(session.setup))
        if launch.wait and launch.stop.is_set() and status.exit_status == NeedsPerson.exit_status:
            recorder.record(Interrupted())
            recorder.record(decide(recorder.state))
        if recorder.state.done and (unread := len(inbox.waiting(vault)) + len(recorder.state.mission.inbox)):
            recorder.warn(f"{count(unread, 'note')} of yours went unread. To reopen the mission: gca amend")


def _furnish(vault: Vault, workspace: Path, flags: Mapping[str, object]) -> None:
    vault.furnish()
    vault.hide_from_git(workspace)
    remember(vault.settings, {**flags, "workspace": str(workspace)})
    note_place(vault, find_store(vault), workspace)


@contextmanager
def _made(vault: Vault, workspace: Path) -> Iterator[Callable[[], None]]:
    """Make the vault's folder. If the launch turns out to be wrong, leave things as they were.

    Once the function this yields has been called, only `Unusable` undoes anything.
    """
    new = next((path for path in (*reversed(vault.root.parents), vault.root) if not path.exists()), None)
    exclude = git_path(workspace, "--git-path", "info/exclude") if new else None
    touched = (vault.settings, find_store(vault) / PLACE, exclude)
    before = {path: path.read_bytes() for path in touched if path and path.is_file()}
    kept = threading.Event()
    try:
        try:
            vault.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"{vault.root} cannot be made: {error.strerror}. Name another --vault.") from error
        yield kept.set
    except BaseException as error:
        if isinstance(error, Unusable) or not kept.is_set():
            if new:
                shutil.rmtree(vault.root, ignore_errors=True)
                for folder in vault.root.parents[: len(vault.root.parts) - len(new.parts)]:
                    with suppress(OSError):
                        folder.rmdir()
            for path, content in before.items():
                write_atomically(path, content)
        raise
