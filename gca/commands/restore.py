"""Rewinds the workspace, the plan and the handoff."""

import re
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from gca.commands.paused_mission import open_paused_mission
from gca.core.schema import records as r
from gca.core.schema.results import Change
from gca.errors import BadInput
from gca.reports.history import History
from gca.store.lock import locked
from gca.util.files import write_atomically
from gca.vault.layout import Vault
from gca.vault.orders import closed_orders
from gca.vault.plan import Plan
from gca.workspace.committer import Committer
from gca.workspace.location import record_location


class Saved(msgspec.Struct):
    """The present, as a restore found it."""

    checkpoint: str
    mission: int
    generation: int
    rewind: r.WorkspaceRestored | None = None
    """An earlier restore, from which nothing had yet been born."""
    ticked: list[str] = []
    """Items of the plan."""


class Target(NamedTuple):
    checkpoint: str
    rewind: r.WorkspaceRestored
    ticks: dict[str, bool]
    """Items of the plan, and whether each was done at the time."""


def restore(vault: Vault, target: str) -> tuple[str, tuple[Change, ...]]:
    """Rewind to a generation's birth, or to what an earlier restore saved. Returns what undoes it, and what it did."""
    with open_paused_mission(vault) as (history, recorder), locked(history.checkpoints.workspace, "workspace"):
        checkpoints, state, saves = history.checkpoints, history.state, history.store.saved_by_restore
        checkpoint, rewind, ticks = (_saved if re.fullmatch(r"saved-\d+", target) else _birth)(history, target)
        plan = Plan(vault.plan)
        present, name = checkpoints.take_before(checkpoint), f"saved-{len(list(saves.glob('saved-*'))) + 1}"
        ticked = [task.id for task in plan.tasks if task.done]
        saved = Saved(present, history.store.mission_number(), state.mission.generation, state.pending_restore, ticked)
        write_atomically(saves / name, msgspec.json.encode(saved))
        born = state.loaded.checkpoint if state.loaded else None
        survey = r.WorkspaceDiffed(present, checkpoints.changes(born, present) if born else None)
        with (committer := Committer(history.store, checkpoints, recorder.warn)).working():
            committer.rewound(present, checkpoint)
            checkpoints.restore(checkpoint, present)
        for task in plan.tasks:
            if not task.cancelled and ticks.get(task.id, task.done) != task.done:
                plan.set_box(task, "[ ]" if task.done else "[x]")
        plan.save()
        recorder.record(replace(rewind, diff_before=survey))
        record_location(vault, checkpoints.workspace)
        return name, checkpoints.changes(present, checkpoint)


def _birth(history: History, target: str) -> Target:
    if not re.fullmatch("0*[1-9][0-9]{0,8}", target):
        raise BadInput(f"{target!r} is nothing to restore. Give a generation's number, or a name such as saved-1.")
    past = history.generation(int(target))
    if not past.loaded or not past.loaded.checkpoint:
        raise BadInput(f"There is no checkpoint of generation {target}'s birth. `gca log` says why.")
    rewind = r.WorkspaceRestored(f"the birth of generation {target}", past.mission.handoff)
    later = (order.item for order in closed_orders(history.vault) if order.generation >= int(target))
    return Target(past.loaded.checkpoint, rewind, dict.fromkeys(later, False))


def _saved(history: History, name: str) -> Target:
    if not (path := history.store.saved_by_restore / name).is_file():
        raise BadInput(f"There is no {name}. Give a name that `gca restore` printed, or a generation's number.")
    saved, state = msgspec.json.decode(path.read_bytes(), type=Saved), history.state
    if saved.mission != history.store.mission_number():
        handoff = state.handoff or state.mission.handoff
        return Target(saved.checkpoint, r.WorkspaceRestored("how it stood in an earlier mission", handoff), {})
    label, undo = f"how it stood after generation {saved.generation}", saved.generation == state.mission.generation
    rewind = saved.rewind or r.WorkspaceRestored(label, history.generation(saved.generation).handoff, undo)
    ticks = {order.item: order.item in saved.ticked for order in closed_orders(history.vault)}
    return Target(saved.checkpoint, rewind, ticks)
