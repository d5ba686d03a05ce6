"""The mission's temporary folder, whose path the store keeps."""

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
        folder = Path(tempfile.mkdtemp(prefix="gca-tmp-")).resolve()
        write_atomically(store.temp_pointer, str(folder))
    return folder


def remove_temp_folder(store: Store) -> None:
    if folder := _existing_temp_folder(store):
        shutil.rmtree(folder, ignore_errors=True)


def _existing_temp_folder(store: Store) -> Path | None:
    """Return the temporary folder that the store names, if it still exists and looks like one that gca made."""
    try:
        folder = Path(store.temp_pointer.read_text())
        info = folder.lstat()
    except (OSError, ValueError):
        return None
    made_by_gca = folder.name.startswith("gca-tmp-") and stat.S_ISDIR(info.st_mode) and info.st_uid == os.getuid()
    return folder if made_by_gca else None
