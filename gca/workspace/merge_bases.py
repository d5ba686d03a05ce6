"""Finds each file's merge base, which is how the file would stand without the agents' uncommitted changes."""

import os
from collections.abc import Collection, Mapping
from typing import NamedTuple

from gca.util.git import GitFailed
from gca.workspace.commit_log import Moment, OperatorEdit
from gca.workspace.filters import Filters
from gca.workspace.objects import Entry, Objects


class MergeBase(NamedTuple):
    entry: Entry | None
    """It is among the checkpoints' objects, or is None for a file that would not exist."""
    is_committed: bool
    """If this is false, the file also holds uncommitted work of the operator's."""


class MergeBases:
    def __init__(self, checkpoint_objects: Objects, filters: Filters) -> None:
        self._objects, self._filters = checkpoint_objects, filters

    def find(self, paths: Collection[str], start: Moment, edits: list[OperatorEdit]) -> dict[str, MergeBase]:
        """Begin with the files at `start`, and add the operator's edits since.

        A file is missing from the result if an edit cannot be told apart from the agents' changes.
        """
        files, committed = self._objects.files(start.checkpoint), self.committed_at(start, paths)
        merge_bases = {path: MergeBase(files.get(path), path in committed) for path in paths}
        for edit in edits:
            named = set(edit.paths)
            touched = [path for path in paths if as_listed(path) in named]
            try:
                files, committed = self._objects.files(edit.after.checkpoint), self.committed_at(edit.after, touched)
            except GitFailed:  # The checkpoint was pruned while `--commit` was off.
                merge_bases = {path: base for path, base in merge_bases.items() if as_listed(path) not in named}
                continue
            for path in touched:
                earlier = merge_bases.pop(path, None)
                if path in committed:
                    merge_bases[path] = MergeBase(files.get(path), is_committed=True)
                elif earlier and edit.before:
                    try:
                        merged = self._objects.merge(
                            self._objects.files(edit.before).get(path), earlier.entry, files.get(path)
                        )
                    except GitFailed:
                        continue
                    merge_bases[path] = MergeBase(merged, is_committed=False)
        return merge_bases

    def convert(self, entries: Mapping[str, Entry | None]) -> dict[str, Entry | None]:
        """Turn the checkpoints' entries into the repository's. They differ if it has filters, or another hash."""
        blobs = self._filters.store({path: self._objects.content(entry) for path, entry in entries.items() if entry})
        return {path: Entry(entry.mode, blobs[path]) if entry else None for path, entry in entries.items()}

    def committed_at(self, moment: Moment, paths: Collection[str]) -> set[str]:
        """Find those of the files that had no uncommitted change to their content at that moment."""
        try:
            in_commit = self._filters.repository.objects.files(moment.commit)
        except GitFailed:  # The commit no longer exists.
            return set()
        files = self._objects.files(moment.checkpoint)
        same = {path for path in paths if blob_of(files.get(path)) == blob_of(in_commit.get(path))}
        others = self.convert(
            {path: files[path] for path in paths if path not in same and path in files and path in in_commit}
        )
        return same | {path for path, entry in others.items() if blob_of(entry) == in_commit[path].blob}


def blob_of(entry: Entry | None) -> str | None:
    return entry.blob if entry else None


def as_listed(path: str) -> str:
    """Spell a path as a `Change` does, in which bytes that are not UTF-8 are replaced."""
    return os.fsencode(path).decode(errors="replace")
