"""Loads the built-in prompt templates, and any that the operator has written to replace them."""

import difflib
import tomllib
from pathlib import Path

import jinja2

from gca.core.templates import compile_template
from gca.errors import BadInput
from gca.util.resources import resource
from gca.vault.notes import read_text

SUFFIX = ".md.j2"


def load_templates(folder: Path | None = None) -> dict[str, str]:
    templates = _read_templates(resource("prompts"))
    if folder:
        templates |= read_overrides(folder, templates)
    return templates


def read_overrides(folder: Path, known: dict[str, str]) -> dict[str, str]:
    """Read the templates in `folder`. Each must have the name of a `known` one, and must compile."""
    overrides = _read_templates(folder) if folder.is_dir() else {}
    if not overrides:
        raise BadInput(f"There are no prompts in {folder}. Copy the ones to change there from {resource('prompts')}.")
    for name, source in overrides.items():
        if name not in known:
            closest = difflib.get_close_matches(name, known, n=1, cutoff=0)
            raise BadInput(f"{folder} has a prompt {name!r}, which would be ignored. Did you mean {closest[0]!r}?")
        try:
            compile_template(source)
        except jinja2.TemplateSyntaxError as error:
            raise BadInput(f"The prompt {name!r} in {folder}, line {error.lineno}: {error.message} Fix it.") from error
    return overrides


def _read_templates(folder: Path) -> dict[str, str]:
    """Read a folder's templates. `NAME.md.j2` holds one, and `GROUP.toml` holds short ones named `GROUP.KEY`."""
    templates = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.name.endswith(".j2"):
            templates[path.name.removesuffix(SUFFIX)] = read_text(path)
        elif path.suffix == ".toml":
            try:
                group = tomllib.loads(read_text(path))
            except tomllib.TOMLDecodeError as error:
                raise BadInput(f'{path} is not valid TOML: {error}. Write each as name = "text".') from error
            templates |= {f"{path.stem}.{key}": str(source) for key, source in group.items()}
    return templates
