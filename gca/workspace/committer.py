"""Commits the agents' changes for `--commit`, and keeps track of the files that the operator changed between runs."""

import contextlib
import json
from collections.abc import Callable, Iterator

from gca.core.state.generation import State
from gca.store.layout import Store
from gca.util.files import write_atomically
from gca.util.git import GitFailed
from gca.workspace.checkpoints import Checkpoints, in_repository
from gca.workspace.commits import commit, unknown_to_repository


class Committer:
    def __init__(self, store: Store, checkpoints: Checkpoints, warn: Callable[[str], None]) -> None:
        self.checkpoints, self.warn = checkpoints, warn
        self.checkpoint_at_pause = store.checkpoint_at_pause
        self.changed_between_runs = store.changed_between_runs

    @contextlib.contextmanager
    def tracking_changes(self) -> Iterator[None]:
        """Mark the time in which gca changes the workspace. Any change outside that time counts as the operator's.

        This is tracked even when `--commit` is off, because a later run may turn it on.
        """
        if self.checkpoint_at_pause.is_file():
            with contextlib.suppress(GitFailed):
                changes = self.checkpoints.changes(self.checkpoint_at_pause.read_text(), self.checkpoints.take())
                self._add_operator_files({change.path for change in changes})
            self.checkpoint_at_pause.unlink()
        yield
        with contextlib.suppress(GitFailed, OSError):
            if in_repository(self.checkpoints.workspace):
                write_atomically(self.checkpoint_at_pause, self.checkpoints.take())

    def record_restore(self, old: str, new: str) -> None:
        """Count the files that a restore brings back as the operator's, unless the repository has their content.

        Such a file may hold a draft that the operator never meant to commit.
        """
        if in_repository(self.checkpoints.workspace):
            self._add_operator_files(unknown_to_repository(self.checkpoints, old, new))

    def commit(self, state: State, message: str) -> tuple[str | None, str | None]:
        """Commit the agents' changes since the last commit, and return the new checkpoint and the commit's id.

        The id is None if there was nothing to commit. Both are None if `--commit` is off, or if git failed.
        """
        base = state.mission.committed_checkpoint or state.mission.first_checkpoint
        if not state.setup.settings.commit or not base:
            return None, None
        try:
            checkpoint = self.checkpoints.take()
            committed = commit(self.checkpoints, base, checkpoint, message, self._operator_files())
        except GitFailed as error:
            self.warn(f"Nothing was committed, and the change waits for any later commit: {error}.")
            return None, None
        self.changed_between_runs.unlink(missing_ok=True)
        if committed.left_out:
            self.warn(f"Not committed, as your own changes are mixed in: {', '.join(committed.left_out[:10])}.")
        return checkpoint, committed.id

    def _add_operator_files(self, paths: set[str]) -> None:
        write_atomically(self.changed_between_runs, json.dumps(sorted(self._operator_files() | paths)))

    def _operator_files(self) -> set[str]:
        if not self.changed_between_runs.is_file():
            return set()
        return set(json.loads(self.changed_between_runs.read_text()))
