"""Makes the commits for `--commit`. No other module changes the history or the index of the user's repository."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from gca.util.git import GitFailed, git, git_path
from gca.workspace.checkpoints import Checkpoints

# git keeps one of these in its directory while a merge, cherry-pick, revert or rebase is unfinished.
IN_PROGRESS_MARKERS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Committed(NamedTuple):
    id: str | None
    left_out: list[str]
    """These files were not committed, because the agent's change could not be told apart from the operator's."""


def commit(checkpoints: Checkpoints, old: str, new: str, message: str, operator_files: set[str]) -> Committed:
    """Commit the change between two checkpoints, and nothing else that is uncommitted. No hook runs.

    `operator_files` are the files that the operator changed between the two. They are not committed.
    """
    with tempfile.TemporaryDirectory() as folder:
        # The commit is built in a temporary index, so that it includes nothing that the operator has staged.
        repository = _Repository(checkpoints.workspace, Path(folder, "index"))
        for marker in IN_PROGRESS_MARKERS:
            if repository.has_git_file(marker):
                raise GitFailed(f"git is in the middle of something ({marker})")
        head = repository.try_git("rev-parse", "-q", "--verify", "HEAD")
        repository.git("read-tree", head or "--empty")
        old_tree = repository.git("write-tree")
        staged, left_out = _stage_changes(repository, checkpoints, old, new, operator_files)
        new_tree = repository.git("write-tree")
        if new_tree == old_tree:
            return Committed(None, left_out)
        parent = ["-p", head] if head else []
        commit_id = repository.git(*repository.identity_options(), "commit-tree", new_tree, *parent, "-m", message)
        repository.git(*repository.identity_options(), "update-ref", "-m", "gca: commit", "HEAD", commit_id, head or "")
    repository.index = None  # From here on, git uses the repository's own index.
    _update_operator_index(repository, old_tree, staged)
    return Committed(commit_id, left_out)


def _stage_changes(
    repository: "_Repository", checkpoints: Checkpoints, old: str, new: str, operator_files: set[str]
) -> tuple[dict[str, bytes], list[str]]:
    """Stage the agent's changes. Return the patch of each file that was staged, and the files that were left out."""
    snapshots = checkpoints.snapshots
    excluded = set(operator_files)
    # A renamed file is left out if it had uncommitted changes, because they would be committed under its new name.
    for source, target in checkpoints.renames(old, new):
        if not repository.matches_index(source, snapshots.content(old, source)):
            excluded |= {source, target}
    staged, left_out = {}, []
    for change in checkpoints.changes(old, new):
        path = change.path
        patch = snapshots.git("diff-tree", "-p", "--binary", old, new, "--", f":(literal){path}")
        if path not in excluded and repository.stage(path, snapshots.content(old, path), patch):
            staged[path] = patch
        else:
            left_out.append(path)
    return staged, left_out


def _update_operator_index(repository: "_Repository", old_tree: str, patches: dict[str, bytes]) -> None:
    """Bring the committed changes into the repository's own index, and keep whatever the operator had staged."""
    for path, patch in patches.items():
        if repository.staged_blob(path) == repository.blob(old_tree, path):
            repository.try_git("reset", "-q", "--", f":(literal){path}")
        else:
            repository.apply(patch)


def unknown_to_repository(checkpoints: Checkpoints, old: str, new: str) -> set[str]:
    """Find the files that differ between two checkpoints, and whose content in `new` the user's repository lacks."""
    paths = [change.path for change in checkpoints.changes(old, new) if change.status != "removed"]
    # git names a blob by its content, so an id from a checkpoint can be looked up in the user's repository.
    listing = checkpoints.snapshots.git("ls-tree", "-r", "-z", new).decode(errors="replace").split("\0")[:-1]
    blob_ids = {}
    for line in listing:
        mode_type_and_id, _, path = line.partition("\t")
        blob_ids[path] = mode_type_and_id.split()[2]
    query = "".join(f"{blob_ids[path]}\n" for path in paths).encode()
    answers = git("cat-file", "--batch-check", cwd=checkpoints.workspace, stdin=query).splitlines()
    return {path for path, answer in zip(paths, answers, strict=True) if answer.endswith(b" missing")}


class _Repository:
    """Runs git in the user's repository, with no hooks. If `index` is set, git uses it in place of the usual one."""

    def __init__(self, workspace: Path, index: Path | None) -> None:
        self.workspace, self.index = workspace, index
        self.prefix = self.git("rev-parse", "--show-prefix")

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        env = {name: value for name, value in os.environ.items() if name.startswith(("GIT_AUTHOR_", "GIT_COMMITTER_"))}
        if self.index:
            env["GIT_INDEX_FILE"] = str(self.index)
        output = git("-c", f"core.hooksPath={os.devnull}", *arguments, cwd=self.workspace, stdin=stdin, env=env)
        return os.fsdecode(output).strip()

    def has_git_file(self, name: str) -> bool:
        path = git_path(self.workspace, "--git-path", name)
        return path is not None and path.exists()

    def try_git(self, *arguments: str, stdin: bytes = b"") -> str | None:
        with contextlib.suppress(GitFailed):
            return self.git(*arguments, stdin=stdin)
        return None

    def identity_options(self) -> list[str]:
        """Return the options that make gca the author, or none if git already has an author."""
        if self.try_git("var", "GIT_AUTHOR_IDENT"):
            return []
        return ["-c", "user.name=gca", "-c", "user.email=gca@localhost"]

    def blob(self, tree: str, path: str) -> str | None:
        return self.try_git("rev-parse", "-q", "--verify", f"{tree}:{self.prefix}{path}")

    def staged_blob(self, path: str) -> str | None:
        return self.blob("", path)

    def matches_index(self, path: str, content: bytes | None) -> bool:
        """Tell whether the index holds `content` for this file. None stands for a file that does not exist."""
        blob = None if content is None else self.git("hash-object", f"--path={path}", "--stdin", stdin=content)
        return self.staged_blob(path) == blob

    def stage(self, path: str, old_content: bytes | None, patch: bytes) -> bool:
        """Stage the agent's change to one file, and tell whether that worked.

        If the file had no uncommitted changes before, it is staged whole. Otherwise only the patch is staged.
        """
        if self.matches_index(path, old_content):
            return self.try_git("update-index", "--add", "--remove", "--replace", "--", path) is not None
        committed_by_agent = self.staged_blob(path) == self.try_git("hash-object", "--", path)
        return committed_by_agent or self.apply(patch)

    def apply(self, patch: bytes) -> bool:
        """Apply a patch to the index, and tell whether that worked. A second try requires less context to match."""
        top = self.git("rev-parse", "--show-toplevel")
        command = ("-C", top, "apply", "--cached", f"--directory={self.prefix}")
        if self.try_git(*command, stdin=patch) is not None:
            return True
        return self.try_git(*command, "-C1", "--unidiff-zero", stdin=patch) is not None
