"""What an operator can do to a mission between runs: amend it, rewind it, and curate its memory."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import msgspec
from msgspec.structs import replace

from gca.core import records as r
from gca.core.mission import Change, Objective
from gca.errors import BadInput, NeedsPerson
from gca.files import write_atomically
from gca.runtime.effects.guard import Guard
from gca.runtime.effects.planning import reopen
from gca.runtime.launch import Launch
from gca.runtime.past.history import History
from gca.runtime.place import note_place
from gca.runtime.recorder import Recorder
from gca.runtime.start.archive import mission_number
from gca.runtime.start.clearance import clear
from gca.runtime.start.objectives import FOLLOW_UP, require_objective, save_objective
from gca.runtime.start.session import open_session
from gca.runtime.supervisor import supervise
from gca.runtime.watcher import Publisher
from gca.store.lock import locked
from gca.tools.protected import Protected
from gca.vault.layout import Vault
from gca.vault.objective import describe_change, with_changes
from gca.vault.reading import read_text


class Saved(msgspec.Struct):
    """The present, as a restore found it."""

    checkpoint: str
    mission: int
    generation: int
    rewind: r.Restored | None = None
    """An earlier restore, from which nothing had yet been born."""


def amend(vault: Vault, more: Objective) -> str:
    """Add `more` to the objective, and accept it and the protected files as they stand. Returns what changed."""
    with _holding(vault) as (history, recorder):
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
        guard = Guard(vault, history.store, Protected(history.checkpoints.workspace, objective.protect, vault.root))
        guard.protected.load()
        changed = guard.protected.changed()
        if objective == pinned and not changed:
            raise BadInput('Nothing has changed. Give a follow-up, as in gca amend "Now add a --verbose flag".')
        save_objective(vault, text)
        guard.protected.pin()
        if objective != pinned:
            recorder.record(r.Amended(objective, fresh_budget=bool(more.text) or history.state.done))
        accepted = [f"Protected as they now stand: {', '.join(changed[:10])}"] if changed else []
        return "\n".join(filter(None, [describe_change(pinned, objective), *accepted]))


def restore(vault: Vault, target: str) -> tuple[str, tuple[Change, ...]]:
    """Rewind to a generation's birth, or to what an earlier restore saved. Returns what undoes it, and what it did."""
    with _holding(vault) as (history, recorder), locked(history.checkpoints.workspace, "workspace"):
        checkpoints, state, saves = history.checkpoints, history.state, history.store / "saved"
        checkpoint, rewind = _saved(history, target) if re.fullmatch(r"saved-\d+", target) else _birth(history, target)
        present, name = checkpoints.take_before(checkpoint), f"saved-{len(list(saves.glob('saved-*'))) + 1}"
        saved = Saved(present, mission_number(history.store), state.mission.generation, state.rewind)
        write_atomically(saves / name, msgspec.json.encode(saved))
        born = state.gathered.checkpoint if state.gathered else None
        survey = r.Surveyed(present, checkpoints.changes(born, present) if born else None)
        checkpoints.restore(checkpoint, present)
        if target.isdecimal():
            reopen(vault, int(target))
        recorder.record(replace(rewind, survey=survey))
        note_place(vault, history.store, checkpoints.workspace)
        return name, checkpoints.changes(present, checkpoint)


def _birth(history: History, target: str) -> tuple[str, r.Restored]:
    if not re.fullmatch("0*[1-9][0-9]{0,8}", target):
        raise BadInput(f"{target!r} is nothing to restore. Give a generation's number, or a name such as saved-1.")
    past = history.generation(int(target))
    if not past.gathered or not past.gathered.checkpoint:
        raise BadInput(f"There is no checkpoint of generation {target}'s birth. `gca log` says why.")
    return past.gathered.checkpoint, r.Restored(f"the birth of generation {target}", past.mission.handoff)


def _saved(history: History, name: str) -> tuple[str, r.Restored]:
    if not (path := history.store / "saved" / name).is_file():
        raise BadInput(f"There is no {name}. Give a name that `gca restore` printed, or a generation's number.")
    saved, state = msgspec.json.decode(path.read_bytes(), type=Saved), history.state
    if saved.mission != mission_number(history.store):
        return saved.checkpoint, r.Restored(
            "how it stood in an earlier mission", state.handoff or state.mission.handoff
        )
    label, undo = f"how it stood after generation {saved.generation}", saved.generation == state.mission.generation
    return saved.checkpoint, saved.rewind or r.Restored(label, history.generation(saved.generation).handoff, undo)


def curate(launch: Launch, *, dry_run: bool) -> None:
    with ExitStack() as held:
        held.enter_context(locked(launch.vault.require().root, "vault"))
        state = History(launch.vault).state
        cleared = clear(launch, state.mission.objective, state, held)
        with open_session(launch, cleared, state, held) as session:
            session.recorder.record(r.Commissioned(session.setup, dry_run))
            supervise(session.recorder, session.world, lambda state: not state.curation or bool(state.interrupted))
        if fault := state.curator_fault:
            raise NeedsPerson(
                f"Only the checks were applied, as the model failed: {fault.message}. Mend that, and curate again."
            )


@contextmanager
def _holding(vault: Vault) -> Iterator[tuple[History, Recorder]]:
    with locked(vault.require().root, "vault"):
        history = History(vault)
        with closing(history.journal):
            yield history, (recorder := Recorder(history.journal, history.state, lambda event: None))
        Publisher(vault, history.store, recorder).publish(running=False)
