"""Puts a mission away, so that the vault can take the next."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gca.store.layout import Store
from gca.util.files import unused_path, write_atomically
from gca.util.formatting import count
from gca.vault import inbox
from gca.vault.layout import Vault
from gca.vault.plan import Plan
from gca.workspace.location import remove_temp_folder


@contextmanager
def archived(vault: Vault, warn: Callable[[str], None], undone_by: type[Exception]) -> Iterator[None]:
    """Archive the mission, and bring it back if the next one cannot even start."""
    store = vault.store
    number = store.mission_number()
    notes, records = vault.history / f"Mission {number:03d}", store.archive(number).root
    objective = vault.objective.read_bytes() if vault.objective.is_file() else b""
    live = [path for path in vault.mission_notes if path.is_file() and path.stat().st_size]
    tasks = Plan(vault.plan).tasks
    if tasks and not any(task.id for task in tasks):  # no run has read it, so it was written for the next mission
        live.remove(vault.plan)
    # An answer meant for the old mission must not reach the new one as an order.
    unread = [path for path in inbox.waiting(vault) if not inbox.is_rule(path)]
    moves = [
        *(
            (path, unused_path(notes / path.name))
            for kind in ("Generation", "Order")
            for path in vault.history.glob(f"{kind} *.md")
        ),
        *((path, unused_path(notes / f"Last {path.name}")) for path in live),
        *((path, unused_path(notes / f"Unread {path.name}")) for path in unread),
        *((path, unused_path(records / path.name)) for path in store.mission_records if path.exists()),
    ]
    if not store.journal.is_dir():  # it never ran, so only its objective is replaced
        moves = []
    copy = unused_path(notes / "Mission objective.md")
    if objective:
        write_atomically(copy, objective)
    _move(moves, store)
    remove_temp_folder(store)
    open_items = [task for task in tasks if not task.done and vault.plan in live]
    if moves and (unread or open_items):
        left = f"{count(len(unread), 'unread note')} and {count(len(open_items), 'open item')}"
        warn(f"{left} went with the last mission, to {notes}.")
    try:
        yield
    except undone_by:
        _move([(target, source) for source, target in moves], vault.store)
        if objective:
            copy.replace(vault.objective)
        for folder in (notes, records):
            with suppress(OSError):
                folder.rmdir()
        raise


def _move(moves: list[tuple[Path, Path]], store: Store) -> None:
    store.search_index.unlink(missing_ok=True)
    for source, target in moves:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_dir():  # only when undoing: it is the failed mission's
            shutil.rmtree(target)
        source.replace(target)
