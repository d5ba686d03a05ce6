"""Adds to the objective, and accepts the operator's edits to it."""

from gca.commands.paused_mission import open_paused_mission
from gca.commands.preflight.objective import FOLLOW_UP, require_objective, save_objective
from gca.core.schema import records as r
from gca.core.schema.mission import Objective
from gca.errors import BadInput
from gca.sandbox.guard import Guard
from gca.sandbox.protected import Protected
from gca.vault.layout import Vault
from gca.vault.notes import read_text
from gca.vault.objective import describe_change, with_changes


def amend(vault: Vault, more: Objective) -> str:
    """Add `more` to the objective, and accept it and the protected files as they stand. Returns what changed."""
    with open_paused_mission(vault) as (history, recorder):
        text = read_text(vault.objective)
        written, pinned = require_objective(text, vault), history.state.mission.objective
        heading = f"{FOLLOW_UP} {written.text.count(FOLLOW_UP) + 1}\n\n"
        objective = Objective(
            written.text + (heading + more.text if more.text else ""),
            tuple(dict.fromkeys(written.verify + more.verify)),
            tuple(dict.fromkeys(written.protect + more.protect)),
        )
        text = with_changes(text, vault.objective, objective)
        objective = require_objective(text, vault)
        guard = Guard(vault, Protected(history.checkpoints.workspace, objective.protect, vault.root), recorder.warn)
        guard.protected.load()
        changed = guard.protected.changed()
        if objective == pinned and not changed:
            raise BadInput('Nothing has changed. Give a follow-up, as in gca amend "Now add a --verbose flag".')
        save_objective(vault, text)
        guard.protected.pin()
        if objective != pinned:
            recorder.record(r.ObjectiveAmended(objective, fresh_budget=bool(more.text) or history.state.done))
        accepted = [f"Protected as they now stand: {', '.join(changed[:10])}"] if changed else []
        return "\n".join(filter(None, [describe_change(pinned, objective), *accepted]))
