"""One process's hold on a mission: its journal, tools and models, wired together."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from gca.commands.preflight.objective import has_started
from gca.core.schema import records as r
from gca.core.schema.mission import Mission, Output
from gca.core.schema.setup import ModelInfo, Settings, Setup
from gca.core.state.generation import State
from gca.errors import BadInput
from gca.models import Model, prices
from gca.runtime.awake import kept_awake
from gca.runtime.config import RunConfig, RunRequest
from gca.runtime.executor import World
from gca.runtime.handlers.handoff import Scribe
from gca.runtime.handlers.tools import Workbench
from gca.runtime.operator.inbox_reader import Desk
from gca.runtime.recorder import Recorder
from gca.sandbox.access import Access
from gca.sandbox.guard import Guard
from gca.sandbox.mission_rules import OFF, sandbox_warnings
from gca.sandbox.protected import Protected
from gca.store.journal import Journal
from gca.vault.layout import Vault
from gca.vault.plan import Plan
from gca.version import __version__
from gca.workspace.location import (
    find_store,
    find_workspace,
    last_workspace,
    note_place,
    remove_temp_folder,
    settle_store,
)


@dataclass(frozen=True)
class Session:
    recorder: Recorder
    world: World
    setup: Setup
    desk: Desk

    def resume(self) -> None:
        """Record that a run begins, and take in what happened since the last."""
        recorder, bench = self.recorder, self.world.bench
        missing = {tool.name for tool in recorder.state.setup.tools} - {tool.name for tool in self.setup.tools}
        recorder.record(r.RunStarted(self.setup))
        if missing:
            recorder.warn(f"The last run had tools that this one lacks: {', '.join(sorted(missing))}.")
        for warning in (*_warnings(recorder.state, bench.access), *bench.absent_servers):
            recorder.warn(warning)
        self.desk.collect(at_start=True)
        if recorder.state.asked and not (recorder.state.mission.inbox or recorder.state.amended):
            recorder.warn("The agent's question has no answer, and it is told so. `gca steer` can still give one.")


@contextmanager
def open_session(launch: RunRequest, cleared: RunConfig, state: State | None, held: ExitStack) -> Iterator[Session]:
    vault, settings, workspace = launch.vault, cleared.settings, cleared.workspace
    store = settle_store(vault, settings)
    bench = Workbench(vault, store, cleared, launch.stop, lambda text: recorder.warn(text), held)
    _pin(bench.guard, state)
    setup = _setup(launch, cleared, bench)
    with closing(Journal(store)) as journal, journal.reserve():
        recorder: Recorder = Recorder(
            journal, state or r.OpenGeneration(Mission(cleared.objective), setup), launch.listener
        )
        if recorder.state.mission.objective != cleared.objective:
            recorder.record(r.ObjectiveAmended(cleared.objective))
        desk = Desk(vault, store, bench, recorder, launch)
        world = World(cleared.models, bench, Scribe(vault, store, bench, desk), launch.stop)
        with world.scribe.committer.working():
            with closing(bench.jobs), kept_awake():
                yield Session(recorder, world, setup, desk)
            if recorder.state.reason != "disk":
                bench.settle()
                note_place(vault, store, workspace)
        if recorder.state.done or not has_started(recorder.state):
            remove_temp_folder(store)


def recover(launch: RunRequest, state: State) -> None:
    """If the last run died inside a command, undo what that did to protected files before any of them is believed."""
    in_call = state.running and not state.output
    if not (in_call or state.exposed):
        return
    vault = launch.vault
    workspace = find_workspace(vault, Settings(workspace=last_workspace(vault) or state.setup.workspace))
    guard = Guard(vault, find_store(vault), Protected(workspace, state.mission.objective.protect, vault.root))
    if not state.setup.sandbox.startswith(OFF):
        guard.system.pin()
    with closing(Journal(find_store(vault))) as journal:
        recorder = Recorder(journal, state, launch.listener)
        if guard.system.load() and guard.protected.load():
            guard.undo(recorder.warn)
        recorder.record(r.ToolRan(Output(stopped="unknown", failed=True)) if in_call else r.StopRequested())


def _setup(launch: RunRequest, cleared: RunConfig, bench: Workbench) -> Setup:
    def info(model: Model) -> ModelInfo:
        price = cleared.settings.price if model is launch.model else None  # any other was priced as it connected
        return replace(model.info, rates=prices.given(price, "")) if price else model.info

    return Setup(
        version=__version__,
        settings=cleared.settings,
        primary=info(cleared.models.primary),
        shadow=info(cleared.models.shadow),
        delegate=info(cleared.models.delegate),
        own_model=bool(launch.model),
        tools=bench.toolbox.specs,
        templates=cleared.templates,
        workspace=str(cleared.workspace),
        vault=str(launch.vault.root),
        sandbox=bench.sandbox,
    )


def _pin(guard: Guard, state: State | None) -> None:
    guard.system.pin()
    if not (state and has_started(state) and guard.protected.load()):
        guard.protected.pin()
    elif changed := guard.protected.changed():
        raise BadInput(
            f"Protected files have changed since the mission began: {', '.join(changed[:10])}. "
            "Accept them with `gca amend`, or put them back."
        )


def _warnings(state: State, access: Access) -> Iterator[str]:
    setup, protect = state.setup, state.mission.objective.protect
    for info in dict.fromkeys((setup.primary, setup.shadow, setup.delegate or setup.primary)):
        if info.price_estimated:
            yield f"No price is known for {info.name}, so its cost is an estimate at a flagship's. --price sets it."
    if setup.sandbox.startswith(OFF) and setup.settings.sandbox != OFF:
        yield (
            f"The sandbox is {setup.sandbox}. Commands can change anything that you can. "
            "On Linux, install bubblewrap. --sandbox required refuses to run like this."
        )
    yield from () if setup.sandbox.startswith(OFF) else sandbox_warnings(access)
    if not setup.primary.window:
        yield f"The window of {setup.primary.name} is not known, and is taken to be the lifespan of {setup.lifespan:,}."
    if any(map(str.strip, (plan := Plan(Vault(access.vault).plan)).lines)) and not plan.tasks:
        yield f"{plan.path} has no items, so it is ignored. Start each with `- [ ] `."
    for glob in protect:
        if not glob.startswith("!") and not Protected(access.workspace, (glob,), access.vault).files():
            yield f"`protect` matches no file: {glob}."
