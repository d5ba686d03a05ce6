"""`--commit`: the one place where gca writes to the user's repository."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from gca.util.git import GitFailed, git, git_path
from gca.workspace.checkpoints import Checkpoints

IN_PROGRESS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Committed(NamedTuple):
    id: str | None
    left_out: list[str]
    """Files in which the agent's change could not be told apart from the person's own."""


def commit(checkpoints: Checkpoints, old: str, new: str, message: str, theirs: set[str]) -> Committed:
    """Commit the change between two checkpoints, and nothing else that is uncommitted. No hook runs.

    `theirs` are files that a person changed in that time.
    """
    snapshots = checkpoints.snapshots
    with tempfile.TemporaryDirectory() as folder:
        repository = _Repository(checkpoints.workspace, Path(folder, "index"))
        if busy := next(filter(repository.has, IN_PROGRESS), None):
            raise GitFailed(f"git is in the middle of something ({busy})")
        head = repository.try_to("rev-parse", "-q", "--verify", "HEAD")
        repository.git("read-tree", head or "--empty")
        before, left_out, patches = repository.git("write-tree"), [], {}
        # A moved file would take the person's uncommitted text along.
        for source, target in checkpoints.renames(old, new):
            if not repository.is_clean(source, snapshots.content(old, source)):
                theirs = theirs | {source, target}
        for path in (change.path for change in checkpoints.changes(old, new)):
            patches[path] = snapshots.git("diff-tree", "-p", "--binary", old, new, "--", f":(literal){path}")
            if path in theirs or not repository.stage(path, snapshots.content(old, path), patches[path]):
                left_out.append(path)
        if (tree := repository.git("write-tree")) == before:
            return Committed(None, left_out)
        parent = ["-p", head] if head else []
        made = repository.git(*repository.identity(), "commit-tree", tree, *parent, "-m", message)
        repository.git(*repository.identity(), "update-ref", "-m", "gca: commit", "HEAD", made, head or "")
    # The person's index follows the new HEAD, and keeps whatever they had staged.
    repository.index = None
    for path in patches.keys() - left_out:
        if repository.blob("", path) == repository.blob(before, path):
            repository.try_to("reset", "-q", "--", f":(literal){path}")
        else:
            repository.apply(patches[path])
    return Committed(made, left_out)


def unknown_to_repository(checkpoints: Checkpoints, old: str, new: str) -> set[str]:
    """Files that differ between two checkpoints, and whose later content the user's repository has never held."""
    paths = [change.path for change in checkpoints.changes(old, new) if change.status != "removed"]
    # Both are content-addressed, so a blob has one id in the two.
    listing = checkpoints.snapshots.git("ls-tree", "-r", "-z", new).decode(errors="replace").split("\0")[:-1]
    blobs = {path: about.split()[2] for about, _, path in (line.partition("\t") for line in listing)}
    asked = "".join(f"{blobs[path]}\n" for path in paths).encode()
    answers = git("cat-file", "--batch-check", cwd=checkpoints.workspace, stdin=asked).splitlines()
    return {path for path, answer in zip(paths, answers, strict=True) if answer.endswith(b" missing")}


class _Repository:
    def __init__(self, workspace: Path, index: Path | None) -> None:
        self.workspace, self.index = workspace, index
        self.prefix = self.git("rev-parse", "--show-prefix")

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        env = {name: value for name, value in os.environ.items() if name.startswith(("GIT_AUTHOR_", "GIT_COMMITTER_"))}
        env |= {"GIT_INDEX_FILE": str(self.index)} if self.index else {}
        output = git("-c", f"core.hooksPath={os.devnull}", *arguments, cwd=self.workspace, stdin=stdin, env=env)
        return os.fsdecode(output).strip()

    def has(self, name: str) -> bool:
        path = git_path(self.workspace, "--git-path", name)
        return path is not None and path.exists()

    def try_to(self, *arguments: str, stdin: bytes = b"") -> str | None:
        with contextlib.suppress(GitFailed):
            return self.git(*arguments, stdin=stdin)
        return None

    def identity(self) -> list[str]:
        if self.try_to("var", "GIT_AUTHOR_IDENT"):
            return []
        return ["-c", "user.name=gca", "-c", "user.email=gca@localhost"]

    def blob(self, tree: str, path: str) -> str | None:
        return self.try_to("rev-parse", "-q", "--verify", f"{tree}:{self.prefix}{path}")

    def is_clean(self, path: str, was: bytes | None) -> bool:
        blob = None if was is None else self.git("hash-object", f"--path={path}", "--stdin", stdin=was)
        return self.blob("", path) == blob

    def stage(self, path: str, was: bytes | None, patch: bytes) -> bool:
        """A file that was clean goes in whole. One that was not gets only the patch."""
        if self.is_clean(path, was):
            return self.try_to("update-index", "--add", "--remove", "--replace", "--", path) is not None
        committed_by_agent = self.blob("", path) == self.try_to("hash-object", "--", path)
        return committed_by_agent or self.apply(patch)

    def apply(self, patch: bytes) -> bool:
        top = ("-C", self.git("rev-parse", "--show-toplevel"), "apply", "--cached", f"--directory={self.prefix}")
        return any(self.try_to(*top, *looser, stdin=patch) is not None for looser in ((), ("-C1", "--unidiff-zero")))
