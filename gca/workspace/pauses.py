"""Notices what the operator changed in the workspace between two runs."""

import contextlib
import json
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gca.core.schema.results import Change, PauseChange, RepositoryState
from gca.core.state.generation import State
from gca.core.text import clean
from gca.store.layout import Store
from gca.util.files import write_atomically
from gca.util.git import GitFailed
from gca.workspace.checkpoints import Checkpoints, in_repository
from gca.workspace.commit_log import CommitLog
from gca.workspace.repository import Repository

MAX_FILES_NAMED = 30
TOUCH_SECONDS = 1.0


@dataclass(frozen=True)
class Pauses:
    store: Store
    checkpoints: Checkpoints

    def change_since_last_run(self, state: State) -> PauseChange | None:
        """Describe what differs from how the last run left the workspace, and count it as the operator's work."""
        files, now = self.note_operator_files(state), self._repository_state()
        try:
            before = msgspec.json.decode(self.store.repository_at_pause.read_bytes(), type=RepositoryState)
        except (OSError, ValueError):
            before = now
        return PauseChange(files[:MAX_FILES_NAMED], len(files), before, now) if files or before != now else None

    def note_operator_files(self, state: State) -> tuple[Change, ...]:
        """List the files that changed since the last run, and keep them out of the next commit."""
        with contextlib.suppress(GitFailed):
            if self.store.checkpoint_at_pause.is_file():
                now = self.checkpoints.take()
                return self._note(self.checkpoints.changes(self.store.checkpoint_at_pause.read_text(), now), now)
            if self.store.repository_at_pause.is_file():
                return self._note_files_changed_after_crash(state)
        return ()

    def note_restore(self, old: str, new: str) -> None:
        """Count the files that a restore brings back as the operator's, since one may hold a draft."""
        self._note(tuple(change for change in self.checkpoints.changes(old, new) if change.status != "removed"), new)

    def mark_files(self) -> None:
        """Record the files as they stand. From now on, any change to them counts as the operator's."""
        with contextlib.suppress(GitFailed, OSError):
            write_atomically(self.store.checkpoint_at_pause, self.checkpoints.take())

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Mark the time in which a run changes the workspace.

        A run that crashes cannot record how it left the files. So it keeps touching a file, whose time then tells when
        it died.
        """
        ended = threading.Event()

        def keep_touching() -> None:
            while not ended.wait(TOUCH_SECONDS):
                with contextlib.suppress(OSError):
                    os.utime(self.store.repository_at_pause)

        self._mark_repository()
        self.store.checkpoint_at_pause.unlink(missing_ok=True)
        threading.Thread(target=keep_touching, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
        with contextlib.suppress(OSError):
            self._mark_repository()
        self.mark_files()

    def _note_files_changed_after_crash(self, state: State) -> tuple[Change, ...]:
        died_by = self.store.repository_at_pause.stat().st_mtime + 2 * TOUCH_SECONDS
        if not (earlier := (state.loaded and state.loaded.checkpoint) or state.mission.first_checkpoint):
            return ()
        now, workspace = self.checkpoints.take(), self.checkpoints.workspace
        changes = self.checkpoints.changes(earlier, now)
        # The time at which a file was removed is not known, so only files that exist are judged.
        return self._note(tuple(change for change in changes if _written_at(workspace / change.path) > died_by), now)

    def _note(self, changes: tuple[Change, ...], checkpoint: str) -> tuple[Change, ...]:
        if changes:
            log = CommitLog.load(self.store)
            log.settle(Repository(self.checkpoints.workspace))
            log.add_operator_files((change.path for change in changes), checkpoint)
            log.save(self.store)
        return changes

    def _mark_repository(self) -> None:
        write_atomically(self.store.repository_at_pause, json.dumps(msgspec.to_builtins(self._repository_state())))

    def _repository_state(self) -> RepositoryState:
        if not in_repository(self.checkpoints.workspace):
            return RepositoryState()
        repository = Repository(self.checkpoints.workspace)
        return RepositoryState(clean(repository.branch()), repository.head() or "", len(repository.stash()))


def _written_at(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except OSError:
        return 0
