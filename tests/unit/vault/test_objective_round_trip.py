"""Writing an `Objective` to its file, and reading one from any text."""

import contextlib
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from gca.core.schema.mission import Objective
from gca.errors import BadInput
from gca.vault.objective import format_objective, parse_objective
from tests.unit.core.strategies import text_made_of

YAML_SYNTAX = ["---\n", "\n", "- ", "  ", '"', "'", "[", "]", "{", "*a", "&a", "!!", "|", ": ", " #", "\\"]


@settings(max_examples=400)
@given(text_made_of(["verify:", "protect: ", *YAML_SYNTAX]))
def test_any_frontmatter_is_read_or_refused(text):
    with contextlib.suppress(BadInput):
        assert isinstance(parse_objective("---\n" + text + "\n---\nWork.", Path("o.md")), Objective)


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")).map(lambda text: f"a{text}b")))
def test_any_command_survives_the_objective_file(commands):
    objective = Objective("Work.", tuple(commands))
    assert parse_objective(format_objective(objective), Path("o.md")) == objective
