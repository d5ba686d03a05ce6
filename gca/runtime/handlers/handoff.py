"""Reads the vault and the workspace for a birth, and writes a handoff back."""

from pathlib import Path

from msgspec.structs import replace

from gca.core.schema import records as r
from gca.core.schema.mission import Change
from gca.core.state.generation import State
from gca.core.text import clean, clip, one_line
from gca.errors import BadInput
from gca.runtime.handlers.tools import Workbench
from gca.runtime.operator.inbox_reader import Desk
from gca.store.snapshots import NoteSnapshots
from gca.tools import ToolError
from gca.util.files import write_atomically
from gca.util.git import GitFailed
from gca.vault.handoffs import current_state, history_note
from gca.vault.layout import Vault
from gca.vault.notes import read_text
from gca.workspace.checkpoints import Checkpoints
from gca.workspace.committer import Committer

GUIDES = ("AGENTS.md", "CLAUDE.md")
SCRATCH_BYTES = 200_000


class Scribe:
    def __init__(self, vault: Vault, store: Path, bench: Workbench, desk: Desk) -> None:
        self.vault, self.bench, self.desk, self.recorder = vault, bench, desk, desk.recorder
        self.workspace = bench.access.workspace
        self.checkpoints = Checkpoints(store, self.workspace, vault.root, bench.access.hidden)
        self.committer = Committer(store, self.checkpoints, self.recorder.warn)
        self.notes = NoteSnapshots(store, vault.root)
        self.current_state = desk.current_state

    def gather(self, tokens: int) -> r.VaultLoaded:
        self.bench.settle()
        self.vault.create_missing_files()
        guide = next((name for name in GUIDES if (self.workspace / name).exists()), GUIDES[0])
        return replace(
            self.bench.knowledge.gather(tokens),
            rules=self.bench.secrets.mask(read_text(self.vault.rules).strip()),
            guide=self._guide(guide),
            guide_name=guide,
            checkpoint=self._checkpoint(),
            unseen=self.checkpoints.unseen,
            notes=self._snapshot_notes(),
        )

    def survey(self, state: State) -> r.WorkspaceDiffed:
        born, now = state.gathered.checkpoint if state.gathered else None, self._checkpoint()
        return r.WorkspaceDiffed(
            now,
            self.changes(born, now),
            self.checkpoints.unseen,
            self._scratch() if state.retired and not state.seat else "",
            self.bench.jobs.listed(),
        )

    def publish(self, state: State) -> r.HandoffPublished:
        """Safe to repeat, as a crash may cut it short."""
        handoff = state.handoff
        assert handoff
        self.bench.knowledge.file(*handoff.facts)
        committed = None
        if handoff.cause == "finished":
            committed, _ = self.committer.commit(state, one_line(state.mission.objective.text, 72))
        links = self.bench.knowledge.links(state)
        if not (note := self.vault.generation(handoff.generation)).exists():
            write_atomically(note, history_note(state, links))
        text = current_state(handoff)
        if not self.current_state.holds(text) and self.current_state.is_edited():
            self.desk.take_edit()
            copy = self.vault.set_aside(self.vault.current_state)
            self.recorder.warn(f"Current_State.md was edited, and a handoff replaces it. Your version is in {copy}.")
        self.current_state.write(text)
        # Anything written since the survey is not in the handoff, and stays.
        if handoff.scratch and self._scratch() == handoff.scratch:
            if self.vault.scratch.stat().st_size > SCRATCH_BYTES:
                self.vault.set_aside(self.vault.scratch)
            self.vault.scratch.write_bytes(b"")
        return r.HandoffPublished(self.bench.knowledge.fingerprint(), links, committed)

    def changes(self, old: str | None, new: str | None) -> tuple[Change, ...] | None:
        try:
            return self.checkpoints.changes(old, new) if old and new else None
        except GitFailed as error:
            self.recorder.warn_once(f"The workspace's changes could not be listed: {error}.")
            return None

    def _checkpoint(self) -> str | None:
        try:
            checkpoint = self.checkpoints.take()
        except (GitFailed, OSError) as error:
            self.recorder.warn_once(f"The workspace has no checkpoint, so no diff or restore: {error}.")
            return None
        if skipped := self.checkpoints.skipped:
            self.recorder.warn_once(
                f"Checkpoints leave out files that are too large or unreadable: {', '.join(skipped[:5])}."
            )
        return checkpoint

    def _snapshot_notes(self) -> str | None:
        try:
            return self.notes.of(*self.vault.birth_notes)
        except (GitFailed, OSError) as error:
            self.recorder.warn_once(f"The vault's notes have no snapshot, so no fork: {error}.")
            return None

    def _guide(self, name: str) -> str:
        try:
            path = self.bench.access.for_reading(name)
            return self.bench.secrets.mask(clip(read_text(path), 30_000)) if path.exists() else ""
        except (BadInput, ToolError) as error:
            self.recorder.warn_once(f"{name} is left out: {error}")
            return ""

    def _scratch(self) -> str:
        if not self.vault.scratch.is_file():
            return ""
        with self.vault.scratch.open("rb") as file:
            return self.bench.secrets.mask(clean(file.read(SCRATCH_BYTES).decode(errors="replace"))).strip()
