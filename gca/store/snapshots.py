"""Takes snapshots of a set of files, and keeps them in a git directory that belongs to the supervisor."""

import os
import stat
import time
from pathlib import Path

from gca.store.layout import Store
from gca.util.files import CLOCK_TICK_NS
from gca.util.git import GitFailed, git

Files = dict[bytes, os.stat_result]


class Snapshots:
    """A snapshot is the id of a git tree, so equal files give equal snapshots."""

    def __init__(self, folder: Path, root: Path, index: str) -> None:
        self.folder, self.root, self.index = folder, root, folder / index
        self._last: tuple[int, str] | None = None

    def take(self, files: Files) -> str:
        """Take a snapshot of `files`. If none has changed since the last snapshot, that one is returned at once."""
        signature = hash(tuple((name, info.st_ino, info.st_size, info.st_ctime_ns) for name, info in files.items()))
        if self._last:
            last_signature, last_tree = self._last
            if signature == last_signature:
                return last_tree
        latest_change = max((info.st_ctime_ns for info in files.values()), default=0)
        can_trust_signature = time.time_ns() - latest_change > CLOCK_TICK_NS
        self.prepare()
        if self.index.exists():
            indexed = set(self.git("ls-files", "-z").split(b"\0")[:-1])
            self.remove_from_index(indexed.difference(files))
        tree = self.add(set(files))
        self._last = (signature, tree) if can_trust_signature else None
        return tree

    def add(self, names: set[bytes]) -> str:
        """Add files to git's index, and return a snapshot of everything that is then in it."""
        if names:
            self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=_null_separated(names))
        return self.git("write-tree").decode().strip()

    def remove_from_index(self, names: set[bytes]) -> None:
        """Remove files from git's index, and leave them on disk."""
        if names:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=_null_separated(names))

    def content(self, tree: str, name: str) -> bytes | None:
        try:
            return self.git("cat-file", "blob", f"{tree}:{name}")
        except GitFailed:
            return None

    def check_out(self, tree: str) -> None:
        """Write the files of `tree` to disk, and remove the files that are in git's index but not in `tree`."""
        self.prepare()
        self.git("read-tree", "--reset", "-u", tree)

    def git(self, *arguments: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
        env = {
            "GIT_DIR": str(self.folder),
            "GIT_WORK_TREE": str(self.root),
            "GIT_INDEX_FILE": str(index or self.index),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        # git needs this folder. It is empty, so some ways of copying a vault leave it out.
        (self.folder / "refs").mkdir(exist_ok=True)
        return git(*arguments, cwd=self.root, stdin=stdin, env=env)

    def prepare(self) -> None:
        """Create the git directory if it is missing, and remove any lock on the index."""
        if not (self.folder / "info" / "attributes").exists():
            for folder in ("objects", "info"):
                (self.folder / folder).mkdir(parents=True, exist_ok=True)
            (self.folder / "HEAD").write_text("ref: refs/heads/main\n")
            # These attributes override the workspace's, so that git stores and restores every file byte for byte.
            (self.folder / "info" / "attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
        # A lock can only have been left by a crash, because no other process uses this index.
        self.index.with_suffix(".lock").unlink(missing_ok=True)


class NoteSnapshots(Snapshots):
    """Takes snapshots of the notes that a birth reads, so that a fork can start from them."""

    def __init__(self, store: Store, vault: Path) -> None:
        super().__init__(store.checkpoints, vault, "notes-index")

    def take_of(self, *paths: Path) -> str:
        """Take a snapshot of these files, and of everything in these folders."""
        files: Files = {}
        for path in paths:
            for file in (path, *path.rglob("*")):
                relative = file.relative_to(self.root)
                if ".git" in relative.parts or not os.path.lexists(file):
                    continue
                info = file.lstat()
                if is_storable(info):
                    files[os.fsencode(relative)] = info
        return self.take(files)


def is_storable(info: os.stat_result) -> bool:
    return stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode)


def _null_separated(names: set[bytes]) -> bytes:
    return b"".join(name + b"\0" for name in sorted(names))
