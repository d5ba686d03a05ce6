"""Prints docs/commands.md from the commands' own help. A test fails when that page is stale."""

import click

from gca.cli import cli

HEADING = """\
# Commands

<!-- Generated: python scripts/reference.py > docs/commands.md -->

[Settings](settings.md) has more on the options of `run`, and [Output](output.md) has exit statuses and JSON.
"""


def reference() -> str:
    root, sections = click.Context(cli, info_name="gca", terminal_width=110, max_content_width=110), [HEADING]
    for name, command in cli.commands.items():
        text = command.get_help(click.Context(command, info_name=name, parent=root))
        sections.append(f"## {name}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    print(reference(), end="")
