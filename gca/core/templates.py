"""Renders the Jinja templates from `prompts/`, which hold every word that gca sends to a model."""

from functools import lru_cache
from typing import Protocol

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from gca.core.text import fence_headings
from gca.errors import BadInput

# Templates run in Jinja's sandbox, because a journal or a fixture from someone else brings its own.
_ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_ENVIRONMENT.filters["quote"] = fence_headings


class RenderResult(Protocol):
    def __call__(self, name: str, /, **values: object) -> str:
        """Render the template called `name` in `prompts/results.toml`."""


@lru_cache(maxsize=256)
def compile_template(source: str) -> jinja2.Template:
    return _ENVIRONMENT.from_string(source)


def render_template(templates: dict[str, str], name: str, /, **values: object) -> str:
    """The values are inserted as they are, and are never read as templates themselves."""
    if name not in templates:
        raise BadInput(f"There is no prompt named {name!r}. Add it to the prompts folder.")
    try:
        return compile_template(templates[name]).render(values).strip("\n")
    except Exception as error:  # An expression in a template can raise anything, such as a `TypeError`.
        known = ", ".join(values) or "none"
        raise BadInput(f"The prompt {name!r} cannot be rendered: {error}. Its variables are: {known}.") from error


def result_renderer(templates: dict[str, str]) -> RenderResult:
    def render_result(name: str, /, **values: object) -> str:
        return render_template(templates, f"results.{name}", **values)

    return render_result
