"""The functions of the Python API."""

import inspect
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from gca.commands.preflight.objective import given_objective
from gca.commands.run import run_mission
from gca.errors import BadInput
from gca.models import Model
from gca.reports.events import Event
from gca.reports.status import Status, read_status
from gca.runtime.config import RunRequest
from gca.tools import Tool
from gca.tools.function import FunctionTool
from gca.vault.layout import Vault
from gca.vault.settings import parse_setting, with_absolute_paths


def run(
    objective: str | None = None,
    *,
    vault: str | Path | None = None,
    verify: str | Iterable[str] | None = None,
    protect: str | Iterable[str] | None = None,
    model: str | Model | None = None,
    tools: Iterable[Callable[..., object]] = (),
    on_event: Callable[[Event], None] | None = None,
    stop: threading.Event | None = None,
    new: bool = False,
    **settings: object,
) -> Status:
    """Start a mission, or resume the vault's, and return when it is done or paused.

    `settings` are those of `gca.toml`, with `_` for `-`, and are remembered as flags are. Each of `tools` is a typed
    function with a docstring. Setting `stop` pauses the run. Bad input raises `GcaError`.
    """
    for name, value in with_absolute_paths(settings).items():
        parse_setting(name, value, f"The argument `{name}`")
    return run_mission(
        RunRequest(
            Vault.find(vault),
            given_objective(objective, _texts(verify), _texts(protect)),
            settings | ({"model": model} if isinstance(model, str) else {}),
            new,
            on_event or (lambda event: None),
            stop or threading.Event(),
            None if isinstance(model, str) else model,
            tuple(map(_tool, tools)),
        )
    )


def status(vault: str | Path | None = None) -> Status:
    """Where a mission stands, even while another process runs it."""
    return read_status(Vault.find(vault))


def _texts(value: str | Iterable[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def _tool(function: Callable[..., object]) -> Tool:
    if not inspect.isroutine(function) or inspect.iscoroutinefunction(function) or not inspect.getdoc(function):
        raise BadInput(
            f"{function!r} cannot be a tool. Give a plain function, with a docstring that tells the model its use."
        )
    try:
        return FunctionTool(function, inspect.getdoc(function) or "")
    except (TypeError, NameError) as error:
        raise BadInput(
            f"{function.__name__} cannot be a tool: {error}. Use str, int, float, bool, list and dict."
        ) from error
