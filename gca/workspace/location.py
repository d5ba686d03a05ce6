"""Finds a vault's workspace, even after the two have been moved, and makes the mission's temporary folder."""

import glob
import os
import shutil
import stat
import tempfile
from pathlib import Path

import msgspec

from gca.core.schema.settings import Settings
from gca.errors import BadInput
from gca.store.layout import Store
from gca.util.files import write_atomically
from gca.vault.layout import Vault
from gca.vault.settings import save_flags


class Location(msgspec.Struct):
    """Where the last run was."""

    vault: str
    workspace: str
    landmarks: list[str]


def hidden_paths(vault: Vault, settings: Settings) -> list[Path]:
    patterns = (os.path.expanduser(pattern) for pattern in settings.hidden)  # noqa: PTH111
    found = (glob.glob(p, root_dir=vault.root, recursive=True, include_hidden=True) or [p] for p in patterns)  # noqa: PTH207
    return [vault.resolve(path) for paths in found for path in paths]


def find_workspace(vault: Vault, settings: Settings, *, named: bool = False) -> Path:
    """`named` means by a flag of this very command."""
    if settings.workspace is None:
        workspace = Path.cwd()
        if workspace in (Path.home().resolve(), Path("/")) or (workspace / ".obsidian").is_dir():
            kind = "an Obsidian vault" if (workspace / ".obsidian").is_dir() else "your home or root folder"
            raise BadInput(f"{workspace} is {kind}, which an agent could rewrite. Name a folder with --workspace.")
    else:
        workspace = vault.resolve(settings.workspace)
        workspace = workspace if named else _moved_with(vault, workspace) or workspace
    if workspace.is_relative_to(vault.root):
        raise BadInput(f"The workspace {workspace} is in the vault. Name the folder to work in with --workspace.")
    if not workspace.is_dir():
        raise BadInput(f"The workspace {workspace} is not a folder. Create it, or name another with --workspace.")
    return workspace


def record_location(vault: Vault, workspace: Path) -> None:
    if (last := _last_location(vault)) and last.workspace != str(workspace):
        save_flags(vault.settings, {"workspace": str(workspace)})  # once this is noted, nothing else shows the move
    names = sorted(entry.name for entry in workspace.iterdir() if not vault.root.is_relative_to(entry))
    landmarks = [name for name in names if name.isprintable() and name != ".git"][:50]
    write_atomically(
        vault.store.last_location, msgspec.json.encode(Location(str(vault.root), str(workspace), landmarks))
    )


def last_workspace(vault: Vault) -> str | None:
    last = _last_location(vault)
    return str(_moved_with(vault, Path(last.workspace)) or last.workspace) if last else None


def require_same_workspace(vault: Vault, workspace: Path) -> None:
    """A mission's checkpoints are of one folder, and restoring them into another would destroy it."""
    last = _last_location(vault)
    if last and last.workspace != str(workspace) and last.landmarks and not _resembles(workspace, last):
        raise BadInput(
            f"This mission works in {last.workspace}, and {workspace} does not look like that folder. "
            "Name it with --workspace, or start another mission with --new."
        )


def _moved_with(vault: Vault, workspace: Path) -> Path | None:
    """The workspace's new path, if it was moved or copied together with the vault."""
    last = _last_location(vault)
    if not last or last.vault == str(vault.root) or last.workspace != str(workspace):
        return None
    candidate = (vault.root / os.path.relpath(last.workspace, last.vault)).resolve()
    return candidate if _resembles(candidate, last) or not (last.landmarks or workspace.exists()) else None


def _last_location(vault: Vault) -> Location | None:
    try:
        return msgspec.json.decode(vault.store.last_location.read_bytes(), type=Location)
    except (OSError, ValueError):
        return None


def _resembles(folder: Path, last: Location) -> bool:
    return 2 * sum(os.path.lexists(folder / name) for name in last.landmarks) > len(last.landmarks)


def temp_folder(store: Store) -> Path:
    """The mission's own. It is outside the vault, so that it is in no repository and no synced folder."""
    if not (folder := _known_temp(store)):
        folder = Path(tempfile.mkdtemp(prefix="gca-tmp-")).resolve()
        write_atomically(store.temp_pointer, str(folder))
    return folder


def remove_temp_folder(store: Store) -> None:
    if folder := _known_temp(store):
        shutil.rmtree(folder, ignore_errors=True)


def _known_temp(store: Store) -> Path | None:
    try:
        folder = Path(store.temp_pointer.read_text())
        info = folder.lstat()
    except (OSError, ValueError):
        return None
    ours = folder.name.startswith("gca-tmp-") and stat.S_ISDIR(info.st_mode) and info.st_uid == os.getuid()
    return folder if ours else None
