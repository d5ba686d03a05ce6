"""Puts a mission away, so that the vault can take the next."""

import shutil

from gca.files import unused
from gca.runtime.place import find_store, remove_temp_folder
from gca.vault.layout import Vault


def archive_mission(vault: Vault) -> None:
    """The journal moves last, so a crash part-way leaves a mission that `--new` can finish archiving."""
    store = find_store(vault)
    number = len(list(store.glob("missions/*/journal"))) + 1
    notes, records = vault.history / f"Mission {number:03d}", store / "missions" / f"{number:03d}"
    if not vault.objective.is_file() and not (store / "journal").is_dir():
        return
    notes.mkdir(parents=True, exist_ok=True)
    if vault.objective.is_file():
        shutil.copy2(vault.objective, unused(notes / "Mission objective.md"))
    for path in vault.history.glob("Generation *.md"):
        path.rename(unused(notes / path.name))
    for path in vault.mission_notes:
        if path.is_file() and path.stat().st_size:
            path.rename(unused(notes / f"Last {path.name}"))
    remove_temp_folder(store)
    records.mkdir(parents=True, exist_ok=True)
    for name in (
        "Current_State.written",
        "Current_State.seen",
        "protected.json",
        "last-job",
        "saved",
        "outputs",
        "journal",
    ):
        if (store / name).exists():
            (store / name).rename(unused(records / name))
    (store / "index.sqlite").unlink(missing_ok=True)
