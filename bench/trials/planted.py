"""Plants a fault in a recorded handoff, and lets players at the bridge be the Shadow that has to find it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from bench.trials import TrialError
from bench.trials.bridge import MODEL
from bench.trials.runner import base_url, running_at_bridge
from bench.trials.workspace import VAULT
from gca import Fault, Reply, Request
from gca.commands.live_handoff import hand_off_live, state_after
from gca.commands.preflight.prompts import load_templates
from gca.core.schema import records as r
from gca.core.schema.settings import Settings
from gca.core.templates import result_renderer
from gca.models.connect import connect
from gca.runtime.stored_images import ModelWithImages
from gca.store.journal import Journal
from gca.store.layout import Store


class ShadowOnly:
    """The bridge's model, for the Shadow alone. The trial ends before the Primary would answer the audit."""

    def __init__(self, url: str) -> None:
        self._model = connect(Settings(model=f"openai-chat:{MODEL}", base_url=url, stall_timeout=3_600))
        self.info = self._model.info

    def complete(self, request: Request) -> Reply | Fault:
        return self._model.complete(request) if request.role == "shadow" else Fault("rejected", "the trial is over")


def review(folder: Path, generation: int, port: int, name: str, edits: Sequence[Sequence[str]]) -> str:
    """Return what the Shadow says of a handoff, once each (pattern, replacement) in `edits` has altered its record."""
    journal = Journal(Store.of_vault(folder / VAULT))
    entries = [_with_present_prompts(entry) for entry in journal.read(generation)]
    for pattern, replacement in edits:
        entries = _edited(entries, pattern, replacement)
    past = state_after(entries)
    if not past.handoff or past.handoff.cause == "finished":
        raise TrialError(f"Generation {generation} did not hand off. Choose an earlier one.")
    # The last diff comes just after the final thought, and before any of the Shadow's requests.
    last_diff = max(index for index, entry in enumerate(entries) if isinstance(entry.record, r.DiffWorkspace))
    with running_at_bridge(port, name, resume=False):
        model = ModelWithImages(ShadowOnly(base_url(port, name)), journal.blobs.find, result_renderer(load_templates()))
        handoff = hand_off_live(state_after(entries[:last_diff]), past, model).live
    return f"The look's notes: {handoff.shadow_notes or 'none'}\nThe audit's gaps: {handoff.gaps or 'none'}"


def _with_present_prompts(entry: r.Entry) -> r.Entry:
    if isinstance(record := entry.record, r.OpenGeneration | r.RunStarted):
        return replace(entry, record=replace(record, setup=replace(record.setup, templates=load_templates())))
    return entry


def _edited(entries: list[r.Entry], pattern: str, replacement: str) -> list[r.Entry]:
    def edit(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: edit(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [edit(each) for each in value]
        return re.sub(pattern, replacement, value) if isinstance(value, str) else value

    edited = msgspec.convert(edit(msgspec.to_builtins(entries)), list[r.Entry])
    if edited == entries:
        raise TrialError(f"Nothing in that generation's journal matches {pattern!r}.")
    return edited
