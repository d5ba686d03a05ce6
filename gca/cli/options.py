"""Options that several commands share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from gca.vault.layout import Vault

F = TypeVar("F", bound=Callable[..., Any])
Texts = tuple[str, ...]


def group(options: Sequence[Callable[[Any], Any]]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def given(flags: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in flags.items() if value is not None}


def generation_option(help: str, *, required: bool = False) -> Callable[[F], F]:
    return click.option("--generation", metavar="N", type=click.IntRange(min=1), required=required, help=help)


vault_option = click.option(
    "--vault",
    metavar="DIR",
    callback=lambda context, parameter, value: Vault.find(value),
    help="The vault. Default: $GCA_VAULT, else this folder if it is a vault, else ./GCA_Vault.",
)
mission_option = click.option(
    "--mission",
    metavar="N",
    type=click.IntRange(min=1),
    help="One that `run --new` archived. Default: the present one.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")

objective_options = group(
    [
        click.option("--verify", metavar="CMD", multiple=True, help="A command that must pass for done. Repeats."),
        click.option("--protect", metavar="GLOB", multiple=True, help="Files that must not change. Repeats."),
    ]
)
model_options = group(
    [
        click.option(
            "--model",
            metavar="MODEL",
            help="anthropic:NAME, openai:NAME, openai-chat:NAME, ollama:NAME or script:FILE. "
            "A run's default is by the key in the environment.",
        ),
        click.option("--base-url", metavar="URL", help="The model's server, as its SDK takes it."),
        click.option("--api-key-env", metavar="NAME", help="The variable whose key may be sent to that server."),
        click.option("--effort", metavar="LEVEL", help="Reasoning effort, such as low or high."),
        click.option("--price", metavar="IN,OUT[,CACHED]", help="Dollars per million tokens."),
    ]
)
lifespan_options = group(
    [
        click.option("--lifespan", metavar="TOKENS", help="One context's size. Default: 128k, or the model's window."),
        click.option("--shadow-at", metavar="SHARE", help="When the Shadow is born. Default: 0.5."),
        click.option("--soft-at", metavar="SHARE", help="Past this, a closed order ends a generation. Default: 0.6."),
        click.option("--handoff-at", metavar="SHARE", help="When the Primary hands off. Default: 0.85."),
        click.option("--shadow/--no-shadow", default=None, help="Whether there is a Shadow. Default: yes."),
        click.option("--prompts", metavar="DIR", help="Prompts to use over the built-in ones."),
    ]
)
settings_options = group(
    [
        model_options,
        click.option("--shadow-model", metavar="MODEL", help="The Shadow's model. Default: the Primary's."),
        click.option("--delegate-model", metavar="MODEL", help="The delegates' model. Default: the Primary's."),
        click.option("--mode", metavar="MODE", help="relay (the default), clean-slate or orchestrator."),
        click.option("--commit/--no-commit", default=None, help="Commit each order that passes. Default: no."),
        click.option("--workspace", metavar="DIR", help="Where the work is done. Default: this folder."),
        click.option("--verify-timeout", metavar="TIME", help="For each check. Default: 30m."),
        lifespan_options,
        click.option("--sandbox", metavar="auto|required|off", help="Default: auto. `off` is never remembered."),
        click.option("--network/--no-network", default=None, help="Whether commands may use it. Default: yes."),
        click.option("--mcp", metavar="FILE", help="A .mcp.json, whose servers' tools the agent gets."),
        click.option("--max-cost", metavar="DOLLARS", help="For the mission. Default: 25."),
        click.option("--max-time", metavar="TIME", help="Running time for the mission, such as 8h."),
        click.option("--max-generations", metavar="N", help="Default: 50, if neither cost nor time is limited."),
    ]
)
