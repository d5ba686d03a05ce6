"""Changes the workspace's files for a restore. It replaces or removes a file only if the store holds its content."""

import contextlib
import errno
import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from gca.store.snapshots import Snapshots, read_file
from gca.store.stat_cache import Files
from gca.workspace.ignore_rules import folders_above

# Files are written in the store first and then moved into place, so that a kill never leaves half a file.
_STAGING_PREFIX = "restoring-"


def replace_files(
    snapshots: Snapshots, tree: str, written: list[str], removed: list[str], modes: dict[str, int], max_bytes: int
) -> list[str]:
    """Remove some files, and write others from `tree`. Return those that were left alone, since they are not saved.

    No file of more than `max_bytes` can be saved. It is safe to call this again after a kill.
    """
    root = snapshots.root
    for leftover in snapshots.folder.glob(f"{_STAGING_PREFIX}*"):
        shutil.rmtree(leftover, ignore_errors=True)
    in_the_way = {name: files_in_the_way(root, name) for name in written}
    # A file that is already gone, or that is now reached through a link, needs no removing.
    doomed = {name: info for name in removed if (info := files_in_the_way(root, name).get(name))}
    for files in in_the_way.values():
        doomed |= files
    unsaved = _not_in_store(snapshots, doomed, max_bytes)
    blocked = {name for name, files in in_the_way.items() if not unsaved.isdisjoint(files)}
    written = [name for name in written if name not in blocked]
    with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=snapshots.folder) as staging:
        snapshots.check_out(tree, written, into=Path(staging))
        for name in removed:
            if name in doomed and name not in unsaved:
                _remove(root, name)
        for name in written:
            _move_into_place(Path(staging, name), root, name, in_the_way[name], modes.get(name))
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
                digest = hashlib.sha1(b"blob %d\0" % len(data), usedforsecurity=False)
                digest.update(data)
                blobs[name] = digest.hexdigest()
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
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # The store is on another file system. The copy's name is fixed, so that a repeat takes over one that is left.
        copy = path.with_name(".gca-restoring.tmp")
        copy.unlink(missing_ok=True)
        shutil.copy(source, copy, follow_symlinks=False)
        copy.replace(path)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
