"""One process's hold on a mission: its journal, tools and models, wired together."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from gca.core import records as r
from gca.core.mission import Mission
from gca.core.setup import Setup
from gca.core.state import State
from gca.errors import BadInput
from gca.runtime.clearance import Cleared, Launch
from gca.runtime.guard import Guard
from gca.runtime.objectives import has_started
from gca.runtime.place import note_place, remove_temp_folder, settle_store
from gca.runtime.recorder import Recorder
from gca.runtime.scribe import Scribe
from gca.runtime.workbench import Workbench
from gca.runtime.world import World
from gca.store.journal import Journal
from gca.version import __version__


@dataclass(frozen=True)
class Session:
    recorder: Recorder
    world: World
    setup: Setup

    def resume(self) -> None:
        """Record that a run begins, and take in what happened since the last."""
        recorder, bench = self.recorder, self.world.bench
        crashed = _crashed_in_a_tool(recorder.state)
        recorder.record(r.Resumed(self.setup))
        for warning in _warnings(recorder.state, bench.guard):
            recorder.warn(warning)
        if crashed:
            bench.guard.undo(recorder.warn)
        self.world.scribe.read_inbox(recorder.state)


@contextmanager
def open_session(launch: Launch, cleared: Cleared, state: State | None) -> Iterator[Session]:
    vault, settings, workspace = launch.vault, cleared.settings, cleared.workspace
    store = settle_store(vault, settings)
    bench = Workbench(vault, store, cleared, launch.stop, lambda text: recorder.warn(text))
    _pin(bench.guard, state)
    setup = Setup(
        __version__,
        settings,
        cleared.primary.info,
        cleared.shadow.info,
        bench.toolbox.specs,
        cleared.templates,
        str(workspace),
        str(vault.root),
    )
    with closing(Journal(store)) as journal:
        recorder: Recorder = Recorder(journal, state or r.Open(Mission(cleared.objective), setup), launch.listener)
        if recorder.state.mission.objective != cleared.objective:
            recorder.record(r.Amended(cleared.objective))
        scribe = Scribe(vault, store, bench, recorder)
        yield Session(recorder, World(cleared.primary, cleared.shadow, bench, scribe, launch.stop), setup)
        note_place(vault, store, workspace)
        if recorder.state.done or not has_started(recorder.state):
            remove_temp_folder(store)


def _crashed_in_a_tool(state: State) -> bool:
    return state.running and not state.output


def _pin(guard: Guard, state: State | None) -> None:
    guard.system.pin()
    if not (state and has_started(state) and guard.load()):
        guard.pin()
    elif (changed := guard.protected.changed()) and not _crashed_in_a_tool(state):
        raise BadInput(
            f"Protected files have changed since the mission began: {', '.join(changed[:10])}. "
            "Accept them with `gca amend`, or put them back."
        )


def _warnings(state: State, guard: Guard) -> Iterator[str]:
    setup, protect = state.setup, state.mission.objective.protect
    for info in {setup.primary.name: setup.primary, setup.shadow.name: setup.shadow}.values():
        if info.price_estimated:
            yield f"No price is known for {info.name}, so its cost is an estimate at a flagship's. --price sets it."
    if not setup.primary.window and not setup.primary.name.startswith("script:"):
        yield f"The window of {setup.primary.name} is not known, and is taken to be the lifespan of {setup.lifespan:,}."
    if protect and not guard.protected.pins:
        yield f"`protect` matches no file: {', '.join(protect)}."
