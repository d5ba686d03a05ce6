"""Brings back the commits, refs and stash entries that runs have lost."""

from collections.abc import Callable

from gca.commands.paused_mission import open_paused_mission
from gca.store.lock import locked
from gca.vault.layout import Vault
from gca.workspace.backups import Backups


def restore_repository(vault: Vault, warn: Callable[[str], None]) -> list[str]:
    """Return a line about each thing that came back. No file of the workspace is changed."""
    with open_paused_mission(vault) as (history, _), locked(history.checkpoints.workspace, "workspace"):
        return Backups(history.store, history.checkpoints, warn).bring_back()
