"""Reads trees and merges files, in the operator's repository or among the checkpoints."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gca.util.git import GitFailed

SUBMODULE_MODE = "160000"
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"  # This is the id of an empty file in a checkpoint.


class Entry(NamedTuple):
    """One file in a tree or an index."""

    mode: str
    blob: str


class Objects:
    def __init__(self, git: Callable[..., bytes]) -> None:
        """`git` runs a command on the git directory that holds the objects."""
        self._git = git
        self._trees: dict[str | None, dict[str, Entry]] = {None: {}}

    def files(self, tree: str | None) -> dict[str, Entry]:
        """The files of a commit or a checkpoint, by path. None stands for a branch that has no commit yet."""
        if tree not in self._trees:
            lines = os.fsdecode(self._git("ls-tree", "-r", "-z", tree)).split("\0")[:-1]
            parts = (line.partition("\t") for line in lines)
            self._trees[tree] = {path: Entry(*fields.split()[::2]) for fields, _, path in parts}
        return self._trees[tree]

    def holds(self, entry: Entry) -> bool:
        try:
            self._git("cat-file", "-e", entry.blob)
        except GitFailed:
            return False
        return True

    def content(self, entry: Entry) -> bytes:
        return self._git("cat-file", "blob", entry.blob)

    def merge(self, base: Entry | None, ours: Entry | None, theirs: Entry | None) -> Entry | None:
        """Combine two changes to one file, or raise `GitFailed` if they conflict. None is a file that is absent."""
        if base in (ours, theirs) or ours == theirs:
            return theirs if base == ours else ours
        if not (base and ours and theirs):
            raise GitFailed("one side added or removed the file")
        mode = theirs.mode if base.mode == ours.mode else ours.mode
        if base.blob in (ours.blob, theirs.blob):
            return Entry(mode, theirs.blob if base.blob == ours.blob else ours.blob)
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in ("ours", "base", "theirs")]
            for file, entry in zip(files, (ours, base, theirs), strict=True):
                file.write_bytes(self.content(entry))
            merged = self._git("merge-file", "--stdout", *map(str, files))
        return Entry(mode, self._git("hash-object", "-w", "--no-filters", "--stdin", stdin=merged).decode().strip())
