"""Adds to the objective, and accepts the operator's edits to it."""

from gca.commands.paused_mission import open_paused_mission
from gca.commands.preflight.objective import FOLLOW_UP_HEADING, require_objective, save_objective
from gca.core.schema import records as r
from gca.core.schema.mission import Objective
from gca.errors import BadInput
from gca.sandbox.guard import Guard
from gca.sandbox.protected import Protected
from gca.vault.layout import Vault
from gca.vault.notes import read_text
from gca.vault.objective import describe_change, with_changes
from gca.workspace.committer import accept_branch
from gca.workspace.repository import Repository


def amend(vault: Vault, more: Objective) -> str:
    """Add `more` to the objective, and accept the objective and the protected files as they are now.

    The result is a description of what changed.
    """
    with open_paused_mission(vault) as (history, recorder):
        text = read_text(vault.objective)
        pinned = history.state.mission.objective
        objective = _with_follow_up(require_objective(text, vault), more)
        text = with_changes(text, vault.objective, objective)
        objective = require_objective(text, vault)
        protected = Protected(history.checkpoints.workspace, objective.protect, vault.root)
        guard = Guard(vault, protected, recorder.warn, objective.protect_existing)
        guard.protected.load()
        changed = guard.protected.changed()
        branch = accept_branch(history.store, Repository(history.checkpoints.workspace))
        if objective == pinned and not changed and not branch:
            raise BadInput('Nothing has changed. Give a follow-up, as in gca amend "Now add a --verbose flag".')
        save_objective(vault, text)
        guard.pin_protected()
        if objective != pinned:
            recorder.record(r.ObjectiveAmended(objective, fresh_budget=bool(more.text) or history.state.done))
        lines = [describe_change(pinned, objective)]
        if changed:
            lines.append(f"Protected as they now stand: {', '.join(changed[:10])}")
        if branch:
            lines.append(f"The mission now works on {branch}.")
        return "\n".join(line for line in lines if line)


def _with_follow_up(objective: Objective, more: Objective) -> Objective:
    """Add the text of `more` under a numbered heading, and add its checks and globs without repeating any."""
    text = objective.text
    if more.text:
        number = text.count(FOLLOW_UP_HEADING) + 1
        text += f"{FOLLOW_UP_HEADING} {number}\n\n{more.text}"
    return Objective(
        text,
        tuple(dict.fromkeys(objective.verify + more.verify)),
        tuple(dict.fromkeys(objective.protect + more.protect)),
        tuple(dict.fromkeys(objective.protect_existing + more.protect_existing)),
    )
