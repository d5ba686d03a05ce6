"""Keeps a copy of a git directory, and puts back the files that have gone from it."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Objects up to this size in all are copied. Others are hard links where that is possible, which take no space.
MAX_COPIED_BYTES = 100_000_000
SMALLEST_COST = 20_000  # Copying even a tiny file takes about as long as copying this many bytes.
_OBJECT_FOLDERS = ("objects/", "lfs/objects/")
# A submodule has a copy of its own, and `Backups` keeps the refs.
_NOT_COPIED = ("modules/", "refs/", "logs/", "lfs/tmp/", "lfs/cache/", "packed-refs")
# git cannot work without these. Any other file that has gone may have been removed for a good reason.
_ESSENTIAL = ("HEAD", "config", "index", "shallow")


@dataclass(frozen=True)
class GitFolderCopy:
    original: Path
    copy: Path

    def update(self, *, keep_removed: bool) -> None:
        """Make the copy match the original. With `keep_removed`, no file is taken out of the copy."""
        original, copied = dict(_files(self.original)), dict(_files(self.copy))
        room = MAX_COPIED_BYTES
        for name, info in sorted(original.items(), key=lambda item: item[1].st_size):
            is_object, old = name.startswith(_OBJECT_FOLDERS), copied.get(name)
            room -= max(info.st_size, SMALLEST_COST)
            is_current = old and (is_object or (old.st_size, old.st_mtime_ns) == (info.st_size, info.st_mtime_ns))
            if not is_current:
                with contextlib.suppress(FileNotFoundError):  # Another git may be tidying the original.
                    _copy_file(self.original / name, self.copy / name, may_link=is_object and room < 0)
        if not keep_removed:
            for name in copied.keys() - original.keys():
                (self.copy / name).unlink()

    def differing_objects(self) -> list[str]:
        """List the copy's object files that the original lacks, or has in another size. git may have packed them."""
        sizes = {name: info.st_size for name, info in _files(self.original)}
        objects = ((name, info) for name, info in _files(self.copy) if name.startswith(_OBJECT_FOLDERS))
        return [name for name, info in objects if sizes.get(name) != info.st_size and "/info/" not in name]

    def put_back(self) -> None:
        """Put back the objects, and whatever git needs in order to work. No file but a damaged object is replaced."""
        was_destroyed = not (self.original / "HEAD").exists()
        missing = [name for name, _ in _files(self.copy) if not os.path.lexists(self.original / name)]
        needed = [name for name in missing if was_destroyed or name in _ESSENTIAL]
        # HEAD comes last, so that a repeat after a crash still finds the directory destroyed.
        for name in sorted({*self.differing_objects(), *needed}, key=lambda name: name == "HEAD"):
            target = self.original / name
            if target.parent.resolve() == target.parent:  # An agent may have left a link that leads elsewhere.
                _copy_file(self.copy / name, target, may_link=False)
        if self.original.resolve() == self.original:
            for name in ("refs", "objects"):
                (self.original / name).mkdir(exist_ok=True)


def _files(folder: Path, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder / prefix) as entries:
        for entry in entries:
            name = prefix + entry.name
            if f"{name}/".startswith(_NOT_COPIED) or entry.name.endswith(".lock") or entry.name.startswith("tmp_"):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files(folder, f"{name}/")
            elif entry.is_file(follow_symlinks=False):
                with contextlib.suppress(FileNotFoundError):
                    yield name, entry.stat()


def _copy_file(source: Path, target: Path, *, may_link: bool) -> None:
    """Copy a file so that, even after a crash, the target is either whole or absent."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if may_link:
        with contextlib.suppress(OSError):
            target.hardlink_to(source)
            return
    temporary = target.with_name("tmp_gca")
    temporary.unlink(missing_ok=True)
    shutil.copy2(source, temporary)
    temporary.replace(target)
