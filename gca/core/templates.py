"""Renders the templates that hold every word sent to a model."""

from functools import lru_cache

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from gca.core.text import quote
from gca.errors import BadInput

# Sandboxed, because a journal or a fixture brings its own templates.
_ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_ENVIRONMENT.filters["quote"] = quote


@lru_cache(maxsize=256)
def compile_template(source: str) -> jinja2.Template:
    return _ENVIRONMENT.from_string(source)


def render(templates: dict[str, str], name: str, /, **values: object) -> str:
    """Values are inserted as they are, and never read as templates."""
    if name not in templates:
        raise BadInput(f"There is no prompt named {name!r}. Add it to the prompts folder.")
    try:
        return compile_template(templates[name]).render(values).strip("\n")
    except jinja2.TemplateError as error:
        known = ", ".join(values) or "none"
        raise BadInput(f"The prompt {name!r} cannot be rendered: {error}. Its variables are: {known}.") from error
