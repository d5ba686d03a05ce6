"""Snapshots of a set of files, in a git directory of the supervisor's own."""

import os
import stat
import time
from pathlib import Path

from gca.store.layout import Store
from gca.util.git import GitFailed, git

Files = dict[bytes, os.stat_result]
SETTLED_NS = 20_000_000  # a file written again within one tick of the clock would look unchanged


class Snapshots:
    """A snapshot is the id of a git tree, so equal files give equal snapshots."""

    def __init__(self, folder: Path, root: Path, index: str) -> None:
        self.folder, self.root, self.index = folder, root, folder / index
        self._last: tuple[int, str] | None = None

    def take(self, files: Files) -> str:
        signature = hash(tuple((name, info.st_ino, info.st_size, info.st_ctime_ns) for name, info in files.items()))
        if self._last and self._last[0] == signature:
            return self._last[1]
        settled = time.time_ns() - max((info.st_ctime_ns for info in files.values()), default=0) > SETTLED_NS
        self.prepare()
        if self.index.exists():
            self.forget(set(self.git("ls-files", "-z").split(b"\0")[:-1]).difference(files))
        tree = self.add(set(files))
        self._last = (signature, tree) if settled else None
        return tree

    def add(self, names: set[bytes]) -> str:
        if names:
            self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=_listing(names))
        return self.git("write-tree").decode().strip()

    def forget(self, names: set[bytes]) -> None:
        if names:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=_listing(names))

    def content(self, tree: str, name: str) -> bytes | None:
        try:
            return self.git("cat-file", "blob", f"{tree}:{name}")
        except GitFailed:
            return None

    def check_out(self, tree: str) -> None:
        """Files that are in the index and not in `tree` are removed."""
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
        (self.folder / "refs").mkdir(exist_ok=True)  # git needs it, and some ways of copying drop empty folders
        return git(*arguments, cwd=self.root, stdin=stdin, env=env)

    def prepare(self) -> None:
        if not (self.folder / "info" / "attributes").exists():
            for folder in ("objects", "info"):
                (self.folder / folder).mkdir(parents=True, exist_ok=True)
            (self.folder / "HEAD").write_text("ref: refs/heads/main\n")
            # Bytes go in and come out as they are, whatever the workspace's attributes say.
            (self.folder / "info" / "attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
        self.index.with_suffix(".lock").unlink(missing_ok=True)  # left by a crash, since this index is ours alone


class NoteSnapshots(Snapshots):
    """Of the notes that a birth reads, so that a fork can start from them."""

    def __init__(self, store: Store, vault: Path) -> None:
        super().__init__(store.checkpoints, vault, "notes-index")

    def of(self, *paths: Path) -> str:
        found = (
            file
            for path in paths
            for file in (path, *path.rglob("*"))
            if ".git" not in file.relative_to(self.root).parts
        )
        infos = {os.fsencode(file.relative_to(self.root)): file.lstat() for file in found if os.path.lexists(file)}
        return self.take({name: info for name, info in infos.items() if is_storable(info)})


def is_storable(info: os.stat_result) -> bool:
    return stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode)


def _listing(names: set[bytes]) -> bytes:
    return b"".join(name + b"\0" for name in sorted(names))
