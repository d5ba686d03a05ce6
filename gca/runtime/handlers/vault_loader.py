"""Reads what a birth needs from the vault and the workspace."""

from dataclasses import dataclass

from msgspec.structs import replace

from gca.core.schema import records as r
from gca.core.schema.handoff import FinalThought
from gca.core.state.generation import State
from gca.core.text import clip
from gca.errors import BadInput, ToolError
from gca.runtime.recorder import Recorder
from gca.store.snapshots import NoteSnapshots
from gca.util.git import GitFailed
from gca.vault.knowledge import Knowledge
from gca.vault.layout import Vault
from gca.vault.notes import read_text
from gca.workspace.workspace import Workspace

GUIDE_NAMES = ("AGENTS.md", "CLAUDE.md")  # The first of these that exists in the workspace is read.
MAX_GUIDE_TOKENS = 30_000


@dataclass(frozen=True)
class VaultLoader:
    vault: Vault
    workspace: Workspace
    knowledge: Knowledge
    note_snapshots: NoteSnapshots
    recorder: Recorder

    def load(self, decision: r.LoadVault, state: State) -> r.VaultLoaded:
        workspace, handoff = self.workspace, state.mission.handoff
        workspace.undo_tampering()
        self.vault.create_missing_files()
        thought, facts = (handoff.thought, handoff.facts) if handoff else (FinalThought(), ())
        loaded = replace(
            self._with_rules_and_guide(self.knowledge.load_for_birth(decision.tokens, thought, facts)),
            checkpoint=workspace.try_checkpoint(),
            ignored_fingerprint=workspace.checkpoints.ignored_fingerprint,
            notes_snapshot=self._snapshot_notes(),
        )
        if loaded.checkpoint:
            workspace.packing.start_if_due(state)
        return loaded

    def preview(self, decision: r.PreviewVault) -> r.VaultPreviewed:
        self.vault.create_missing_files()
        memory = self.knowledge.load_for_birth(decision.tokens, decision.thought, decision.facts, unsaved=True)
        return r.VaultPreviewed(self._with_rules_and_guide(memory))

    def _with_rules_and_guide(self, loaded: r.VaultLoaded) -> r.VaultLoaded:
        workspace = self.workspace
        guide_name = next((name for name in GUIDE_NAMES if (workspace.root / name).exists()), GUIDE_NAMES[0])
        rules = workspace.secrets.mask(read_text(self.vault.rules).strip())
        return replace(loaded, rules=rules, guide=self._read_guide(guide_name), guide_name=guide_name)

    def _read_guide(self, name: str) -> str:
        try:
            path = self.workspace.access.for_reading(name)
            return self.workspace.secrets.mask(clip(read_text(path), MAX_GUIDE_TOKENS)) if path.exists() else ""
        except (BadInput, ToolError) as error:
            self.recorder.warn_once(f"{name} is left out: {error}")
            return ""

    def _snapshot_notes(self) -> str | None:
        try:
            return self.note_snapshots.take_of(*self.vault.birth_notes)
        except (GitFailed, OSError) as error:
            self.recorder.warn_once(f"The vault's notes have no snapshot, so no fork: {error}.")
            return None
