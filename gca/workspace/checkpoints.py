"""Checkpoints of the workspace. They follow its ignore rules, and only ever read the user's repository."""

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
MAX_LEFT_OUT = 1_000  # past this, whole folders are listed
_STATUS: dict[str, Any] = {"A": "added", "D": "removed"}
_NOISE = {name.encode() for name in (*CACHES, ".git", DEFAULT_FOLDER, "node_modules", ".venv")}


class Checkpoints:
    def __init__(self, store: Store, workspace: Path, vault: Path, hidden: Iterable[Path] = ()) -> None:
        self.workspace, self.snapshots = workspace, Snapshots(store.checkpoints, workspace, "index")
        self.ours = tuple(
            os.fsencode(p.relative_to(workspace)) + b"/" for p in (vault, store.root, *hidden) if workspace in p.parents
        )
        self.skipped: list[str] = []
        """Files that the latest checkpoint left out, as too large or unreadable."""
        self.ignored_fingerprint = ""
        """A fingerprint of the sizes and times of all that it left out: work may be done there too."""

    def take(self) -> str:
        self.snapshots.prepare()
        files = self._files()
        checkpoint = self.snapshots.take(files)
        # git records neither what it left out nor exact modes, and a restore needs both.
        modes = {os.fsdecode(name): stat.S_IMODE(i.st_mode) for name, i in files.items() if stat.S_ISREG(i.st_mode)}
        before = self._extras(checkpoint)
        extras = {
            "left_out": sorted({*before["left_out"], *self._left_out(files)}),
            "modes": {name: mode for name, mode in modes.items() if mode not in (0o644, 0o755, 0o664, 0o775)},
        }
        if extras != before:
            write_atomically(self.snapshots.folder / "extras" / checkpoint, json.dumps(extras))
        return checkpoint

    def peek(self) -> str:
        """Like `take`, for a reader that does not hold the vault's lock."""
        shared = self.snapshots.index
        with tempfile.TemporaryDirectory() as folder:
            self.snapshots.index = Path(folder, "index")
            try:
                if shared.exists():
                    shutil.copy2(shared, self.snapshots.index)
                return self.take()
            finally:
                self.snapshots.index = shared

    def take_before(self, target: str) -> str:
        """A checkpoint that also holds the ignored or large files which restoring `target` would overwrite."""
        present = self.take()
        at_risk = {file for name in self._added(present, target) for file in self._in_the_way(name)}
        whole = self.snapshots.add({os.fsencode(file.relative_to(self.workspace)) for file in at_risk})
        write_atomically(self.snapshots.folder / "extras" / whole, json.dumps(self._extras(present)))
        return whole

    def restore(self, target: str, present: str | None = None) -> None:
        """`present` is from `take_before`, and None for an empty folder. What `target` only left out is not removed."""
        if present:
            self.snapshots.forget(set(map(os.fsencode, self._unknown(target, present))))
        self.snapshots.check_out(target)
        for name, mode in self._extras(target)["modes"].items():
            if (path := self.workspace / name).is_file() and not path.is_symlink():
                path.chmod(mode)

    def changes(self, old: str, new: str) -> tuple[Change, ...]:
        if old == new:
            return ()
        fields = self._diff(old, new, "-z", "--raw", "--numstat").decode(errors="replace").split("\0")
        count = (len(fields) - 1) // 3
        changes = []
        for raw, numbers in zip(fields[: 2 * count : 2], fields[2 * count : -1], strict=True):
            added, removed, path = numbers.split("\t", 2)
            lines = (int(n) if n.isdecimal() else 0 for n in (added, removed))
            changes.append(Change(path, _STATUS.get(raw[-1], "changed"), *lines))
        return tuple(changes)

    def renames(self, old: str, new: str) -> list[tuple[str, str]]:
        fields = (
            self._diff(old, new, "-M", "-z", "--name-status", "--diff-filter=R").decode(errors="replace").split("\0")
        )
        return list(zip(fields[1::3], fields[2::3], strict=True))

    def patch(self, old: str, new: str, *, binary: bool = False) -> bytes:
        return self._diff(old, new, "-p", "-M", *["--binary"] * binary)

    def _diff(self, old: str, new: str, *options: str) -> bytes:
        """A file that only came into view, or left it, was not added or removed."""
        unknown = [*self._unknown(old, new), *self._unknown(new, old)][:MAX_LEFT_OUT]
        excluded = (f":(exclude,literal){name}" for name in unknown)
        return self.snapshots.git("diff-tree", "-r", *options, old, new, "--", *excluded)

    def _unknown(self, old: str, new: str) -> list[str]:
        if not (left_out := set(self._extras(old)["left_out"])):
            return []
        names = self._added(old, new)
        return [name for name in names if left_out & {name, *map(str, PurePath(name).parents)}]

    def _added(self, old: str, new: str) -> list[str]:
        listing = self.snapshots.git("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", old, new)
        return [os.fsdecode(name) for name in listing.split(b"\0")[:-1]]

    def _extras(self, checkpoint: str) -> dict[str, Any]:
        path = self.snapshots.folder / "extras" / checkpoint
        return json.loads(path.read_text()) if path.is_file() else {"left_out": [], "modes": {}}

    def _in_the_way(self, name: str) -> list[Path]:
        path = self.workspace / name
        for step in (*reversed(path.parents), path):
            if self.workspace in step.parents and (step.is_symlink() or step.is_file()):
                return [step]
        return [inner for inner in path.rglob("*") if inner.is_symlink() or inner.is_file()]

    def _files(self) -> Files:
        files, total, root = {}, 0, os.fsencode(self.workspace) + b"/"
        self.skipped = []
        for name in dict.fromkeys(self._listed(self.workspace, b"")):
            try:
                info = os.lstat(root + name)
            except OSError:
                continue
            if stat.S_ISREG(info.st_mode) and (info.st_size > MAX_FILE_BYTES or not os.access(root + name, os.R_OK)):
                self.skipped.append(name.decode(errors="replace"))
            elif is_storable(info):
                files[name] = info
                total += info.st_size
            if len(files) > MAX_FILES or total > MAX_BYTES:
                raise GitFailed(f"it holds over {MAX_FILES:,} files or {MAX_BYTES // 10**9} GB that are not ignored")
        return files

    def _listed(self, folder: Path, prefix: bytes) -> Iterator[bytes]:
        """What the ignore rules leave. A repository knows them best, and which ignored files it tracks anyway."""
        listing = ("ls-files", "-z", "--others", "--exclude-standard", *(f"--exclude={name}" for name in CACHES))
        if prefix and (folder / DEFAULT_FOLDER).is_dir():  # another mission's vault, which a restore must never rewind
            return
        if in_repository(folder):
            names = git(*listing, "--cached", cwd=folder)
        elif not prefix:
            names = self.snapshots.git(*listing, index=self.snapshots.folder / "no-index")
        else:
            return
        root = os.fsencode(folder) + b"/"
        for name in names.split(b"\0")[:-1]:
            if (prefix + name + b"/").startswith(self.ours):
                continue
            if os.path.lexists(root + name + b"/.git") and not (inner := folder / os.fsdecode(name)).is_symlink():
                yield from self._listed(inner, prefix + name.rstrip(b"/") + b"/")
            else:
                yield prefix + name

    def _left_out(self, files: Files) -> set[str]:
        digest, root, names = hashlib.sha256(), os.fsencode(self.workspace) + b"/", list[bytes]()
        folders = deque([b""])
        while folders and len(names) < MAX_FILES:
            folder = folders.popleft()
            with contextlib.suppress(OSError):
                for entry in sorted(os.scandir(root + folder), key=lambda entry: entry.name):
                    name = folder + entry.name
                    if name in files or name + b"/" in self.ours or entry.name == b".git":
                        continue
                    if entry.name in _NOISE:
                        names.append(name)
                    elif entry.is_dir(follow_symlinks=False):
                        folders.append(name + b"/")
                    else:
                        info = entry.stat(follow_symlinks=False)
                        digest.update(b"%s %d %d" % (name, info.st_size, info.st_mtime_ns))
                        names.append(name)
        self.ignored_fingerprint = digest.hexdigest()[:16]
        paths = [PurePath(os.fsdecode(name)) for name in (*names, *folders)]
        if len(paths) > MAX_LEFT_OUT:
            in_use = {folder for name in files for folder in PurePath(os.fsdecode(name)).parents} | {PurePath()}
            paths = [next((p for p in reversed(path.parents) if p not in in_use), path) for path in paths]
        return set(map(str, paths))


def in_repository(folder: Path) -> bool:
    """A folder that an enclosing repository ignores is on its own."""
    top = git_path(folder, "--show-toplevel")
    if top is None or top == folder:
        return top is not None
    try:
        git("check-ignore", "-q", ".", cwd=folder)
    except GitFailed:
        return True
    return False
