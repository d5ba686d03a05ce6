"""Commands that only read. They work while a run is live."""

import textwrap

import click

from gca.cli import display
from gca.cli.options import generation_option, json_option, mission_option, vault_option
from gca.vault.layout import Vault

generation_number = click.IntRange(min=1)


@click.command()
@vault_option
@json_option
def status(vault: Vault, as_json: bool) -> None:
    """Say where the mission stands."""
    from gca.reports.status import read_status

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
@generation_option("Only this generation.")
@mission_option
@vault_option
@json_option
def log(generation: int | None, mission: int | None, vault: Vault, as_json: bool) -> None:
    """List what has happened, oldest first."""
    from gca.reports.history import History

    day = ""
    for event in History(vault, mission).events(generation):
        if as_json:
            display.echo_json(event)
        elif event.text:
            if event.time[:10] != day:
                display.echo(day := event.time[:10])
            display.echo(display.event_line(event))


@click.command()
@click.argument("generation", metavar="[N]", required=False, type=generation_number)
@click.option("--transcript", is_flag=True, help="Show the Primary's whole context instead.")
@mission_option
@vault_option
def show(generation: int | None, transcript: bool, mission: int | None, vault: Vault) -> None:
    """Show generation N's handoff, or the latest."""
    from gca.reports.history import History

    history = History(vault, mission)
    display.echo(history.transcript(generation) if transcript else history.note(generation))


@click.command()
@click.argument("generation", metavar="[N]", required=False, type=generation_number)
@click.option("--stat", is_flag=True, help="Only list the files.")
@click.option("--raw", is_flag=True, help="The exact patch, for `git apply`. It may hold escape codes.")
@vault_option
def diff(generation: int | None, stat: bool, raw: bool, vault: Vault) -> None:
    """Show what the mission, or generation N, changed.

    Changes that were uncommitted before the mission are left out. Your own edits since then are not.
    """
    from gca.reports.history import History

    history = History(vault)
    span = history.span(generation)
    if stat:
        display.echo(display.diffstat(history.checkpoints.changes(*span), most=None))
    elif raw:
        click.echo(history.checkpoints.patch(*span, binary=True), nl=False)
    elif patch := history.checkpoints.patch(*span):
        display.echo(patch.decode(errors="replace").removesuffix("\n"))


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("query", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option("--limit", metavar="N", type=click.IntRange(1, 1000), default=10, help="The most results. Default: 10.")
@vault_option
@json_option
def recall(query: tuple[str, ...], limit: int, vault: Vault, as_json: bool) -> None:
    """Search History, memory, skills, transcripts and whole tool outputs."""
    from gca.store.index import Index

    hits = Index(vault.require().store, vault.knowledge).search(" ".join(query), limit)
    for hit in hits:
        if as_json:
            display.echo_json(hit)
        else:
            display.echo(f"{hit.path}:{hit.line}\n{textwrap.indent(hit.text, '    ')}\n")
    if not hits:
        display.echo("Nothing found. Try fewer or other words.", err=True)


COMMANDS = (status, log, show, diff, recall)
