"""Takes, compares and restores checkpoints of the workspace.

A checkpoint follows the workspace's ignore rules. The user's own repository is read, and is never written.
"""

import contextlib
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from gca.core.schema.results import Change
from gca.store.layout import DEFAULT_FOLDER, Store
from gca.store.snapshots import Files, Snapshots, is_storable
from gca.util.files import CACHES, write_atomically
from gca.util.git import GitFailed, git, git_path

MAX_FILES = 100_000
MAX_BYTES = 1_000_000_000
MAX_FILE_BYTES = 50_000_000
MAX_LEFT_OUT = 1_000  # If more files than this are left out, their folders are listed in their place.
_USUAL_MODES = (0o644, 0o755, 0o664, 0o775)
_STATUS: dict[str, Any] = {"A": "added", "D": "removed"}
# These are listed as left out, but they are not entered, and a change in them does not count as work.
_UNSCANNED_NAMES = {name.encode() for name in (*CACHES, ".git", DEFAULT_FOLDER, "node_modules", ".venv")}


class Checkpoints:
    def __init__(self, store: Store, workspace: Path, vault: Path, hidden: Iterable[Path] = ()) -> None:
        self.workspace = workspace
        self.snapshots = Snapshots(store.checkpoints, workspace, "index")
        self.excluded_prefixes = tuple(
            os.fsencode(p.relative_to(workspace)) + b"/" for p in (vault, store.root, *hidden) if workspace in p.parents
        )
        """No checkpoint holds anything under these paths: the vault, the store and the hidden paths."""
        self.skipped: list[str] = []
        """The latest checkpoint left out these files, because they are too large or unreadable."""
        self.ignored_fingerprint = ""
        """This hashes the sizes and times of the files that were left out, so that work on them is noticed too."""
        self.nested_repositories: list[Path] = []
        """The latest checkpoint found these submodules and other repositories inside the workspace."""

    def take(self) -> str:
        """Take a checkpoint, and return its id."""
        self.snapshots.prepare()
        files = self._files_to_store()
        checkpoint = self.snapshots.take(files)
        self._update_extras(checkpoint, files)
        return checkpoint

    def take_without_lock(self) -> str:
        """Take a checkpoint with a temporary copy of git's index. This is safe without the vault's lock."""
        shared = self.snapshots.index
        with tempfile.TemporaryDirectory() as folder:
            self.snapshots.index = Path(folder, "index")
            try:
                if shared.exists():
                    shutil.copy2(shared, self.snapshots.index)
                return self.take()
            finally:
                self.snapshots.index = shared

    def take_before_restoring(self, target: str) -> str:
        """Take a checkpoint that also holds the ignored or large files which restoring `target` would overwrite."""
        present = self.take()
        at_risk = {file for name in self._added(present, target) for file in self._files_overwritten_by(name)}
        extended = self.snapshots.add({os.fsencode(file.relative_to(self.workspace)) for file in at_risk})
        write_atomically(self._extras_path(extended), json.dumps(self._extras(present)))
        return extended

    def restore(self, target: str, present: str | None = None) -> None:
        """Make the workspace match `target`. A file that existed then, but was left out of it, is not removed.

        `present` is the checkpoint that `take_before_restoring` returned, or None if the workspace is empty.
        """
        if present:
            self.snapshots.remove_from_index(set(map(os.fsencode, self._previously_left_out(target, present))))
        self.snapshots.check_out(target)
        for name, mode in self._extras(target)["modes"].items():
            if (path := self.workspace / name).is_file() and not path.is_symlink():
                path.chmod(mode)

    def changes(self, old: str, new: str) -> tuple[Change, ...]:
        if old == new:
            return ()
        fields = self._diff(old, new, "-z", "--raw", "--numstat").decode(errors="replace").split("\0")
        # git prints a status and a path for every file, and after those a field of line counts for every file.
        count = (len(fields) - 1) // 3
        statuses = fields[: 2 * count : 2]
        line_counts = fields[2 * count : -1]
        changes = []
        for status, numbers in zip(statuses, line_counts, strict=True):
            added, removed, path = numbers.split("\t", 2)
            lines = (int(n) if n.isdecimal() else 0 for n in (added, removed))  # A binary file's counts are "-".
            changes.append(Change(path, _STATUS.get(status[-1], "changed"), *lines))
        return tuple(changes)

    def renames(self, old: str, new: str) -> list[tuple[str, str]]:
        """List the old and the new path of each file that was renamed."""
        listing = self._diff(old, new, "-M", "-z", "--name-status", "--diff-filter=R")
        fields = listing.decode(errors="replace").split("\0")
        return list(zip(fields[1::3], fields[2::3], strict=True))

    def patch(self, old: str, new: str, *, binary: bool = False) -> bytes:
        options = ["-p", "-M"]
        if binary:
            options.append("--binary")
        return self._diff(old, new, *options)

    def _diff(self, old: str, new: str, *options: str) -> bytes:
        """Compare two checkpoints. A file that one holds and the other left out does not count as added or removed."""
        not_comparable = [*self._previously_left_out(old, new), *self._previously_left_out(new, old)][:MAX_LEFT_OUT]
        excluded = (f":(exclude,literal){name}" for name in not_comparable)
        return self.snapshots.git("diff-tree", "-r", *options, old, new, "--", *excluded)

    def _previously_left_out(self, old: str, new: str) -> list[str]:
        """List the files that `new` holds and that `old` left out, either by name or as part of a folder."""
        if not (left_out := set(self._extras(old)["left_out"])):
            return []
        names = self._added(old, new)
        return [name for name in names if left_out & {name, *map(str, PurePath(name).parents)}]

    def _added(self, old: str, new: str) -> list[str]:
        listing = self.snapshots.git("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", old, new)
        return [os.fsdecode(name) for name in listing.split(b"\0")[:-1]]

    def _extras_path(self, checkpoint: str) -> Path:
        return self.snapshots.folder / "extras" / checkpoint

    def _extras(self, checkpoint: str) -> dict[str, Any]:
        path = self._extras_path(checkpoint)
        return json.loads(path.read_text()) if path.is_file() else {"left_out": [], "modes": {}}

    def _update_extras(self, checkpoint: str, files: Files) -> None:
        """Record the paths that were left out and any unusual file modes. A restore needs both, and git has neither."""
        unusual_modes = {}
        for name, info in files.items():
            mode = stat.S_IMODE(info.st_mode)
            if stat.S_ISREG(info.st_mode) and mode not in _USUAL_MODES:
                unusual_modes[os.fsdecode(name)] = mode
        before = self._extras(checkpoint)
        names, self.ignored_fingerprint = self._scan_left_out(files)
        left_out = {*before["left_out"], *_shorten_left_out(names, files)}
        extras = {"left_out": sorted(left_out), "modes": unusual_modes}
        if extras != before:
            write_atomically(self._extras_path(checkpoint), json.dumps(extras))

    def _files_overwritten_by(self, name: str) -> list[Path]:
        """List the files that writing `name` would replace: a file at that path or above it, or all those under it."""
        path = self.workspace / name
        for ancestor in (*reversed(path.parents), path):
            if self.workspace in ancestor.parents and (ancestor.is_symlink() or ancestor.is_file()):
                return [ancestor]
        return [inner for inner in path.rglob("*") if inner.is_symlink() or inner.is_file()]

    def _files_to_store(self) -> Files:
        """Choose the files for a checkpoint, and set `skipped`. Raise if the workspace is too large."""
        files: Files = {}
        total_bytes = 0
        root = os.fsencode(self.workspace) + b"/"
        self.skipped, self.nested_repositories = [], []
        for name in dict.fromkeys(self._unignored_files(self.workspace, b"")):
            try:
                info = os.lstat(root + name)
            except OSError:
                continue
            if stat.S_ISREG(info.st_mode) and (info.st_size > MAX_FILE_BYTES or not os.access(root + name, os.R_OK)):
                self.skipped.append(name.decode(errors="replace"))
            elif is_storable(info):
                files[name] = info
                total_bytes += info.st_size
            if len(files) > MAX_FILES or total_bytes > MAX_BYTES:
                raise GitFailed(f"it holds over {MAX_FILES:,} files or {MAX_BYTES // 10**9} GB that are not ignored")
        return files

    def _unignored_files(self, folder: Path, prefix: bytes) -> Iterator[bytes]:
        """Yield the files in `folder` that are not ignored, including those in nested repositories.

        `prefix` is the folder's path within the workspace. If the folder is in a repository, that repository lists the
        files, because only it knows all of its ignore rules and which ignored files it tracks anyway.
        """
        listing = ("ls-files", "-z", "--others", "--exclude-standard", *(f"--exclude={name}" for name in CACHES))
        if prefix and (folder / DEFAULT_FOLDER).is_dir():
            return  # This is another mission's vault, which a restore must never change.
        if in_repository(folder):
            names = git(*listing, "--cached", cwd=folder)
        elif not prefix:
            names = self.snapshots.git(*listing, index=self.snapshots.folder / "no-index")
        else:
            return
        root = os.fsencode(folder) + b"/"
        for name in names.split(b"\0")[:-1]:
            if (prefix + name + b"/").startswith(self.excluded_prefixes):
                continue
            is_nested_repository = os.path.lexists(root + name + b"/.git")
            if is_nested_repository and not (folder / os.fsdecode(name)).is_symlink():
                self.nested_repositories.append(folder / os.fsdecode(name))
                yield from self._unignored_files(folder / os.fsdecode(name), prefix + name.rstrip(b"/") + b"/")
            else:
                yield prefix + name

    def _scan_left_out(self, files: Files) -> tuple[list[bytes], str]:
        """List the workspace's paths that are not among `files`, and make a fingerprint of their sizes and times."""
        digest = hashlib.sha256()
        root = os.fsencode(self.workspace) + b"/"
        names: list[bytes] = []
        folders = deque([b""])
        while folders and len(names) < MAX_FILES:
            folder = folders.popleft()
            with contextlib.suppress(OSError):
                for entry in sorted(os.scandir(root + folder), key=lambda entry: entry.name):
                    name = folder + entry.name
                    if name in files or name + b"/" in self.excluded_prefixes or entry.name == b".git":
                        continue
                    if entry.name in _UNSCANNED_NAMES:
                        names.append(name)
                    elif entry.is_dir(follow_symlinks=False):
                        folders.append(name + b"/")
                    else:
                        info = entry.stat(follow_symlinks=False)
                        digest.update(b"%s %d %d" % (name, info.st_size, info.st_mtime_ns))
                        names.append(name)
        # If the scan stopped at `MAX_FILES`, each folder that it did not reach is listed whole.
        return [*names, *folders], digest.hexdigest()[:16]


def _shorten_left_out(names: list[bytes], files: Files) -> set[str]:
    """If there are too many left-out paths, replace each with its outermost folder that holds none of `files`."""
    paths = [PurePath(os.fsdecode(name)) for name in names]
    if len(paths) <= MAX_LEFT_OUT:
        return set(map(str, paths))
    folders_in_use = {folder for name in files for folder in PurePath(os.fsdecode(name)).parents} | {PurePath()}
    shortened = set()
    for path in paths:
        unused_folders = (folder for folder in reversed(path.parents) if folder not in folders_in_use)
        shortened.add(str(next(unused_folders, path)))
    return shortened


def in_repository(folder: Path) -> bool:
    """Tell whether `folder` is part of a git repository. It is not if the repository around it ignores it."""
    top = git_path(folder, "--show-toplevel")
    if top is None:
        return False
    if top == folder:
        return True
    try:
        git("check-ignore", "-q", ".", cwd=folder)
    except GitFailed:  # The command fails if the folder is not ignored.
        return True
    return False
