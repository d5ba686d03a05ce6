"""Commands that only read. They work while a run is live."""

import click

from gca.cli import display
from gca.cli.options import json_option, vault_option
from gca.runtime.history import History
from gca.runtime.status import read_status
from gca.vault.layout import Vault

generation_number = click.IntRange(min=1)


@click.command()
@vault_option
@json_option
def status(vault: Vault, as_json: bool) -> None:
    """Say where the mission stands."""
    now = read_status(vault)
    if as_json:
        display.echo_json(now)
        return
    rows = [("State", f"{now.state}. {now.message}" if now.message else now.state)]
    if now.generation:
        context = f"{now.context:,} of {now.lifespan:,} tokens" if now.state != "done" else ""
        rows += [("Model", now.model or ""), ("Context", context), *display.status_rows(now)]
    display.echo(display.table(rows) + (f"\n\n{now.advice}" if now.advice else ""))


@click.command()
@click.option("--generation", metavar="N", type=generation_number, help="Only this generation.")
@vault_option
@json_option
def log(generation: int | None, vault: Vault, as_json: bool) -> None:
    """List what has happened, oldest first."""
    for event in History(vault).events(generation):
        if as_json:
            display.echo_json(event)
        elif event.text:
            display.echo(display.event_line(event))


@click.command()
@click.argument("generation", metavar="[N]", required=False, type=generation_number)
@click.option("--transcript", is_flag=True, help="Show the Primary's whole context instead.")
@vault_option
def show(generation: int | None, transcript: bool, vault: Vault) -> None:
    """Show generation N's handoff, or the latest."""
    history = History(vault)
    display.echo(history.transcript(generation) if transcript else history.note(generation))


COMMANDS = (status, log, show)
