"""Snapshots of the workspace, in a git directory of the supervisor's own. The user's repository is only read."""

import contextlib
import hashlib
import os
import shutil
import stat
import tempfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gca.core.mission import Change
from gca.files import CACHES, GitFailed, git, git_path

MAX_FILES = 100_000
MAX_BYTES = 1_000_000_000
MAX_FILE_BYTES = 50_000_000
_STATUS: dict[str, Any] = {"A": "added", "D": "removed"}
_NOISE = {name.encode() for name in (*CACHES, ".git", "node_modules", ".venv")}


class Checkpoints:
    """A checkpoint is the id of a git tree, so equal workspaces have equal checkpoints."""

    def __init__(self, store: Path, workspace: Path, vault: Path) -> None:
        self.folder, self.workspace = store / "checkpoints", workspace
        self.ours = tuple(
            os.fsencode(p.relative_to(workspace)) + b"/" for p in (vault, store) if workspace in p.parents
        )
        self.index = self.folder / "index"
        self.skipped: list[str] = []
        """Files that the latest checkpoint left out, as too large or unreadable."""
        self._included: set[bytes] = set()

    def take(self) -> str:
        self._prepare()
        self._included = set()
        files = self._files()
        self._included = set(files)
        indexed = set(self._git("ls-files", "-z").split(b"\0")[:-1])
        if gone := indexed.difference(files):
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=b"\0".join(gone) + b"\0")
        if files:
            self._git(
                "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=b"\0".join(files) + b"\0"
            )
        return self._git("write-tree").decode().strip()

    def unseen(self) -> str:
        """A fingerprint of the sizes and times of what the latest checkpoint left out: work may be done there."""
        digest, root, left = hashlib.sha256(), os.fsencode(self.workspace) + b"/", MAX_FILES
        folders = deque([b""])
        while folders and left > 0:
            folder = folders.popleft()
            with contextlib.suppress(OSError):
                for entry in sorted(os.scandir(root + folder), key=lambda entry: entry.name):
                    name, left = folder + entry.name, left - 1
                    if entry.name in _NOISE or name in self._included or name + b"/" in self.ours:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(name + b"/")
                    else:
                        info = entry.stat(follow_symlinks=False)
                        digest.update(b"%s %d %d" % (name, info.st_size, info.st_mtime_ns))
        return digest.hexdigest()[:16]

    def peek(self) -> str:
        """Like `take`, for a reader that does not hold the vault's lock."""
        shared = self.index
        with tempfile.TemporaryDirectory() as folder:
            self.index = Path(folder, "index")
            try:
                if shared.exists():
                    shutil.copy2(shared, self.index)
                return self.take()
            finally:
                self.index = shared

    def take_before(self, target: str) -> str:
        """A checkpoint that also holds the ignored or large files which restoring `target` would overwrite."""
        present = self.take()
        names = self._git("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", present, target).split(b"\0")[:-1]
        paths = [self.workspace / os.fsdecode(name) for name in names]
        at_risk = {file for path in paths for file in self._in_the_way(path)}
        listing = b"".join(os.fsencode(file.relative_to(self.workspace)) + b"\0" for file in at_risk)
        self._git("update-index", "--add", "-z", "--stdin", stdin=listing)
        return self._git("write-tree").decode().strip()

    def restore(self, target: str) -> None:
        """Call `take_before` first: the files that it saw are the ones that may be removed."""
        self._git("read-tree", "--reset", "-u", target)

    def patch(self, old: str, new: str, *, binary: bool = False) -> bytes:
        return self._git("diff-tree", "-r", "-p", "-M", *["--binary"] * binary, old, new)

    def changes(self, old: str, new: str) -> tuple[Change, ...]:
        if old == new:
            return ()
        fields = self._git("diff-tree", "-r", "-z", "--raw", "--numstat", old, new).decode(errors="replace").split("\0")
        count = (len(fields) - 1) // 3
        changes = []
        for raw, numbers in zip(fields[: 2 * count : 2], fields[2 * count : -1], strict=True):
            added, removed, path = numbers.split("\t", 2)
            lines = (int(n) if n.isdecimal() else 0 for n in (added, removed))
            changes.append(Change(path, _STATUS.get(raw[-1], "changed"), *lines))
        return tuple(changes)

    def _in_the_way(self, path: Path) -> list[Path]:
        for step in (*reversed(path.parents), path):
            if self.workspace in step.parents and (step.is_symlink() or step.is_file()):
                return [step]
        return [inner for inner in path.rglob("*") if inner.is_symlink() or inner.is_file()]

    def _git(self, *arguments: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
        env = {
            "GIT_DIR": str(self.folder),
            "GIT_WORK_TREE": str(self.workspace),
            "GIT_INDEX_FILE": str(index or self.index),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        return git(*arguments, cwd=self.workspace, stdin=stdin, env=env)

    def _prepare(self) -> None:
        if not (self.folder / "info" / "attributes").exists():
            for folder in ("objects", "refs", "info"):
                (self.folder / folder).mkdir(parents=True, exist_ok=True)
            (self.folder / "HEAD").write_text("ref: refs/heads/main\n")
            (self.folder / "info" / "exclude").write_text("\n".join(sorted(CACHES)))
            # Bytes go in and come out as they are, whatever the workspace's attributes say.
            (self.folder / "info" / "attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
        self.index.with_suffix(".lock").unlink(missing_ok=True)  # left by a crash, since this index is ours alone

    def _files(self) -> list[bytes]:
        files, total, root = [], 0, os.fsencode(self.workspace) + b"/"
        self.skipped = []
        for name in dict.fromkeys(self._listed(self.workspace, b"")):
            try:
                info = os.lstat(root + name)
            except OSError:
                continue
            if stat.S_ISREG(info.st_mode) and (info.st_size > MAX_FILE_BYTES or not os.access(root + name, os.R_OK)):
                self.skipped.append(name.decode(errors="replace"))
            elif stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode):
                files.append(name)
                total += info.st_size
            if len(files) > MAX_FILES or total > MAX_BYTES:
                raise GitFailed(f"it holds over {MAX_FILES:,} files or {MAX_BYTES // 10**9} GB that are not ignored")
        return files

    def _listed(self, folder: Path, prefix: bytes) -> Iterator[bytes]:
        """What the ignore rules leave. A repository knows them best, and which ignored files it tracks anyway."""
        listing = ("ls-files", "-z", "--others", "--exclude-standard")
        if _in_repository(folder):
            names = git(*listing, "--cached", f"--exclude-from={self.folder}/info/exclude", cwd=folder)
        elif not prefix:
            names = self._git(*listing, index=self.folder / "no-index")
        else:
            return
        for name in names.split(b"\0")[:-1]:
            if (prefix + name + b"/").startswith(self.ours):
                continue
            nested = os.path.lexists(os.fsencode(folder) + b"/" + name + b"/.git")
            if nested and not (inner := folder / os.fsdecode(name)).is_symlink():
                yield from self._listed(inner, prefix + name.rstrip(b"/") + b"/")
            else:
                yield prefix + name


def _in_repository(folder: Path) -> bool:
    """A folder that an enclosing repository ignores is on its own."""
    top = git_path(folder, "--show-toplevel")
    if top is None or top == folder:
        return top is not None
    try:
        git("check-ignore", "-q", ".", cwd=folder)
    except GitFailed:
        return True
    return False
