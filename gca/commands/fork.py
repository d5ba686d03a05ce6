"""Copies a workspace and its vault, as they were at one generation's birth, into a new folder."""

import shutil
from contextlib import closing
from pathlib import Path

from gca.core.schema import records as r
from gca.core.schema.settings import SETTINGS
from gca.core.state.generation import State
from gca.errors import BadInput
from gca.reports.history import History
from gca.runtime.recorder import Recorder
from gca.store.snapshots import NoteSnapshots
from gca.util.files import write_atomically
from gca.vault.handoffs import current_state
from gca.vault.inbox import CurrentState
from gca.vault.layout import DEFAULT_NAME, Vault
from gca.vault.objective import format_objective
from gca.vault.orders import closed_orders
from gca.vault.settings import path_prefix, read_settings, save_flags
from gca.workspace.checkpoints import Checkpoints
from gca.workspace.location import record_location


def fork(vault: Vault, folder: Path, generation: int) -> Vault:
    """Make the copy in `folder`, and return its vault. If that fails, remove whatever was written."""
    history = History(vault)
    folder = folder.resolve()
    past = history.generation(generation)
    old_workspace = history.checkpoints.workspace
    if not past.loaded:
        raise BadInput(f"Generation {generation} has not been born yet. Run it first, or choose an earlier one.")
    if not (past.loaded.checkpoint and past.loaded.notes_snapshot):
        raise BadInput(f"There is no checkpoint of generation {generation}'s birth. `gca log` says why.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not an empty folder. Name a new one.")
    if any(folder.is_relative_to(path) for path in (vault.root, old_workspace)):
        raise BadInput(f"{folder} is inside the original's workspace or vault. Name a folder outside them.")
    existed = folder.exists()
    new = Vault(folder / DEFAULT_NAME)
    try:
        state = _copy_store(history, new, generation)
        Checkpoints(new.store, folder, new.root).restore(past.loaded.checkpoint)
        NoteSnapshots(new.store, new.root).check_out(past.loaded.notes_snapshot)
        _write_notes(vault, new, state)
        _write_settings(vault, new, old_workspace)
    except BaseException:
        created = folder.iterdir() if existed else [folder]
        for path in created:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
        raise
    return new


def _copy_store(history: History, new: Vault, generation: int) -> State:
    """Copy the store, and return the state that the copied journal ends in.

    The journal is cut just before the vault was loaded for the generation's birth, so that the fork loads its own vault
    when it runs.
    """
    old_store, store = history.store, new.store
    shutil.copytree(old_store.blobs, store.blobs)
    if old_store.frozen_files.exists():
        shutil.copy2(old_store.frozen_files, store.frozen_files)
    history.checkpoints.copy_to(store)
    for old_folder, folder in ((old_store.journal, store.journal), (old_store.outputs, store.outputs)):
        folder.mkdir()
        for path in old_folder.glob("[0-9]*"):  # The name of each file starts with the number of its generation.
            if int(path.stem.partition("-")[0]) < generation:
                shutil.copy2(path, folder)
    entries = history.journal.read(generation)
    journal_file = history.journal.path(generation)
    last_load = max(index for index, entry in enumerate(entries) if isinstance(entry.record, r.LoadVault))
    lines = journal_file.read_bytes().splitlines(keepends=True)
    write_atomically(store.journal / journal_file.name, b"".join(lines[:last_load]))
    copy = History(new)
    with closing(copy.journal):
        recorder = Recorder(copy.journal)
        recorder.continue_from(copy.state)
        recorder.record(r.StopRequested())  # Without this, the fork would look like a run that crashed.
    return copy.state


def _write_notes(old: Vault, new: Vault, state: State) -> None:
    write_atomically(new.objective, format_objective(state.mission.objective))
    if old.settings.is_file():
        shutil.copy2(old.settings, new.settings)
    new.create_missing_files()
    for number in range(1, state.mission.generation):
        if old.generation(number).is_file():
            shutil.copy2(old.generation(number), new.generation(number))
    for order in closed_orders(old):
        if order.generation < state.mission.generation:
            shutil.copy2(order.path, new.history)
    if state.mission.handoff:
        CurrentState(new).write(current_state(state.mission.handoff))


def _write_settings(old: Vault, new: Vault, old_workspace: Path) -> None:
    """Rewrite the paths in the copied settings, so that they are right for the new vault.

    A path that was relative to the old vault becomes absolute. An access rule for a path in the old workspace becomes a
    rule for the same path in the new one.
    """
    workspace, settings = new.root.parent, read_settings(new.settings)
    changes: dict[str, object] = {}
    for name, setting in SETTINGS.items():
        prefix, value = path_prefix(name), getattr(settings, name)
        if value and prefix is not None and value.startswith(prefix):
            changes[name] = f"{prefix}{old.resolve(value.removeprefix(prefix))}"
        elif value and setting.path == "workspace_rule":
            old_paths = [old.resolve(path) for path in value]
            new_paths = [
                workspace / path.relative_to(old_workspace) if path.is_relative_to(old_workspace) else path
                for path in old_paths
            ]
            if name == "hidden":  # What was hidden in the old workspace stays hidden there too.
                new_paths += old_paths
            changes[name] = tuple(dict.fromkeys(str(path) for path in new_paths))
    save_flags(new.settings, changes | {"workspace": str(workspace), "store": None, "commit": None})
    new.hide_from_git(workspace)
    record_location(new, workspace)
