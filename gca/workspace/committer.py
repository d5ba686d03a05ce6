"""`--commit`, and telling the agents' changes from those that a person made between runs."""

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
        self.paused_at, self.theirs = store.checkpoint_at_pause, store.changed_between_runs

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """What changes outside of this is a person's. That holds with `--commit` off too, as it may be turned on."""
        if self.paused_at.is_file():
            with contextlib.suppress(GitFailed):
                changes = self.checkpoints.changes(self.paused_at.read_text(), self.checkpoints.take())
                self._add_theirs({change.path for change in changes})
            self.paused_at.unlink()
        yield
        with contextlib.suppress(GitFailed, OSError):
            if in_repository(self.checkpoints.workspace):
                write_atomically(self.paused_at, self.checkpoints.take())

    def rewound(self, old: str, new: str) -> None:
        """What a restore brings back may be a person's draft, unless the repository already holds it."""
        if in_repository(self.checkpoints.workspace):
            self._add_theirs(unknown_to_repository(self.checkpoints, old, new))

    def commit(self, state: State, message: str) -> tuple[str | None, str | None]:
        """The checkpoint that has now been committed, and the commit's id."""
        if not state.setup.settings.commit or not (
            base := state.mission.committed_checkpoint or state.mission.first_checkpoint
        ):
            return None, None
        try:
            made = commit(self.checkpoints, base, now := self.checkpoints.take(), message, self._theirs())
        except GitFailed as error:
            self.warn(f"Nothing was committed, and the change waits for any later commit: {error}.")
            return None, None
        self.theirs.unlink(missing_ok=True)
        if made.left_out:
            self.warn(f"Not committed, as your own changes are mixed in: {', '.join(made.left_out[:10])}.")
        return now, made.id

    def _add_theirs(self, paths: set[str]) -> None:
        write_atomically(self.theirs, json.dumps(sorted(self._theirs() | paths)))

    def _theirs(self) -> set[str]:
        return set(json.loads(self.theirs.read_text())) if self.theirs.is_file() else set()
