"""Writes files safely, and finds free names for them."""

import os
from pathlib import Path

# Changes to these count neither as work nor as tampering, because tools create them as a side effect.
CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store"}

# A file's times are trusted only once they are this old. A second write in the same clock tick would not change them.
CLOCK_TICK_NS = 50_000_000


def write_atomically(path: Path, data: bytes | str, mode: int | None = None, *, sync: bool = True) -> None:
    """Write a file so that a reader, even after a crash, finds either all of the old content or all of the new.

    An existing file keeps its mode, unless `mode` is given.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".gca-{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if mode is not None:
            temporary.chmod(mode)
        elif path.exists():
            temporary.chmod(path.stat().st_mode & 0o7777)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def unused_path(path: Path) -> Path:
    """Return `path` if nothing is there, or else the first free name like it with a number added."""
    candidate, number = path, 1
    while os.path.lexists(candidate):
        number += 1
        candidate = path.with_name(f"{path.stem} {number}{path.suffix}")
    return candidate
