"""The mission's temporary folder, whose path the store keeps."""

import contextlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

from gca.store.layout import Store
from gca.util.files import write_atomically


def temp_folder(store: Store) -> Path:
    """Return the mission's temporary folder, and create it if there is none.

    It is outside the vault, so that it is in no repository and no synced folder.
    """
    if not (folder := _existing_temp_folder(store)):
        folder = _new_temp_folder(store)
    return folder


def renew_temp_folder(store: Store, folder: Path) -> Path:
    """Return a temporary folder that can be used, which is `folder` unless something else has taken its name.

    A cleaner can remove the folder during a run. Anyone can then put a link or a folder of their own there.
    """
    if not _is_made_by_gca(folder):
        with contextlib.suppress(OSError):
            folder.mkdir(0o700, parents=True)
        if not _is_made_by_gca(folder):
            return _new_temp_folder(store)
    if folder.stat().st_mode & 0o700 != 0o700:
        folder.chmod(0o700)
    return folder


def remove_temp_folder(store: Store) -> None:
    if folder := _existing_temp_folder(store):
        shutil.rmtree(folder, ignore_errors=True)


def _new_temp_folder(store: Store) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="gca-tmp-")).resolve()
    write_atomically(store.temp_pointer, str(folder))
    return folder


def _existing_temp_folder(store: Store) -> Path | None:
    """Return the temporary folder that the store names, if it still exists and looks like one that gca made."""
    try:
        folder = Path(store.temp_pointer.read_text())
    except (OSError, ValueError):
        return None
    return folder if _is_made_by_gca(folder) else None


def _is_made_by_gca(folder: Path) -> bool:
    try:
        info = folder.lstat()
    except (OSError, ValueError):
        return False
    return folder.name.startswith("gca-tmp-") and stat.S_ISDIR(info.st_mode) and info.st_uid == os.getuid()
