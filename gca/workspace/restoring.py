"""Changes the workspace's files for a restore. It replaces or removes a file only if the store holds its content."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from gca.store.snapshots import Snapshots, read_file
from gca.store.stat_cache import Files
from gca.workspace.ignore_rules import folders_above

# Files are written here first and then moved into place, so that a kill never leaves half a file in the workspace.
STAGING_FOLDER = ".gca-restoring/"


def replace_files(
    snapshots: Snapshots, tree: str, written: list[str], removed: list[str], modes: dict[str, int], max_bytes: int
) -> list[str]:
    """Remove some files, and write others from `tree`. Return those that were left alone, since they are not saved.

    No file of more than `max_bytes` can be saved. It is safe to call this again after a kill.
    """
    root = snapshots.root
    staging = root / STAGING_FOLDER
    _remove_staging(staging)
    in_the_way = {name: files_in_the_way(root, name) for name in written}
    # A file that is already gone, or that is now reached through a link, needs no removing.
    doomed = {name: info for name in removed if (info := files_in_the_way(root, name).get(name))}
    for files in in_the_way.values():
        doomed |= files
    unsaved = _not_in_store(snapshots, doomed, max_bytes)
    blocked = {name for name, files in in_the_way.items() if not unsaved.isdisjoint(files)}
    written = [name for name in written if name not in blocked]
    try:
        if written:
            staging.mkdir(mode=0o700)
            (staging / ".gitignore").write_text("*\n")
            snapshots.check_out(tree, written, into=staging / "files")
        for name in removed:
            if name in doomed and name not in unsaved:
                _remove(root, name)
        for name in written:
            _move_into_place(staging / "files" / name, root, name, in_the_way[name], modes.get(name))
    finally:
        _remove_staging(staging)
    for name, mode in modes.items():
        if name not in blocked and name in files_in_the_way(root, name) and not (root / name).is_symlink():
            (root / name).chmod(mode)
    return sorted(blocked | unsaved.intersection(removed))


def files_in_the_way(root: Path, name: str) -> Files:
    """List the files that writing `name` would replace: a file at that path or above it, or all those under it."""
    for step in (*(folder[:-1] for folder in folders_above(name)), name):
        path = root / step
        if not os.path.lexists(path):
            return {}
        if not _is_folder(path):
            return {step: path.lstat()}
    inner = (path for path in (root / name).rglob("*") if path.is_symlink() or not path.is_dir())
    return {str(path.relative_to(root)): path.lstat() for path in inner}


def _not_in_store(snapshots: Snapshots, files: Files, max_bytes: int) -> set[str]:
    blobs = {}
    for name, info in files.items():
        if info.st_size <= max_bytes and ".git" not in name.split("/"):
            with contextlib.suppress(OSError):
                _, data = read_file(snapshots.root / name)
                blobs[name] = hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()
    query = "".join(f"{blob}\n" for blob in blobs.values()).encode()
    answers = snapshots.git("cat-file", "--batch-check", stdin=query).splitlines()
    return set(files) - {name for name, answer in zip(blobs, answers, strict=True) if b" blob " in answer}


def _remove(root: Path, name: str) -> None:
    """Remove a file, and the folders that this leaves empty."""
    (root / name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        for folder in reversed(list(folders_above(name))):
            (root / folder).rmdir()


def _move_into_place(source: Path, root: Path, name: str, in_the_way: Collection[str], mode: int | None) -> None:
    path = root / name
    for other in in_the_way:
        if other != name and not _is_folder(root / other):
            (root / other).unlink(missing_ok=True)
    if _is_folder(path):
        for folder, _, _ in os.walk(path, topdown=False):
            Path(folder).rmdir()
    if mode is not None and not source.is_symlink():
        source.chmod(mode)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.replace(path)
    except OSError:  # The path may be on another file system.
        path.unlink(missing_ok=True)
        shutil.move(source, path)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _remove_staging(staging: Path) -> None:
    if _is_folder(staging):
        shutil.rmtree(staging, ignore_errors=True)
