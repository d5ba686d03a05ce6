"""Locks a vault or a workspace, so that only one gca uses it. The kernel releases the lock if the process dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gca.errors import BadInput

# `locked` keeps trying for this long, because `is_locked` in another process holds the lock for an instant.
RETRY_SECONDS = 0.5


@contextmanager
def locked(folder: Path, what: str) -> Iterator[None]:
    """Hold the lock on `folder`, or raise if another gca has it. `what` names the folder in the error.

    The lock is on the folder itself, so there is no lock file that could be left behind or deleted.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + RETRY_SECONDS
        while not _try_lock(descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise BadInput(f"The {what} {folder} is in use by another gca. Wait for it, or stop it first.")
            time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def waiting_for_git(folder: Path) -> Iterator[None]:
    """Wait for any git that a killed gca started in this block, because it may still be writing files.

    The lock on `folder` is inherited by git, so the kernel releases it only when both have ended.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        os.set_inheritable(descriptor, True)
        yield
    finally:
        os.close(descriptor)


def is_locked(folder: Path) -> bool:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        return not _try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
