"""Commands that reproduce a run, or branch from it."""

import shlex
from pathlib import Path

import click

from gca.cli import display
from gca.cli.options import generation_option, given, lifespan_options, mission_option, model_options, vault_option
from gca.errors import BadInput
from gca.util.formatting import count, dollars
from gca.vault.layout import Vault

MODEL_FLAGS = ("model", "base_url", "api_key_env", "effort", "price")


@click.command()
@click.argument("fixture", required=False, type=click.Path(path_type=Path))
@generation_option("Only this generation.")
@lifespan_options
@click.option("--live-handoff", is_flag=True, help="Ask --model for that generation's handoff again, and compare.")
@model_options
@mission_option
@vault_option
def replay(
    fixture: Path | None, generation: int | None, mission: int | None, live_handoff: bool, vault: Vault, **flags: object
) -> int:
    """Derive every request and handoff again, and compare them with the record.

    It replays the vault, or an exported FIXTURE, with no model, tool, network or write, and exits 1 at the first
    difference. With other prompts or thresholds, that shows what would have changed. Here every option defaults
    to its recorded value.
    """
    from gca.commands.live_handoff import rehearse
    from gca.commands.replay import Recording, what_if
    from gca.core.replay import first_difference
    from gca.core.schema import records as r

    model_flags = given({name: flags.pop(name) for name in MODEL_FLAGS})
    recording, adjust = Recording.open(fixture or vault, generation, mission), what_if(given(flags))
    if live_handoff:
        rehearsal = rehearse(recording, adjust, model_flags)
        display.echo(display.side_by_side(rehearsal.recorded, rehearsal.live))
        display.echo("\n".join(["", *rehearsal.trouble, f"This cost {dollars(rehearsal.cost)}."]))
        return 0
    if model_flags:
        raise BadInput("A replay calls no model. Add --live-handoff, or leave out the model's options.")
    kinds: list[type] = []
    if difference := first_difference(recording.entries(), adjust, lambda _, entry: kinds.append(type(entry.record))):
        display.echo(recording.explain(difference))
        return 1
    counts = ((r.OpenGeneration, "generation"), (r.CallModel, "request"), (r.SaveHandoff, "handoff"))
    display.echo(f"Identical: {', '.join(count(kinds.count(kind), noun) for kind, noun in counts)}.")
    return 0


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path, dir_okay=False))
@generation_option("Export this generation as a fixture.")
@mission_option
@vault_option
def export(file: Path | None, generation: int | None, mission: int | None, vault: Vault) -> None:
    """Write the mission as a script, or one generation as a fixture.

    It goes to FILE, or to standard output. It holds what the models wrote, and a fixture also what they read.
    """
    from gca.commands.export import as_fixture, as_script
    from gca.commands.replay import Recording
    from gca.util.files import write_atomically

    text = (as_fixture if generation else as_script)(Recording.open(vault, generation, mission))
    if file is None:
        click.echo(text.encode(), nl=False)
    elif file.exists():
        raise BadInput(f"{file} exists. Remove it, or name another file.")
    else:
        write_atomically(file, text)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@generation_option("The generation whose birth to start from.", required=True)
@vault_option
def fork(folder: Path, generation: int, vault: Vault) -> None:
    """Make DIR a new workspace, with its vault, as at a generation's birth."""
    from gca.commands import fork as forking

    new = forking.fork(vault, folder, generation)
    display.echo(f"Forked into {new.root.parent}. Ignored files and git history are not copied.")
    display.echo(f"To go on: gca run --vault {shlex.quote(str(new.root))}")


COMMANDS = (replay, export, fork)
