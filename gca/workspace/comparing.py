"""Compares checkpoints. It only reads the store."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

from gca.core.schema.results import Change
from gca.store.snapshot_log import live_checkpoints, pruned_checkpoints
from gca.store.snapshots import Snapshots, split_names
from gca.util.git import GitFailed
from gca.workspace.extras import Extras, covering

MAX_PATHSPECS = 5_000  # A command line has room for about this many paths.
_STATUS: dict[str, Any] = {"A": "added", "D": "removed"}


class MissingCheckpoint(GitFailed):
    """A checkpoint was pruned, or the store has lost it."""

    exit_status = 2


class Comparer:
    def __init__(self, snapshots: Snapshots, stored: Snapshots) -> None:
        """`stored` is the store's git directory. `snapshots` is the same, or a temporary one that reads from it."""
        self.snapshots, self.stored = snapshots, stored

    def require(self, *checkpoints: str) -> None:
        """Raise an error for a person if one of the checkpoints is gone."""
        usable, log = self.usable(checkpoints), self.stored.log.read()
        for checkpoint in checkpoints:
            if checkpoint in usable:
                continue
            if checkpoint in pruned_checkpoints(log):
                raise MissingCheckpoint(
                    "That checkpoint was pruned, to keep the store within `checkpoint_quota`. Raise the setting to "
                    "keep more."
                )
            if any(checkpoint in entry.trees for entry in log):
                raise MissingCheckpoint(
                    f"The checkpoint {checkpoint[:12]} is missing from {self.stored.folder}. Restore that folder from "
                    "a backup."
                )
            raise MissingCheckpoint(
                f"The checkpoint {checkpoint[:12]} is missing: it was taken in another copy of this vault, or the "
                "checkpoints were deleted. git does not sync them, so for a clone, give the command in the original."
            )

    def usable(self, checkpoints: Collection[str]) -> set[str]:
        """Find those of the checkpoints that are neither pruned nor missing."""
        pruned = pruned_checkpoints(self.stored.log.read()).difference(live_checkpoints(self.snapshots.log.read()))
        query = "".join(f"{checkpoint}\n" for checkpoint in checkpoints).encode()
        try:
            lines = self.snapshots.git("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=query)
        except GitFailed:
            return set()
        return {line.removesuffix(" tree") for line in lines.decode().splitlines() if line.endswith(" tree")} - pruned

    def changes(self, old: str, new: str) -> tuple[Change, ...]:
        """List the changes to the files that both checkpoints would hold."""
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

    def unsaved_changes(self, old: str, new: str) -> tuple[Change, ...]:
        """List the files and folders that differ, but whose content one of the checkpoints does not hold."""
        before, after = self.extras(old), self.extras(new)
        paths = {path for path, _ in before.unsaved.items() ^ after.unsaved.items()}
        if not paths:
            return ()
        ignored = {*before.ignored, *after.ignored}
        existed, exists = self._present(paths, new, old), self._present(paths, old, new)
        changes = []
        for path in sorted(paths):
            if covering(path, paths) == path and not covering(path, ignored):
                status: Literal["added", "changed", "removed"] = "changed" if path in exists else "removed"
                readable = path.encode(errors="surrogateescape").decode(errors="replace")
                changes.append(Change(readable, status if path in existed else "added"))
        return tuple(changes)

    def all_changes(self, old: str, new: str) -> tuple[Change, ...]:
        """List what a person should be shown. The unsaved paths come first, so that a shortened list keeps them."""
        return (*self.unsaved_changes(old, new), *self.changes(old, new))

    def renames(self, old: str, new: str) -> list[tuple[str, str]]:
        """List the old and the new path of each file that was renamed."""
        listing = self._diff(old, new, "-M", "-z", "--name-status", "--diff-filter=R")
        fields = listing.decode(errors="replace").split("\0")
        return list(zip(fields[1::3], fields[2::3], strict=True))

    def patch(self, old: str, new: str, *, binary: bool = False) -> bytes:
        return self._diff(old, new, "-p", "-M", *(["--binary"] if binary else []))

    def differing(self, old: str, new: str, statuses: str) -> list[str]:
        """List the files that differ between the two trees. `statuses` has git's letters for the kinds of change."""
        return split_names(self._diff_trees(old, new, "-z", "--name-only", f"--diff-filter={statuses}"))

    def extras(self, checkpoint: str) -> Extras:
        path = extras_folder(self.snapshots) / checkpoint
        try:
            return Extras.load(path if path.is_file() else extras_folder(self.stored) / checkpoint)
        except (ValueError, TypeError) as error:
            raise MissingCheckpoint(f"{path} is damaged. Restore it from a backup, or delete it.") from error

    def _present(self, paths: set[str], other: str, checkpoint: str) -> set[str | None]:
        """Find those of `paths` at which `checkpoint` has something that is unsaved, or that `other` does not hold."""
        names = (*self.extras(checkpoint).unsaved, *self.differing(other, checkpoint, "A"))
        return {covering(name, paths) for name in names}

    def _diff(self, old: str, new: str, *options: str) -> bytes:
        """Compare two checkpoints. A file that one holds and the other ignored does not count as added or removed."""
        before, after = self.extras(old), self.extras(new)
        unsaved = {*before.unsaved, *after.unsaved}
        added_paths, removed_paths = unsaved.union(before.ignored), unsaved.union(after.ignored)
        not_comparable = set()
        if added_paths or removed_paths:
            fields = split_names(self._diff_trees(old, new, "-z", "--name-status", "--diff-filter=AD"))
            for status, name in zip(fields[::2], fields[1::2], strict=True):
                not_comparable.add(covering(name, added_paths if status == "A" else removed_paths))
        exceptions = [f":(exclude,literal){path}" for path in sorted(filter(None, not_comparable))[:MAX_PATHSPECS]]
        return self._diff_trees(old, new, *options, paths=exceptions)

    def _diff_trees(self, old: str, new: str, *options: str, paths: list[str] | None = None) -> bytes:
        command = ("diff-tree", "-r", *options, old, new, "--", *(paths or ()))
        try:
            return self.snapshots.git(*command)
        except GitFailed:
            self.require(old, new)
            raise


def extras_folder(snapshots: Snapshots) -> Path:
    return snapshots.folder / "extras"
