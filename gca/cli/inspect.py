"""Defines the commands that only read a mission. They work while a run is in progress."""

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
    """Show the status of the mission."""
    from gca.reports.status import read_status

    current = read_status(vault)
    if as_json:
        display.echo_json(current)
        return
    rows = [("State", f"{current.state}. {current.message}" if current.message else current.state)]
    if current.generation:
        context = f"{current.context:,} of {current.lifespan:,} tokens" if current.state != "done" else ""
        rows += [("Model", current.model or ""), ("Context", context), *display.status_rows(current)]
    display.echo(display.table(rows))
    if current.advice:
        display.echo(f"\n{current.advice}")


@click.command()
@generation_option("List only the events of this generation.")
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
                day = event.time[:10]
                display.echo(day)
            display.echo(display.event_line(event))


@click.command()
@click.argument("generation", metavar="[N]", required=False, type=generation_number)
@click.option("--transcript", is_flag=True, help="Show the Primary's whole context instead of the handoff.")
@mission_option
@vault_option
def show(generation: int | None, transcript: bool, mission: int | None, vault: Vault) -> None:
    """Show generation N's handoff, or the latest handoff."""
    from gca.reports.history import History

    history = History(vault, mission)
    display.echo(history.transcript(generation) if transcript else history.note(generation))


@click.command()
@click.argument("generation", metavar="[N]", required=False, type=generation_number)
@click.option("--stat", is_flag=True, help="List the changed files instead of showing the patch.")
@click.option(
    "--raw", is_flag=True, help="Print the exact patch, for `git apply`. It may contain terminal escape codes."
)
@vault_option
def diff(generation: int | None, stat: bool, raw: bool, vault: Vault) -> None:
    """Show what the mission, or generation N, changed.

    The diff leaves out any uncommitted changes from before the mission began. It includes any edits that you have
    made since then.
    """
    from gca.reports.check_effects import effects_on_checks
    from gca.reports.history import History

    history = History(vault)
    with history.comparing(generation) as (checkpoints, before, after):
        unsaved = checkpoints.unsaved_changes(before, after)
        changes = checkpoints.all_changes(before, after) if stat else ()
        patch = b"" if stat else checkpoints.patch(before, after, binary=raw)
    if stat:
        effects = effects_on_checks(changes, history.state.mission.objective.verify, history.checkpoints.workspace)
        display.echo(display.diffstat(changes, max_files=None, effects=effects))
        return
    if raw:
        click.echo(patch, nl=False)
    elif patch:
        display.echo(patch.decode(errors="replace").removesuffix("\n"))
    for change in unsaved:
        display.echo(f"{change.path} was {change.status}, but the checkpoints do not hold its content.", err=raw)


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("query", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option(
    "--limit", metavar="N", type=click.IntRange(1, 1000), default=10, help="Show at most N results. Default: 10."
)
@vault_option
@json_option
def recall(query: tuple[str, ...], limit: int, vault: Vault, as_json: bool) -> None:
    """Search the vault and the mission's records.

    The search covers History, memory, skills, transcripts and whole tool outputs.
    """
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
