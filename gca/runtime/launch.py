"""From a command to a running mission. Everything that can be refused is checked before anything is written."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from gca.core import records as r
from gca.core.mission import Mission, Objective
from gca.core.setup import MIN_LIFESPAN, Settings, Setup
from gca.core.state import State
from gca.errors import BadInput
from gca.files import write_atomically
from gca.models import Model
from gca.models.connect import connect, shadow_settings
from gca.models.endpoint import default_model
from gca.runtime.objectives import choose_objective, has_started, require_objective, save_objective
from gca.runtime.outcomes import advise, explain
from gca.runtime.place import find_store, find_workspace, note_place, resolve, settle_store
from gca.runtime.recorder import Listener, Recorder
from gca.runtime.scribe import Scribe
from gca.runtime.status import Status, status_of
from gca.runtime.supervisor import supervise
from gca.runtime.templates import load_templates
from gca.runtime.workbench import Workbench
from gca.runtime.world import World
from gca.store.journal import Journal
from gca.store.lock import locked
from gca.vault.layout import Vault
from gca.vault.settings import read_settings, remember
from gca.version import __version__


@dataclass(frozen=True)
class Launch:
    """What a person asked for. An objective with no text means the vault's own."""

    vault: Vault
    objective: Objective = field(default_factory=lambda: Objective(""))
    flags: Mapping[str, object] = field(default_factory=dict)
    listener: Listener = lambda event: None
    stop: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Cleared:
    """A launch that has passed every check."""

    flags: Mapping[str, object]
    settings: Settings
    workspace: Path
    objective_text: str
    objective: Objective
    templates: dict[str, str]
    primary: Model
    shadow: Model


def init_vault(launch: Launch) -> None:
    vault, flags = launch.vault, _absolute(launch.flags)
    vault.check_site()
    if vault.objective.exists():
        raise BadInput(f"There is already a vault at {vault.root}. Start it with `gca run`, or name another --vault.")
    workspace = find_workspace(vault, read_settings(vault.settings, flags), named=True)
    with _made(vault):
        if launch.objective.text or launch.objective.verify or launch.objective.protect:
            save_objective(vault, choose_objective(vault, launch.objective, None))
        _furnish(vault, workspace, flags)


def run_mission(launch: Launch) -> Status:
    vault = launch.vault
    vault.check_site()
    with ExitStack() as held:
        if existed := vault.root.is_dir():
            held.enter_context(locked(vault.root, "vault"))
        state = Journal(find_store(vault)).load()
        text = choose_objective(vault, launch.objective, state)
        if state and state.done:
            read_settings(vault.settings, launch.flags)
            return status_of(vault, state)
        cleared = _clear(launch, text, state, held)
        with _made(vault) as keep:
            if not existed:
                held.enter_context(locked(vault.root, "vault"))
            save_objective(vault, text)
            _furnish(vault, cleared.workspace, cleared.flags)
            state = _run(launch, cleared, state, keep)
            assert state.end
            if state.end.reason in ("misconfigured", "too_large") and not state.mission.answered:
                raise Unusable(f"{explain(state)} {advise(state, state.end.reason, 'gca run')}")
        return status_of(vault, state)


class Unusable(BadInput):
    """The first request showed that the launch was wrong."""


def _clear(launch: Launch, text: str, state: State | None, held: ExitStack) -> Cleared:
    vault, flags = launch.vault, _absolute(launch.flags)
    settings = read_settings(vault.settings, flags)
    objective = require_objective(text, vault)
    workspace = find_workspace(vault, settings, named="workspace" in flags)
    held.enter_context(locked(workspace, "workspace"))
    if not shutil.which("git"):
        raise BadInput("gca needs git, which is not on the PATH. Install it.")
    templates = load_templates(resolve(vault, settings.prompts) if settings.prompts else None)
    if not settings.model:
        flags = {**flags, "model": default_model()}
        settings = read_settings(vault.settings, flags)
    primary = _connect(vault, settings, state)
    shadow = _connect(vault, own, state) if (own := shadow_settings(settings)) else primary
    _check_window(settings, primary)
    return Cleared(flags, settings, workspace, text, objective, templates, primary, shadow)


def _connect(vault: Vault, settings: Settings, state: State | None) -> Model:
    assert settings.model
    if settings.model.startswith("script:") and (path := settings.model.removeprefix("script:")):
        return connect(replace(settings, model=f"script:{resolve(vault, path)}"))
    known = None
    if state and state.mission.answered:
        before = state.setup.settings
        for info, used in ((state.setup.primary, before), (state.setup.shadow, shadow_settings(before))):
            if used and (used.model, used.base_url) == (settings.model, settings.base_url):
                known = info
    return connect(settings, known)


def _check_window(settings: Settings, model: Model) -> None:
    name, window = model.info.name, model.info.window
    if window and window < MIN_LIFESPAN:
        fix = "Restart Ollama with OLLAMA_CONTEXT_LENGTH=32768" if name.startswith("ollama:") else "Give it more"
        raise BadInput(f"{name} takes {window:,} tokens, and gca needs {MIN_LIFESPAN:,}. {fix}, or use another model.")
    if window and settings.lifespan and settings.lifespan > window:
        raise BadInput(f"The lifespan is {settings.lifespan:,} tokens, but {name} takes {window:,}. Lower --lifespan.")


def _run(launch: Launch, cleared: Cleared, state: State | None, keep: Callable[[], None]) -> State:
    vault, settings, workspace = launch.vault, cleared.settings, cleared.workspace
    store = settle_store(vault, settings)
    bench = Workbench(vault, store, workspace, settings, cleared.objective, cleared.templates, launch.stop)
    _pin(bench, state)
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
        recorder = Recorder(journal, state or r.Open(Mission(cleared.objective), setup), launch.listener)
        keep()
        if recorder.state.mission.objective != cleared.objective:
            recorder.record(r.Amended(cleared.objective))
        crashed_in_tool = recorder.state.running and not recorder.state.output
        recorder.record(r.Resumed(setup))
        for warning in _warnings(setup, bench):
            recorder.warn(warning)
        if crashed_in_tool:
            bench.guard.undo(recorder.warn)
        scribe = Scribe(vault, store, bench, recorder)
        scribe.read_inbox(recorder.state)
        supervise(
            recorder, World(cleared.primary, cleared.shadow, bench, scribe, launch.stop, recorder.warn), launch.stop
        )
        note_place(vault, store, workspace)
        return recorder.state


def _pin(bench: Workbench, state: State | None) -> None:
    guard = bench.guard
    guard.system.pin()
    if not (state and has_started(state) and guard.load()):
        guard.pin()
    elif (changed := guard.protected.changed()) and not (state.running and not state.output):
        raise BadInput(
            f"Protected files have changed since the mission began: {', '.join(changed[:10])}. "
            "Accept them with `gca amend`, or put them back."
        )


def _warnings(setup: Setup, bench: Workbench) -> Iterator[str]:
    for info in {setup.primary.name: setup.primary, setup.shadow.name: setup.shadow}.values():
        if info.price_estimated:
            yield f"No price is known for {info.name}, so its cost is an estimate at a flagship's. --price sets it."
    if not setup.primary.window and not setup.primary.name.startswith("script:"):
        yield f"The window of {setup.primary.name} is not known, and is taken to be the lifespan of {setup.lifespan:,}."
    if bench.objective.protect and not bench.guard.protected.pins:
        yield f"`protect` matches no file: {', '.join(bench.objective.protect)}."


def _absolute(flags: Mapping[str, object]) -> dict[str, object]:
    """A path on the command line is relative to the current folder, and has to outlast it."""
    result = dict(flags)
    for name, value in flags.items():
        prefix = "script:" if name.endswith("model") else ""
        is_path = name in ("workspace", "prompts", "store") or prefix
        if is_path and value not in (None, "none", prefix) and str(value).startswith(prefix):
            result[name] = prefix + os.path.realpath(os.path.expanduser(str(value).removeprefix(prefix)))  # noqa: PTH111
    return result


def _furnish(vault: Vault, workspace: Path, flags: Mapping[str, object]) -> None:
    vault.furnish()
    vault.hide_from_git(workspace)
    remember(vault.settings, {**flags, "workspace": str(workspace)})
    note_place(vault, find_store(vault), workspace)


@contextmanager
def _made(vault: Vault) -> Iterator[Callable[[], None]]:
    """Make the vault's folder. If the launch turns out to be wrong, leave things as they were.

    Once the function this yields has been called, only `Unusable` undoes anything.
    """
    new = next((path for path in (*reversed(vault.root.parents), vault.root) if not path.exists()), None)
    settings = vault.settings.read_bytes() if vault.settings.is_file() else None
    kept = threading.Event()
    try:
        try:
            vault.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"{vault.root} cannot be made: {error.strerror}. Name another --vault.") from error
        yield kept.set
    except BaseException as error:
        if isinstance(error, Unusable) or not kept.is_set():
            if new:
                shutil.rmtree(vault.root, ignore_errors=True)
                for folder in vault.root.parents[: len(vault.root.parts) - len(new.parts)]:
                    with suppress(OSError):
                        folder.rmdir()
            elif settings is not None:
                write_atomically(vault.settings, settings)
        raise
