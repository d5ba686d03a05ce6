"""Loads the prompt templates: the built-in ones, and a person's over them."""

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
    templates = _read(resource("prompts"))
    return templates | read_overrides(folder, templates) if folder else templates


def read_overrides(folder: Path, known: dict[str, str]) -> dict[str, str]:
    if not folder.is_dir() or not (overrides := _read(folder)):
        raise BadInput(f"There are no prompts in {folder}. Copy the ones to change there from {resource('prompts')}.")
    for name, source in overrides.items():
        if name not in known:
            near = difflib.get_close_matches(name, known, 1, 0)
            raise BadInput(f"{folder} has a prompt {name!r}, which would be ignored. Did you mean {near[0]!r}?")
        try:
            compile_template(source)
        except jinja2.TemplateSyntaxError as error:
            raise BadInput(f"The prompt {name!r} in {folder}, line {error.lineno}: {error.message} Fix it.") from error
    return overrides


def _read(folder: Path) -> dict[str, str]:
    """`NAME.md.j2` is one template. `GROUP.toml` holds short ones, named `GROUP.KEY`."""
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
