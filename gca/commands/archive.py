"""Archives a mission, so that a new one can start in the same vault."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gca.store.layout import Store
from gca.store.temp_folder import remove_temp_folder
from gca.util.files import unused_path, write_atomically
from gca.util.formatting import count
from gca.vault import inbox
from gca.vault.layout import Vault
from gca.vault.plan import Plan


@contextmanager
def archived(vault: Vault, warn: Callable[[str], None], undone_by: type[Exception]) -> Iterator[None]:
    """Archive the mission. If the body of the `with` statement raises `undone_by`, put the mission back."""
    store = vault.store
    number = store.mission_number()
    notes_folder = vault.history / f"Mission {number:03d}"
    records_folder = store.archive(number).root
    objective = vault.objective.read_bytes() if vault.objective.is_file() else b""
    mission_notes = [path for path in vault.mission_notes if path.is_file() and path.stat().st_size]
    tasks = Plan(vault.plan).tasks
    # A plan whose items have no ids stays where it is. No run has read it, so it was written for the next mission.
    if tasks and not any(task.id for task in tasks):
        mission_notes.remove(vault.plan)
    # Unread Inbox notes are archived, so that the new mission does not take one as an instruction.
    unread = [path for path in inbox.waiting(vault) if not inbox.is_rule(path)]

    targets: dict[Path, Path] = {}
    for kind in ("Generation", "Order"):
        for path in vault.history.glob(f"{kind} *.md"):
            targets[path] = unused_path(notes_folder / path.name)
    for path in mission_notes:
        targets[path] = unused_path(notes_folder / f"Last {path.name}")
    for path in unread:
        targets[path] = unused_path(notes_folder / f"Unread {path.name}")
    for path in store.mission_records:
        if path.exists():
            targets[path] = unused_path(records_folder / path.name)
    if not store.journal.is_dir():  # The mission never ran, so only its objective is archived.
        targets = {}

    objective_copy = unused_path(notes_folder / "Mission objective.md")
    if objective:
        write_atomically(objective_copy, objective)
    _move_files(targets, store)
    remove_temp_folder(store)
    open_items = [task for task in tasks if not task.done and vault.plan in mission_notes]
    if targets and (unread or open_items):
        unfinished = f"{count(len(unread), 'unread note')} and {count(len(open_items), 'open item')}"
        warn(f"{unfinished} went with the last mission, to {notes_folder}.")
    try:
        yield
    except undone_by:
        _move_files({target: source for source, target in targets.items()}, vault.store)
        if objective:
            objective_copy.replace(vault.objective)
        for folder in (notes_folder, records_folder):
            with suppress(OSError):
                folder.rmdir()
        raise


def _move_files(targets: dict[Path, Path], store: Store) -> None:
    """Move each path to its target, and delete the search index, which would be out of date."""
    store.search_index.unlink(missing_ok=True)
    for source, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_dir():  # This happens only in an undo. The folder belongs to the mission that failed to start.
            shutil.rmtree(target)
        source.replace(target)
