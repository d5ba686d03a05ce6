"""What `--commit` has to remember between runs. It is kept even when the setting is off, since a run may turn it on."""

import json
from collections.abc import Iterable

import msgspec

from gca.errors import DamagedStore
from gca.store.layout import Store
from gca.util.files import write_atomically
from gca.workspace.repository import Repository


class Commit(msgspec.Struct, frozen=True):
    id: str | None
    """It is None if there was nothing to commit."""
    checkpoint: str
    occasion: str
    """It names the order or the finish that the commit is for, so that a repeat after a crash is recognised."""


class CommitLog(msgspec.Struct):
    branch: str | None = None
    """The branch that commits may go to. It is empty for a detached HEAD, and None until a repository has been seen."""
    first_commit: str | None = None
    staged_at_start: dict[str, str] = {}
    operator_files: dict[str, str | None] = {}
    """The files that the operator changed since the last commit, each with the checkpoint in which it was found so."""
    last: Commit | None = None
    pending: Commit | None = None
    """The branch was about to be moved to this commit. Only the repository knows whether it was."""

    @classmethod
    def load(cls, store: Store) -> "CommitLog":
        try:
            if store.commit_log.is_file():
                return msgspec.convert(json.loads(store.commit_log.read_text()), cls)
            if store.changed_between_runs.is_file():
                return cls(operator_files=dict.fromkeys(json.loads(store.changed_between_runs.read_text())))
        except ValueError as error:
            raise DamagedStore(
                f"{store.commit_log} is damaged. Commit or stash your own work, then delete it."
            ) from error
        return cls()

    def save(self, store: Store) -> None:
        write_atomically(store.commit_log, json.dumps(msgspec.to_builtins(self)))

    def add_operator_files(self, paths: Iterable[str], checkpoint: str) -> None:
        self.operator_files |= dict.fromkeys(paths, checkpoint)

    def settle(self, repository: Repository) -> None:
        """Find out whether a commit that a crash cut short reached the branch."""
        if self.pending and self.pending.id and repository.is_ancestor(self.pending.id, "HEAD"):
            self.record(self.pending)
        self.pending = None

    def record(self, commit: Commit) -> None:
        self.last, self.pending, self.operator_files = commit, None, {}
