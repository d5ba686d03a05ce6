from pathlib import Path

import pytest

from gca.core.schema.mission import Objective
from gca.errors import BadInput
from gca.vault.objective import format_objective, parse_objective

PATH = Path("Objective.md")


def test_it_is_written_and_read_back():
    objective = Objective("Work.", protect_existing=("*.py", "!a b.py"))
    assert parse_objective(format_objective(objective), PATH) == objective


@pytest.mark.parametrize("name", ["protect_existing", "protectExisting", "protect-exsting", "protected existing files"])
def test_a_misspelling_is_refused(name):
    with pytest.raises(BadInput, match="Rename it to `protect-existing`"):
        parse_objective(f"---\n{name}: tests/**\n---\nWork.", PATH)


@pytest.mark.parametrize("text", ["protect-existing: tests/**\nWork.", "---\nprotect-existing: ../x\n---\nWork."])
def test_a_misplaced_property_or_a_bad_glob_is_refused(text):
    with pytest.raises(BadInput, match=r"Objective\.md, line"):
        parse_objective(text, PATH)


@pytest.mark.parametrize("name", ["protein", "proteins", "protein_id", "proteome", "protease", "protocol"])
def test_another_word_is_not_taken_for_protect(name):
    assert parse_objective(f"---\n{name}: BRCA1\n---\nWork.", PATH) == Objective("Work.")
