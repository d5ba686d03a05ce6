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
from gca.workspace.location import record_location
from gca.workspace.pauses import Pauses


class SavePoint(msgspec.Struct):
    """How the mission stood just before a restore. It is stored under a name such as `saved-1`, for an undo."""

    checkpoint: str
    mission: int
    generation: int
    rewind: r.WorkspaceRestored | None = None
    """An earlier restore, if no generation had been born since it."""
    ticked: list[str] = []
    """The ids of the plan's items that were done."""


class RestorePoint(NamedTuple):
    """The point that a restore goes back to."""

    checkpoint: str
    record: r.WorkspaceRestored
    done_by_item: dict[str, bool]
    """Whether each item was done at that point, by id. An item that is not listed is left as it is."""


def restore(vault: Vault, target: str) -> tuple[str, tuple[Change, ...]]:
    """Rewind to a generation's birth, or to a point that an earlier restore saved.

    The result is the name of a new save point, which undoes this restore, and the changes made to the workspace.
    """
    with open_paused_mission(vault) as (history, recorder), locked(history.checkpoints.workspace, "workspace"):
        checkpoints, state = history.checkpoints, history.state
        point = _saved_point(history, target) if re.fullmatch(r"saved-\d+", target) else _birth_point(history, target)
        plan = Plan(vault.plan)
        present = checkpoints.take_before_restoring(point.checkpoint)
        name = _write_save_point(history, present, plan)
        at_birth = state.loaded.checkpoint if state.loaded else None
        changes_since_birth = checkpoints.changes(at_birth, present) if at_birth else None
        pauses = Pauses(history.store, checkpoints)
        pauses.change_since_last_run(state)
        pauses.note_restore(state, present, point.checkpoint, to_a_birth=target.isdecimal())
        checkpoints.restore(point.checkpoint, present)
        pauses.mark_files()
        _restore_plan(plan, point.done_by_item)
        recorder.record(replace(point.record, diff_before=r.WorkspaceDiffed(present, changes_since_birth)))
        record_location(vault, checkpoints.workspace)
        return name, checkpoints.changes(present, point.checkpoint)


def _write_save_point(history: History, checkpoint: str, plan: Plan) -> str:
    """Save how the mission stands now, and return the save point's name."""
    store, state = history.store, history.state
    number = len(list(store.saved_by_restore.glob("saved-*"))) + 1
    name = f"saved-{number}"
    done_items = [task.id for task in plan.tasks if task.done]
    saved = SavePoint(checkpoint, store.mission_number(), state.mission.generation, state.pending_restore, done_items)
    write_atomically(store.saved_by_restore / name, msgspec.json.encode(saved))
    return name


def _restore_plan(plan: Plan, done_by_item: dict[str, bool]) -> None:
    for task in plan.tasks:
        was_done = done_by_item.get(task.id, task.done)
        if not task.cancelled and was_done != task.done:
            plan.set_box(task, "[x]" if was_done else "[ ]")
    plan.save()


def _birth_point(history: History, target: str) -> RestorePoint:
    if not re.fullmatch("0*[1-9][0-9]{0,8}", target):
        raise BadInput(f"{target!r} is nothing to restore. Give a generation's number, or a name such as saved-1.")
    past = history.generation(int(target))
    if not past.loaded or not past.loaded.checkpoint:
        raise BadInput(f"There is no checkpoint of generation {target}'s birth. `gca log` says why.")
    record = r.WorkspaceRestored(f"the birth of generation {target}", past.mission.handoff)
    closed_since = [order.item for order in closed_orders(history.vault) if order.generation >= int(target)]
    return RestorePoint(past.loaded.checkpoint, record, dict.fromkeys(closed_since, False))


def _saved_point(history: History, name: str) -> RestorePoint:
    path = history.store.saved_by_restore / name
    if not path.is_file():
        raise BadInput(f"There is no {name}. Give a name that `gca restore` printed, or a generation's number.")
    saved = msgspec.json.decode(path.read_bytes(), type=SavePoint)
    state = history.state
    if saved.mission != history.store.mission_number():
        handoff = state.handoff or state.mission.handoff
        return RestorePoint(saved.checkpoint, r.WorkspaceRestored("how it stood in an earlier mission", handoff), {})
    label = f"how it stood after generation {saved.generation}"
    is_undo = saved.generation == state.mission.generation
    record = saved.rewind or r.WorkspaceRestored(label, history.generation(saved.generation).handoff, is_undo)
    done_by_item = {order.item: order.item in saved.ticked for order in closed_orders(history.vault)}
    return RestorePoint(saved.checkpoint, record, done_by_item)
