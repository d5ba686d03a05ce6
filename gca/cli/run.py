"""Commands that make and run a mission."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gca.cli import display
from gca.cli.options import (
    Texts,
    json_option,
    model_options,
    objective_options,
    only_given,
    settings_options,
    vault_option,
)
from gca.vault.layout import Vault

if TYPE_CHECKING:
    from gca.reports.events import Event
    from gca.reports.status import Status
    from gca.runtime.config import RunRequest


@click.command()
@click.argument("objective", required=False)
@objective_options
@settings_options
@vault_option
def init(objective: str | None, verify: Texts, protect: Texts, vault: Vault, **flags: object) -> None:
    """Make a vault, without running it."""
    from gca.commands.preflight.objective import given_objective
    from gca.commands.run import init_vault
    from gca.reports.status import status_of
    from gca.runtime.config import RunRequest

    init_vault(RunRequest(vault, given_objective(objective, verify, protect), only_given(flags)))
    display.echo(f"Made {vault.root}.{'' if objective else ' Write the objective in System/Objective.md.'}")
    display.echo(status_of(vault, None).advice)


@click.command()
@click.argument("objective", required=False)
@objective_options
@settings_options
@click.option(
    "--new", is_flag=True, help="Archive the vault's mission, and keep its skills, memory, rules and settings."
)
@click.option("--wait", is_flag=True, help="When it needs a person, wait for a note instead of exiting 4.")
@vault_option
@json_option
def run(
    objective: str | None,
    verify: Texts,
    protect: Texts,
    new: bool,
    wait: bool,
    vault: Vault,
    as_json: bool,
    **flags: object,
) -> int:
    """Start a mission, or resume the vault's.

    Flags that describe the mission are remembered in System/gca.toml. The value `none` clears one.
    """
    from gca.commands.preflight.objective import given_objective
    from gca.runtime.config import RunRequest

    return _watch(
        RunRequest(vault, given_objective(objective, verify, protect), only_given(flags), new, wait=wait), as_json
    )


@click.command()
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@model_options
@click.option("--vault", metavar="DIR", help="The vault. Default: GCA_Vault in FOLDER.")
@json_option
def demo(folder: Path | None, vault: str | None, as_json: bool, **flags: object) -> int:
    """Run a small coding mission, with no key.

    It works in FOLDER, by default a new temporary one. Without --model the replies are a recording, while the
    tools, the meter, the handoffs and the checks are live.
    """
    from gca.commands.demo import demo_request

    with demo_request(folder, vault, only_given(flags)) as request:
        return _watch(request, as_json)


def _watch(request: RunRequest, as_json: bool) -> int:
    from dataclasses import replace

    from gca.commands.run import run_mission

    with _stopping_on_signals(request.stop) as arm, _view(as_json) as show:

        def listen(event: Event) -> None:
            arm()
            show(event)

        status = run_mission(replace(request, listener=listen))
    with suppress(OSError):
        if as_json:
            display.echo_json(status, type="result")
            if status.advice:
                display.echo(f"{status.message}\n{status.advice}", err=True)
        else:
            _show_ending(request.vault, status)
    return status.exit_status


@contextmanager
def _view(as_json: bool) -> Iterator[Callable[[Event], None]]:
    if as_json or not sys.stdout.isatty() or os.environ.get("TERM", "dumb") == "dumb":
        yield display.show_json if as_json else display.show_progress
        return
    from gca.cli.live import LiveView

    with closing(LiveView()) as view:
        yield view.show


def _show_ending(vault: Vault, status: Status) -> None:
    from gca.reports.history import History

    history = History(vault)
    state, changes = history.state, history.mission_changes()
    summary = f"\n{state.handoff.thought.state}" if state.done and state.handoff else ""
    display.echo(f"\n{status.message}{summary}\n")
    display.echo(display.table([*display.check_rows(state.mission.verdict), *display.status_rows(status)]))
    if changes is not None:
        display.echo(f"\n{display.diffstat(changes)}")
    if status.advice:
        display.echo(f"\n{status.advice}")


@contextmanager
def _stopping_on_signals(stop: threading.Event) -> Iterator[Callable[[], None]]:
    """The first signal stops the run cleanly, and the second at once. Until it is armed, there is no run to stop."""
    armed = threading.Event()

    def handle(number: int, frame: object) -> None:
        if not armed.is_set():
            raise KeyboardInterrupt
        if stop.is_set():
            os.write(2, b"\x1b[?25h" * os.isatty(2) + b"\nStopped at once. To go on: gca run\n")
            os._exit(130)
        # From another thread, as this one may have been interrupted while it held the event's lock.
        threading.Thread(target=stop.set).start()

    # A hang-up that nohup ignores stays ignored.
    numbers = [signal.SIGINT, signal.SIGTERM] + [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)
    previous = [(number, signal.signal(number, handle)) for number in numbers]
    try:
        yield armed.set
    finally:
        for number, handler in previous:
            signal.signal(number, handler)


COMMANDS = (init, run, demo)
