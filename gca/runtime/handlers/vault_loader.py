"""Reads what a birth needs from the vault and the workspace."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from gca.core.schema import records as r
from gca.core.schema.briefing import Orientation
from gca.core.schema.handoff import FinalThought
from gca.core.schema.results import Embed
from gca.core.state.generation import State
from gca.runtime.handlers.embed_loader import load_embeds
from gca.runtime.recorder import Recorder
from gca.store.snapshots import NoteSnapshots
from gca.util.git import GitFailed
from gca.vault.knowledge import Knowledge
from gca.vault.layout import Vault
from gca.vault.link_resolver import LinkResolver
from gca.vault.notes import read_text
from gca.vault.wikilinks import links_in
from gca.workspace.guides import workspace_guides
from gca.workspace.linked_notes import linked_notes
from gca.workspace.orientation import read_orientation
from gca.workspace.workspace import Workspace

PREVIEW_SECONDS = 300  # A provider's cache lasts about this long.


class _Previewed(NamedTuple):
    orientation: Orientation
    at: float


@dataclass
class VaultLoader:
    vault: Vault
    workspace: Workspace
    knowledge: Knowledge
    note_snapshots: NoteSnapshots
    recorder: Recorder
    _previewed: _Previewed | None = None
    _embeds: dict[tuple[str, int], tuple[Embed, ...]] = field(default_factory=dict)
    """The embeds by objective and lifespan. Each is read once, so an agent cannot replace what later agents see."""

    def load(self, decision: r.LoadVault, state: State) -> r.VaultLoaded:
        workspace, handoff = self.workspace, state.mission.handoff
        workspace.undo_tampering()
        self.vault.create_missing_files()
        thought, facts = (handoff.thought, handoff.facts) if handoff else (FinalThought(), ())
        memory = self.knowledge.load_for_birth(decision.tokens, thought, facts)
        loaded = replace(
            self._with_briefing(memory, self._orientation(), state),
            checkpoint=workspace.try_checkpoint(),
            ignored_fingerprint=workspace.checkpoints.ignored_fingerprint,
            notes_snapshot=self._snapshot_notes(),
        )
        if loaded.checkpoint:
            workspace.packing.start_if_due(state)
        return loaded

    def preview(self, decision: r.PreviewVault, state: State) -> r.VaultPreviewed:
        self.vault.create_missing_files()
        memory = self.knowledge.load_for_birth(decision.tokens, decision.thought, decision.facts, unsaved=True)
        orientation = read_orientation(self.workspace)
        self._previewed = _Previewed(orientation, time.time())
        return r.VaultPreviewed(self._with_briefing(memory, orientation, state))

    def _orientation(self) -> Orientation:
        """Return the orientation that the Shadow has just audited, if there is one.

        A background job may have made a file since, or midnight may have passed. The birth would then differ from the
        audited one, and could not be read from the provider's cache.
        """
        previewed, self._previewed = self._previewed, None
        if previewed and time.time() - previewed.at < PREVIEW_SECONDS:
            return previewed.orientation
        return read_orientation(self.workspace)

    def _with_briefing(self, memory: r.VaultLoaded, orientation: Orientation, state: State) -> r.VaultLoaded:
        workspace, links = self.workspace, links_in(state.mission.objective.text)
        resolver = LinkResolver(self.vault, workspace.root, workspace.access.can_change)
        if (key := (state.mission.objective.text, state.lifespan)) not in self._embeds:
            self._embeds[key] = load_embeds(links, resolver, workspace, state.lifespan)
        return replace(
            memory,
            rules=workspace.secrets.mask(read_text(self.vault.rules).strip()),
            guides=workspace_guides(workspace),
            linked_notes=linked_notes(links, resolver, workspace),
            embeds=self._embeds[key],
            orientation=orientation,
        )

    def _snapshot_notes(self) -> str | None:
        try:
            return self.note_snapshots.take_of(*self.vault.birth_notes)
        except (GitFailed, OSError) as error:
            self.recorder.warn_once(f"The vault's notes have no snapshot, so no fork: {error}.")
            return None
