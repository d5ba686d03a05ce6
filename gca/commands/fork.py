"""Makes a new workspace and vault, as an old pair stood at one generation's birth."""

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
    history, folder = History(vault), folder.resolve()
    past, source = history.generation(generation), history.checkpoints.workspace
    if not past.loaded:
        raise BadInput(f"Generation {generation} has not been born yet. Run it first, or choose an earlier one.")
    if not (past.loaded.checkpoint and past.loaded.notes_snapshot):
        raise BadInput(f"There is no checkpoint of generation {generation}'s birth. `gca log` says why.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not an empty folder. Name a new one.")
    if any(folder.is_relative_to(path) for path in (vault.root, source)):
        raise BadInput(f"{folder} is inside the original's workspace or vault. Name a folder outside them.")
    existed, new = folder.exists(), Vault(folder / DEFAULT_NAME)
    try:
        state = _copy_store(history, new, generation)
        Checkpoints(new.store, folder, new.root).restore(past.loaded.checkpoint)
        NoteSnapshots(new.store, new.root).check_out(past.loaded.notes_snapshot)
        _write_notes(vault, new, state)
        _write_settings(vault, new, source)
    except BaseException:
        for made in folder.iterdir() if existed else [folder]:
            shutil.rmtree(made, ignore_errors=True) if made.is_dir() else made.unlink(missing_ok=True)
        raise
    return new


def _copy_store(history: History, new: Vault, generation: int) -> State:
    """Copy the journal up to the moment before the vault was read for that birth, so that the fork reads it afresh."""
    old_store, store = history.store, new.store
    shutil.copytree(old_store.blobs, store.blobs)
    shutil.copytree(old_store.checkpoints, store.checkpoints, ignore=shutil.ignore_patterns("*index*"))
    for old_folder, folder in ((old_store.journal, store.journal), (old_store.outputs, store.outputs)):
        folder.mkdir()
        for path in old_folder.glob("[0-9]*"):  # The name of each file starts with the number of its generation.
            if int(path.stem.partition("-")[0]) < generation:
                shutil.copy2(path, folder)
    entries, source = history.journal.read(generation), history.journal.path(generation)
    last = max(index for index, entry in enumerate(entries) if isinstance(entry.record, r.LoadVault))
    write_atomically(store.journal / source.name, b"".join(source.read_bytes().splitlines(keepends=True)[:last]))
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


def _write_settings(old: Vault, new: Vault, source: Path) -> None:
    """Paths were relative to the old vault. Rules on the old workspace become rules on the new."""
    workspace, settings = new.root.parent, read_settings(new.settings)
    changes: dict[str, object] = {}
    for name, setting in SETTINGS.items():
        prefix, value = path_prefix(name), getattr(settings, name)
        if value and prefix is not None and value.startswith(prefix):
            changes[name] = f"{prefix}{old.resolve(value.removeprefix(prefix))}"
        elif value and setting.path == "workspace_rule":
            was = [old.resolve(path) for path in value]
            now = [workspace / path.relative_to(source) if path.is_relative_to(source) else path for path in was]
            # What was hidden in the original workspace stays hidden there too.
            changes[name] = tuple(dict.fromkeys(map(str, now + was if name == "hidden" else now)))
    save_flags(new.settings, changes | {"workspace": str(workspace), "store": None, "commit": None})
    new.hide_from_git(workspace)
    record_location(new, workspace)
