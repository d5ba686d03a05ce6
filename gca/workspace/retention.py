"""Decides which checkpoints are never pruned, and packs the store while the mission goes on."""

import contextlib
import json
import threading
from collections.abc import Callable

from gca.core.state.generation import State
from gca.store.packing import Packer
from gca.util.git import GitFailed
from gca.workspace.checkpoints import Checkpoints
from gca.workspace.commit_log import CommitLog
from gca.workspace.comparing import extras_folder

KEPT_SAVE_POINTS = 3
SECONDS_TO_FINISH = 5  # A run that ends waits this long for packing. The next run starts an unfinished one again.


def kept_checkpoints(checkpoints: Checkpoints, state: State) -> set[str]:
    """List the checkpoints that the quota never removes. Any tree in the store's git directory may be added here."""
    store, mission = checkpoints.store, state.mission
    kept = [
        mission.first_checkpoint,
        mission.committed_checkpoint,
        mission.item_checkpoint,
        *(CommitLog.load(store).checkpoints() if state.setup.settings.commit else ()),
        mission.handoff.checkpoint if mission.handoff else None,
        state.loaded.checkpoint if state.loaded else None,
        checkpoints.rules.latest().checkpoint,
    ]
    if store.checkpoint_at_pause.is_file():
        kept.append(store.checkpoint_at_pause.read_text().strip())
    save_points = sorted(store.saved_by_restore.glob("saved-*"), key=lambda path: (len(path.name), path.name))
    for path in save_points[-KEPT_SAVE_POINTS:]:
        with contextlib.suppress(ValueError, LookupError, TypeError):  # A damaged save point cannot be restored.
            kept.append(json.loads(path.read_bytes())["checkpoint"])
    return {checkpoint for checkpoint in kept if checkpoint}


class BackgroundPacking:
    def __init__(self, checkpoints: Checkpoints, warn_from_other_thread: Callable[[str], None]) -> None:
        self.checkpoints, self.warn = checkpoints, warn_from_other_thread
        self._running: tuple[threading.Thread, Packer] | None = None
        self._has_failed = False

    def start_if_due(self, state: State) -> None:
        """Call this just after a birth's checkpoint. That is then the latest one, which is always kept."""
        if self._has_failed or (self._running and self._running[0].is_alive()):
            return
        snapshots, quota = self.checkpoints.snapshots, state.setup.settings.checkpoint_quota
        try:
            packer = Packer(snapshots, extras_folder(snapshots), quota, kept_checkpoints(self.checkpoints, state))
            if packer.is_due():
                self._running = threading.Thread(target=self._pack, args=[packer], daemon=True), packer
                self._running[0].start()
        except (GitFailed, OSError) as error:
            self._fail(error)

    def close(self) -> None:
        if self._running:
            thread, packer = self._running
            thread.join(SECONDS_TO_FINISH)
            packer.cancelled.set()

    def _pack(self, packer: Packer) -> None:
        try:
            packer.run()
        except (GitFailed, OSError) as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        self._has_failed = True
        self.warn(f"The checkpoints could not be packed, so they may outgrow `checkpoint_quota`: {error}.")
