"""One supervisor for a vault, and one for a workspace. The kernel drops a dead process's locks."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gca.errors import BadInput

PATIENCE = 0.5  # `is_locked` holds the lock for an instant


@contextmanager
def locked(folder: Path, what: str) -> Iterator[None]:
    """The lock is on the folder itself, so it leaves no file there, and no file's removal frees it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + PATIENCE
        while not _try(descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise BadInput(f"The {what} {folder} is in use by another gca. Wait for it, or stop it first.")
            time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)


def is_locked(folder: Path) -> bool:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        return not _try(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def _try(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
