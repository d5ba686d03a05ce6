"""Makes a new workspace and vault, as an old pair stood at one generation's birth."""

import shutil
from contextlib import closing
from pathlib import Path

from gca.core.schema import records as r
from gca.core.state.generation import State
from gca.errors import BadInput
from gca.reports.history import History
from gca.runtime.recorder import Recorder
from gca.store.snapshots import NoteSnapshots
from gca.util.files import write_atomically
from gca.vault.handoffs import current_state
from gca.vault.inbox import CurrentState
from gca.vault.layout import DEFAULT_NAME, Vault
from gca.vault.objective import new_objective
from gca.vault.orders import closed_orders
from gca.vault.settings import read_settings, remember
from gca.workspace.checkpoints import Checkpoints
from gca.workspace.location import note_place, resolve


def fork(vault: Vault, folder: Path, generation: int) -> Vault:
    history, folder = History(vault), folder.resolve()
    past, source = history.generation(generation), history.checkpoints.workspace
    if not past.gathered:
        raise BadInput(f"Generation {generation} has not been born yet. Run it first, or choose an earlier one.")
    if not (past.gathered.checkpoint and past.gathered.notes):
        raise BadInput(f"There is no checkpoint of generation {generation}'s birth. `gca log` says why.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not an empty folder. Name a new one.")
    if any(folder.is_relative_to(path) for path in (vault.root, source)):
        raise BadInput(f"{folder} is inside the original's workspace or vault. Name a folder outside them.")
    existed, new = folder.exists(), Vault(folder / DEFAULT_NAME)
    try:
        state = _copy_store(history, new.root / ".gca", generation)
        Checkpoints(new.root / ".gca", folder, new.root).restore(past.gathered.checkpoint)
        NoteSnapshots(new.root / ".gca", new.root).check_out(past.gathered.notes)
        _write_notes(vault, new, state)
        _write_settings(vault, new, source)
    except BaseException:
        for made in folder.iterdir() if existed else [folder]:
            shutil.rmtree(made, ignore_errors=True) if made.is_dir() else made.unlink(missing_ok=True)
        raise
    return new


def _copy_store(history: History, store: Path, generation: int) -> State:
    """The journal goes up to the moment before that birth was read, so the fork reads it afresh."""
    (store / "journal").mkdir(parents=True)
    shutil.copytree(history.store / "blobs", store / "blobs")
    shutil.copytree(history.store / "checkpoints", store / "checkpoints", ignore=shutil.ignore_patterns("*index*"))
    for folder in ("journal", "outputs"):
        (store / folder).mkdir(exist_ok=True)
        for path in (history.store / folder).glob("[0-9]*"):
            if int(path.stem.partition("-")[0]) < generation:
                shutil.copy2(path, store / folder)
    entries, source = history.journal.read(generation), history.journal.path(generation)
    last = max(index for index, entry in enumerate(entries) if isinstance(entry.record, r.LoadVault))
    write_atomically(store / "journal" / source.name, b"".join(source.read_bytes().splitlines(keepends=True)[:last]))
    copy = History(Vault(store.parent))
    with closing(copy.journal):
        Recorder(copy.journal, copy.state, lambda event: None).record(
            r.StopRequested()
        )  # or it would look like a crash
    return copy.state


def _write_notes(old: Vault, new: Vault, state: State) -> None:
    write_atomically(new.objective, new_objective(state.mission.objective))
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
        CurrentState(new, new.root / ".gca").write(current_state(state.mission.handoff))


def _write_settings(old: Vault, new: Vault, source: Path) -> None:
    """Paths were relative to the old vault. Rules on the old workspace become rules on the new."""
    workspace, settings = new.root.parent, read_settings(new.settings)
    paths: dict[str, object] = {"workspace": str(workspace), "store": None, "commit": None}
    for name in ("prompts", "mcp", "model", "shadow_model", "delegate_model"):
        prefix, value = "script:" * name.endswith("model"), getattr(settings, name)
        if value and value.startswith(prefix):
            paths[name] = f"{prefix}{resolve(old, value.removeprefix(prefix))}"
    for name in ("writable", "hidden"):
        if was := [resolve(old, path) for path in getattr(settings, name)]:
            now = [workspace / path.relative_to(source) if path.is_relative_to(source) else path for path in was]
            paths[name] = tuple(dict.fromkeys(map(str, now + was * (name == "hidden"))))
    remember(new.settings, paths)
    new.hide_from_git(workspace)
    note_place(new, new.root / ".gca", workspace)
