"""Works out a commit's tree from the agents' changes, and keeps the operator's uncommitted work out of it."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from gca.workspace.checkpoints import Checkpoints
from gca.workspace.filters import Filters
from gca.workspace.repository import SUBMODULE_MODE, Entry, null_terminated


@dataclass(frozen=True)
class OperatorWork:
    """What is known about the operator's own changes, beyond those that a commit's first checkpoint holds."""

    first_commit: str | None
    """HEAD at the mission's start. A version of a file that was committed from then on is nobody's draft."""
    checkpoint_by_file: Mapping[str, str | None]
    """The files that the operator changed between runs, each with a checkpoint that holds it as it was left."""
    staged_blobs: Mapping[str, str]
    """What the operator had staged at the mission's start, by path."""


@dataclass
class Staged:
    tree: str = ""
    has_changes: bool = False
    index_changes: dict[str, Entry | None] = field(default_factory=dict)
    """What the repository's own index needs, to agree with the commit and still hold what the operator staged."""
    mixed: list[str] = field(default_factory=list)
    """These files are left out, because the agents' change could not be told apart from the operator's."""
    inner_repositories: set[str] = field(default_factory=set)
    """Changes in these submodules and nested repositories are left out."""


class Stager:
    """Builds the tree for the changes from checkpoint `old` to checkpoint `new`, in a temporary index."""

    def __init__(self, checkpoints: Checkpoints, filters: Filters, old: str, new: str, operator: OperatorWork) -> None:
        self.checkpoints, self.filters, self.repository = checkpoints, filters, filters.repository
        self.old, self.new, self.operator = old, new, operator
        self.index = filters.folder / "commit-index"
        self.staged = Staged()
        self._moved_drafts: set[str] = set()
        self._blobs_by_checkpoint: dict[str, dict[str, str]] = {}

    def stage(self, head: str | None) -> Staged:
        repository = self.repository
        repository.git("read-tree", head or "--empty", index=self.index)
        in_head, in_index = repository.entries(self.index), repository.entries()
        paths = self._paths_to_commit(in_head, in_index)
        with_drafts = self._paths_with_drafts(paths, in_head, head)
        self._stage_whole([path for path in paths if path not in with_drafts], in_head)
        self._stage_patches(with_drafts, in_head)
        self._plan_index_changes(in_head, in_index, with_drafts)
        self.staged.tree = repository.git("write-tree", "--missing-ok", index=self.index)
        self.staged.has_changes = repository.entries(self.index) != in_head
        return self.staged

    def _paths_to_commit(self, in_head: dict[str, Entry], in_index: dict[str, Entry]) -> list[str]:
        """List the changed files that belong in this repository: those that it tracks, and new ones that it would."""
        old, new = self._blobs(self.old), self._blobs(self.new)
        comparable = {change.path for change in self.checkpoints.changes(self.old, self.new)}
        submodules = {path for path, entry in (in_head | in_index).items() if entry.mode == SUBMODULE_MODE}
        paths = []
        for path in sorted(path for path in old.keys() | new.keys() if _as_listed(path) in comparable):
            inner = next((folder for folder in _folders_above(path) if self._is_repository(folder, submodules)), None)
            if path in submodules or (inner and path not in in_head):
                self.staged.inner_repositories.add(inner or path)
            elif path in in_head or path in new:
                paths.append(path)
        untracked = (f"./{path}" for path in paths if path not in in_head)
        ignored = self.repository.try_git("check-ignore", "-z", "--stdin", stdin=null_terminated(untracked)) or ""
        ignored_paths = {path.removeprefix("./") for path in ignored.split("\0")}
        return [path for path in paths if path not in ignored_paths]

    def _is_repository(self, folder: str, submodules: set[str]) -> bool:
        return folder in submodules or os.path.lexists(self.repository.folder / folder / ".git")

    def _paths_with_drafts(self, paths: list[str], in_head: dict[str, Entry], head: str | None) -> set[str]:
        """Find the files that held uncommitted work of the operator's when the agents took them over."""
        renames = self.checkpoints.renames(self.old, self.new)
        taken_over_at = {
            path: self.operator.checkpoint_by_file.get(_as_listed(path), self.old)
            for path in (*paths, *(source for source, _ in renames))
        }
        committed = self._committed_blobs(taken_over_at, in_head, head)
        drafts, to_convert = set(), {}
        for path, checkpoint in taken_over_at.items():
            if checkpoint and self._blobs(checkpoint).get(path) in committed[path]:
                continue
            # A file's id in a checkpoint differs from its id in a repository that has filters, or another hash.
            content = self.checkpoints.snapshots.content(checkpoint, path) if checkpoint else None
            if content is None:
                drafts.add(path)
            else:
                to_convert[path] = content
        drafts |= {path for path, blob in self.filters.blob_ids(to_convert).items() if blob not in committed[path]}
        # A draft that was renamed would be committed under its new name, so neither name may be staged at all.
        self._moved_drafts = {path for pair in renames if pair[0] in drafts for path in pair}
        return (drafts | self._moved_drafts) & set(paths)

    def _committed_blobs(
        self, paths: Iterable[str], in_head: dict[str, Entry], head: str | None
    ) -> dict[str, set[str | None]]:
        """Collect each file's versions from the mission's start to HEAD. None stands for the file's absence."""
        versions: dict[str, set[str | None]] = defaultdict(set)
        for path in paths:
            versions[path].add(in_head[path].blob if path in in_head else None)
        first = self.operator.first_commit
        commits = self.repository.try_git("rev-list", head, *([f"^{first}"] if first else [])) if head else None
        options = ("--stdin", "-r", "-z", "--root", "--relative", "--no-commit-id")
        fields = (
            self.repository.git("diff-tree", *options, stdin=f"{commits}\n".encode()).split("\0") if commits else []
        )
        for line, path in zip(fields[:-1:2], fields[1::2], strict=True):
            versions[path] |= {blob if blob.strip("0") else None for blob in line.split()[2:4]}
        return versions

    def _stage_whole(self, paths: list[str], in_head: dict[str, Entry]) -> None:
        present = self._blobs(self.new)
        removed = {path for path in paths if path not in present}
        self.repository.set_entries(dict.fromkeys(removed), self.index)
        # A file cannot be added where the tree keeps a folder, or under a name that the tree keeps as a file.
        files = in_head.keys() - removed
        folders = {
            folder for parent in {path.rpartition("/")[0] for path in files} for folder in _folders_above(f"{parent}/_")
        }
        to_add: list[str] = []
        for path in (path for path in paths if path in present):
            is_blocked = path in folders or not files.isdisjoint(_folders_above(path))
            (self.staged.mixed if is_blocked else to_add).append(path)
        self.filters.add(to_add, self.index)

    def _stage_patches(self, paths: set[str], in_head: dict[str, Entry]) -> None:
        """Stage only the agents' lines of files that also hold a draft."""
        snapshots = self.checkpoints.snapshots
        contents = {path: content for path in paths if (content := snapshots.content(self.new, path)) is not None}
        blobs = self.filters.blob_ids(contents)
        for path in sorted(paths):
            if blobs.get(path) == (in_head[path].blob if path in in_head else None):
                continue  # Somebody has already committed the file as it stands.
            can_separate = path not in self._moved_drafts and _as_listed(path) not in self.operator.checkpoint_by_file
            if not (can_separate and self.repository.apply(self._patch(path), self.index)):
                self.staged.mixed.append(path)

    def _plan_index_changes(self, in_head: dict[str, Entry], in_index: dict[str, Entry], with_drafts: set[str]) -> None:
        """Set `index_changes`. A file is taken out of the commit if the operator's next commit would revert it."""
        in_commit = self.repository.entries(self.index)
        for path in in_head.keys() | in_commit.keys():
            before, staged, after = in_head.get(path), in_index.get(path), in_commit.get(path)
            if after in (before, staged):
                continue
            is_operators = path in with_drafts or (staged and staged.blob == self.operator.staged_blobs.get(path))
            if staged == before or not is_operators:
                self.staged.index_changes[path] = after
            elif merged := self._staged_with_patch(path, staged):
                self.staged.index_changes[path] = merged
            else:
                self.repository.set_entries({path: before}, self.index)
                self.staged.mixed.append(path)

    def _staged_with_patch(self, path: str, staged: Entry | None) -> Entry | None:
        """Add the agents' change to the version of a file that the operator staged, unless it is there already."""
        index, patch = self.filters.folder / "merge-index", self._patch(path)
        shutil.copyfile(self.index, index)
        self.repository.set_entries({path: staged}, index)
        if self.repository.apply(patch, index, "--reverse", "--check") or self.repository.apply(patch, index):
            return self.repository.entries(index).get(path)
        return None

    def _patch(self, path: str) -> bytes:
        return self.checkpoints.snapshots.git(
            "diff-tree", "-p", "--binary", self.old, self.new, "--", f":(literal){path}"
        )

    def _blobs(self, checkpoint: str) -> dict[str, str]:
        """The id of each file in a checkpoint, by path."""
        if checkpoint not in self._blobs_by_checkpoint:
            lines = os.fsdecode(self.checkpoints.snapshots.git("ls-tree", "-r", "-z", checkpoint)).split("\0")[:-1]
            parts = (line.partition("\t") for line in lines)
            self._blobs_by_checkpoint[checkpoint] = {path: fields.split()[2] for fields, _, path in parts}
        return self._blobs_by_checkpoint[checkpoint]


def _folders_above(path: str) -> list[str]:
    """List the folders that hold `path`, outermost first."""
    return [str(folder) for folder in reversed(PurePosixPath(path).parents)][1:]


def _as_listed(path: str) -> str:
    """Spell a path as a `Change` does, in which bytes that are not UTF-8 are replaced."""
    return os.fsencode(path).decode(errors="replace")
