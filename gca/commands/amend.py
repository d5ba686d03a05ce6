"""Adds to the objective, and accepts the operator's edits to it."""

import re

from msgspec.structs import replace

from gca.commands.paused_mission import open_held_mission, records_since_last_run
from gca.commands.preflight.objective import FOLLOW_UP_HEADING, require_objective, save_objective
from gca.commands.recovery import Warn, holding_vault
from gca.core.schema import records as r
from gca.core.schema.mission import Objective
from gca.errors import BadInput
from gca.sandbox.guard import Guard
from gca.sandbox.protected import Protected
from gca.store.unfinished import Amending, recorded
from gca.vault.layout import Vault
from gca.vault.notes import read_text
from gca.vault.objective import describe_change, with_changes
from gca.workspace.committer import accept_branch
from gca.workspace.location import record_location
from gca.workspace.repository import Repository


def amend(vault: Vault, more: Objective, warn: Warn) -> str:
    """Add `more` to the objective, and accept the objective and the protected files as they are now.

    The result is a description of what changed.
    """
    with holding_vault(vault.require(), warn):
        return amend_held(vault, more)


def amend_held(vault: Vault, more: Objective) -> str:
    """Do `amend` in a vault that is already held. Until a run has seen a follow-up, a repeat does not add it again."""
    with open_held_mission(vault) as (history, recorder):
        text, workspace = read_text(vault.objective), history.checkpoints.workspace
        pinned, written = history.state.mission.objective, require_objective(text, vault)
        just_amended = any(isinstance(record, r.ObjectiveAmended) for record in records_since_last_run(history))
        is_in_file_only = written.text.count(FOLLOW_UP_HEADING) > pinned.text.count(FOLLOW_UP_HEADING)
        is_repeat = (just_amended or is_in_file_only) and _ends_with_follow_up(written, more.text)
        text = with_changes(
            text, vault.objective, _with_follow_up(written, replace(more, text="") if is_repeat else more)
        )
        objective = require_objective(text, vault)
        guard = Guard(
            vault, Protected(workspace, objective.protect, vault.root), recorder.warn, objective.protect_existing
        )
        guard.protected.load()
        changed = guard.protected.changed()
        branch = accept_branch(history.store, Repository(workspace))
        if objective == pinned and not changed and not branch:
            if history.store.unfinished_command.exists() or (just_amended and more != Objective("")):
                history.store.unfinished_command.unlink(missing_ok=True)
                return "The objective already has that."
            raise BadInput('Nothing has changed. Give a follow-up, as in gca amend "Now add a --verbose flag".')
        with recorded(history.store, Amending(more)):
            save_objective(vault, text)
            guard.pin_protected()
            if objective != pinned:
                recorder.record(r.ObjectiveAmended(objective, fresh_budget=bool(more.text) or history.state.done))
            record_location(vault, workspace)
        lines = [describe_change(pinned, objective)]
        if changed:
            lines.append(f"Protected as they now stand: {', '.join(changed[:10])}")
        if branch:
            lines.append(f"The mission now works on {branch}.")
        return "\n".join(line for line in lines if line)


def _ends_with_follow_up(objective: Objective, text: str) -> bool:
    return bool(re.search(rf"{re.escape(FOLLOW_UP_HEADING)} \d+\n\n{re.escape(text)}\Z", objective.text))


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
