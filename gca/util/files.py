"""Writes, copies and removes files safely, and finds free names for them."""

import errno
import os
import shutil
from collections.abc import Callable, Container, Mapping
from contextlib import ExitStack
from pathlib import Path

# Changes to these count neither as work nor as tampering, because tools create them as a side effect.
CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store"}

# A file's times are trusted only once they are this old. A second write in the same clock tick would not change them.
CLOCK_TICK_NS = 50_000_000

TEMPORARY_NAMES = ".gca-*.tmp"


def write_atomically(path: Path, data: bytes | str, mode: int | None = None, *, sync: bool = True) -> None:
    """Write a file so that a reader, even after a crash, finds either all of the old content or all of the new.

    An existing file keeps its mode, unless `mode` is given.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = _temporary_beside(path)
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


def overwrite_files(contents: Mapping[Path, bytes]) -> None:
    """Give each file its new content, and keep its links, owner and mode. If one write fails, the others are undone.

    The paths must be resolved. A file is replaced atomically, unless only a write in place can keep what it has.
    """
    with ExitStack() as cleanup, ExitStack() as undo:
        replacements = {}
        for path, data in contents.items():  # A full disk shows here, before any file is changed.
            cleanup.callback((temporary := _temporary_beside(path)).unlink, missing_ok=True)
            if _write_replacement(path, temporary, data):
                replacements[path] = temporary
        for path, data in contents.items():
            if not path.exists():
                undo.callback(path.unlink, missing_ok=True)
            elif len(contents) > 1 or path not in replacements:
                undo.callback(_write_in_place, path, path.read_bytes())
            if path in replacements:
                replacements[path].replace(path)
            else:
                _write_in_place(path, data)
        undo.pop_all()


def _temporary_beside(path: Path) -> Path:
    return path.with_name(TEMPORARY_NAMES.replace("*", os.urandom(6).hex()))


def _write_replacement(path: Path, temporary: Path, data: bytes) -> bool:
    """Write a file that can take the place of `path`. Return False if it would lose a hard link or the owner."""
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.stat() if path.exists() else None
    if old and old.st_nlink > 1:
        return False
    try:
        with temporary.open("xb") as file:
            if old:
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
                shutil.copystat(path, temporary)  # This copies extended attributes too, which hold access lists.
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old:
            temporary.chmod(old.st_mode & 0o7777)  # A write clears the set-user-ID bit.
            os.utime(temporary)
    except OSError as error:
        if old and error.errno in (errno.EPERM, errno.EACCES, errno.EINVAL):  # EINVAL means an unmapped owner.
            return False
        raise
    return True


def _write_in_place(path: Path, data: bytes) -> None:
    with path.open("r+b") as file:  # The file is not emptied first, so its old content still fits on a full disk.
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())


def describe_file_error(error: OSError) -> str:
    """Name the file and the cause. When a rename fails, the file that matters to a person is its target."""
    return f"{error.filename2 or error.filename} cannot be used: {error.strerror}. Check the path and its permissions."


def is_temporary(path: Path) -> bool:
    """Tell whether `write_atomically` made this file. One is left behind if the process is killed."""
    return path.match(TEMPORARY_NAMES)


def copy_file(source: Path, target: Path) -> None:
    """Copy a file with its times. Its owner can write the copy, even if the source is read-only."""
    target.unlink(missing_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)
    if not target.is_symlink():
        target.chmod(target.stat().st_mode | 0o200)


def copy_folder(source: Path, target: Path, leave_out: Callable[[Path], bool] = is_temporary) -> None:
    """Copy what is in `source` into `target`, over any files that are there."""
    target.mkdir(mode=source.stat().st_mode & 0o777 | 0o700, parents=True, exist_ok=True)
    for path in source.iterdir():
        if leave_out(path):
            continue
        if path.is_dir() and not path.is_symlink():
            copy_folder(path, target / path.name, leave_out)
        else:
            copy_file(path, target / path.name)


def empty_folder(folder: Path, keep: Container[Path] = ()) -> None:
    for path in [path for path in folder.iterdir() if path not in keep]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def unused_path(path: Path) -> Path:
    """Return `path` if nothing is there, or else the first free name like it with a number added."""
    candidate, number = path, 1
    while os.path.lexists(candidate):
        number += 1
        candidate = path.with_name(f"{path.stem} {number}{path.suffix}")
    return candidate


def highest_number(folder: Path, prefix: str) -> int:
    """Return the highest number that follows `prefix` in a name in `folder`, or 0. A count would repeat a number."""
    numbers = (path.stem.removeprefix(prefix) for path in folder.glob(f"{prefix}*"))
    return max((int(number) for number in numbers if number.isdecimal()), default=0)
