"""Commands that change a mission's course."""

import click

from gca.cli import display
from gca.cli.options import Texts, given, json_option, model_options, objective_options, vault_option
from gca.runtime.status import read_status
from gca.vault.layout import Vault


@click.command()
@click.argument("text", required=False)
@objective_options
@vault_option
def amend(text: str | None, verify: Texts, protect: Texts, vault: Vault) -> None:
    """Add a follow-up to the objective, with a fresh budget.

    It reopens a finished mission. With or without TEXT, it accepts your edits to Objective.md and to protected files.
    """
    from gca.runtime import directing
    from gca.runtime.objectives import given_objective

    display.echo(directing.amend(vault, given_objective(text, verify, protect)))
    display.echo(read_status(vault).advice)


@click.command()
@click.argument("target", metavar="N")
@vault_option
def restore(target: str, vault: Vault) -> None:
    """Rewind the workspace and the handoff to generation N's birth.

    The present is saved first, under a name such as saved-1 that `restore` also takes. Memory and History stay.
    """
    from gca.runtime import directing

    saved, changes = directing.restore(vault, target)
    display.echo(f"{display.diffstat(changes)}\nTo undo this: gca restore {saved}")
    display.echo(read_status(vault).advice)


@click.command()
@click.option("--dry-run", is_flag=True, help="Run the checks and ask the model, but only list the moves.")
@model_options
@vault_option
@json_option
def curate(dry_run: bool, vault: Vault, as_json: bool, **flags: object) -> None:
    """Have a fresh context review memory, and re-run its checks."""
    from gca.runtime import directing
    from gca.runtime.clearance import Launch

    listener = display.show_json if as_json else display.show_progress
    directing.curate(Launch(vault, flags=given(flags), listener=listener), dry_run=dry_run)


COMMANDS = (amend, restore, curate)
