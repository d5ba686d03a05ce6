"""Writes files safely, and finds free names for them."""

import os
from pathlib import Path

# Running the tests makes these, so they are neither work nor tampering.
CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store"}


def write_atomically(path: Path, data: bytes | str, mode: int | None = None, *, sync: bool = True) -> None:
    """A reader sees the old file or the new, and a crash leaves one of them. An existing file keeps its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".gca-{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if mode is not None or path.exists():
            temporary.chmod(path.stat().st_mode & 0o7777 if mode is None else mode)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def unused_path(path: Path) -> Path:
    """`path`, or the first numbered name like it that is free."""
    candidate, number = path, 1
    while os.path.lexists(candidate):
        number += 1
        candidate = path.with_name(f"{path.stem} {number}{path.suffix}")
    return candidate
