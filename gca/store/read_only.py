"""Lets a command that only reads take a checkpoint of the workspace, when the store cannot be written."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

from gca.store.layout import Store
from gca.util.files import copy_folder, write_atomically


def with_writable_checkpoints(store: Store) -> Store:
    """Return `store` if it is writable. Otherwise return a temporary store that reads its checkpoints from `store`."""
    if os.access(store.root, os.W_OK) or not store.checkpoints.is_dir():
        return store
    temporary = Store(Path(tempfile.mkdtemp(prefix="gca-read-")))
    atexit.register(shutil.rmtree, temporary.root, ignore_errors=True)
    objects = store.checkpoints / "objects"
    copy_folder(store.checkpoints, temporary.checkpoints, leave_out=lambda path: path == objects)
    write_atomically(temporary.checkpoints / "objects" / "info" / "alternates", os.fsencode(objects), sync=False)
    return temporary
