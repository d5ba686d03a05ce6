"""`--commit`: the one place where gca writes to the user's repository."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from gca.files import GitFailed, git, git_path
from gca.store.checkpoints import Checkpoints

IN_PROGRESS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Committed(NamedTuple):
    id: str | None
    left_out: list[str]
    """Files in which the agent's change could not be told apart from the person's own."""


def commit(checkpoints: Checkpoints, old: str, new: str, message: str, theirs: set[str]) -> Committed:
    """Commit the change between two checkpoints, and nothing else that is uncommitted. No hook runs.

    `theirs` are files that a person changed in that time.
    """
    with tempfile.TemporaryDirectory() as folder:
        repository = _Repository(checkpoints.workspace, Path(folder, "index"))
        if busy := next(
            (
                name
                for name in IN_PROGRESS
                if (git_path(checkpoints.workspace, "--git-path", name) or Path(folder, name)).exists()
            ),
            None,
        ):
            raise GitFailed(f"git is in the middle of something ({busy})")
        head = repository.try_to("rev-parse", "-q", "--verify", "HEAD")
        repository.git("read-tree", head or "--empty")
        before, left_out, patches = repository.git("write-tree"), [], {}
        # A moved file would take the person's uncommitted text along.
        moves = checkpoints.renames(old, new)
        theirs = theirs | {
            p
            for move in moves
            if not repository.is_clean(move[0], checkpoints.snapshots.content(old, move[0]))
            for p in move
        }
        for path in (change.path for change in checkpoints.changes(old, new)):
            patches[path] = checkpoints.snapshots.git(
                "diff-tree", "-p", "--binary", old, new, "--", f":(literal){path}"
            )
            was = checkpoints.snapshots.content(old, path)
            if path in theirs or not repository.stage(path, was, patches[path]):
                left_out.append(path)
        if (tree := repository.git("write-tree")) == before:
            return Committed(None, left_out)
        made = repository.git(
            *repository.identity(), "commit-tree", tree, *["-p", head or ""] * bool(head), "-m", message
        )
        repository.git(*repository.identity(), "update-ref", "-m", "gca: commit", "HEAD", made, head or "")
    # The person's index follows the new HEAD, and keeps whatever they had staged.
    repository.index = None
    for path in patches.keys() - left_out:
        if repository.blob("", path) == repository.blob(before, path):
            repository.try_to("reset", "-q", "--", f":(literal){path}")
        else:
            repository.apply(patches[path])
    return Committed(made, left_out)


class _Repository:
    def __init__(self, workspace: Path, index: Path | None) -> None:
        self.workspace, self.index = workspace, index
        self.prefix = self.git("rev-parse", "--show-prefix")

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        env = {name: value for name, value in os.environ.items() if name.startswith(("GIT_AUTHOR_", "GIT_COMMITTER_"))}
        env |= {"GIT_INDEX_FILE": str(self.index)} if self.index else {}
        return os.fsdecode(
            git("-c", f"core.hooksPath={os.devnull}", *arguments, cwd=self.workspace, stdin=stdin, env=env)
        ).strip()

    def try_to(self, *arguments: str, stdin: bytes = b"") -> str | None:
        with contextlib.suppress(GitFailed):
            return self.git(*arguments, stdin=stdin)
        return None

    def identity(self) -> list[str]:
        return (
            [] if self.try_to("var", "GIT_AUTHOR_IDENT") else ["-c", "user.name=gca", "-c", "user.email=gca@localhost"]
        )

    def blob(self, tree: str, path: str) -> str | None:
        return self.try_to("rev-parse", "-q", "--verify", f"{tree}:{self.prefix}{path}")

    def is_clean(self, path: str, was: bytes | None) -> bool:
        return self.blob("", path) == (
            None if was is None else self.git("hash-object", f"--path={path}", "--stdin", stdin=was)
        )

    def stage(self, path: str, was: bytes | None, patch: bytes) -> bool:
        """A file that was clean goes in whole. One that was not gets only the patch."""
        if self.is_clean(path, was):
            return self.try_to("update-index", "--add", "--remove", "--replace", "--", path) is not None
        return self.blob("", path) == self.try_to("hash-object", "--", path) or self.apply(
            patch
        )  # the agent may have committed it

    def apply(self, patch: bytes) -> bool:
        top = ("-C", self.git("rev-parse", "--show-toplevel"), "apply", "--cached", f"--directory={self.prefix}")
        return any(self.try_to(*top, *looser, stdin=patch) is not None for looser in ((), ("-C1", "--unidiff-zero")))
