"""Measuring how much of a tool's output was seen before."""

import pytest

from gca.core.schema.results import Output, Reading
from gca.runtime.seen_lines import GENERATIONS_REMEMBERED, SeenLines
from gca.store.journal import Journal
from gca.store.layout import Store
from tests.unit.core.support import Simulation, shell_step, table

LINE, OTHER = "def parse(text: str) -> Tree:", "def render(tree: Tree) -> str:"
REREAD, NEW = Reading(len(LINE), len(LINE)), Reading(len(LINE), 0, has_new_line=True)


@pytest.fixture
def journal(tmp_path):
    journal = Journal(Store(tmp_path))
    yield journal
    journal.close()


@table(
    {
        "the same line": (Output(LINE), REREAD),
        "with another indent": (Output(f"    {LINE}\r\n"), REREAD),
        "as grep numbers it": (Output(f"12:{LINE}"), REREAD),
        "as grep numbers the lines around a match": (Output(f"12-{LINE}"), REREAD),
        "as cat numbers it": (Output(f"    12\t{LINE}"), REREAD),
        "as grep shows it for several files": (Output(f"src/parser.py:12:{LINE}"), REREAD),
        "in the tail of a clipped result": (Output("pass", LINE), REREAD),
        "beside a new line": (Output(f"{LINE}\n{OTHER}"), Reading(len(LINE + OTHER), len(LINE), has_new_line=True)),
        "twice": (Output(f"{LINE}\n{LINE}"), Reading(2 * len(LINE), len(LINE))),
        "a short line has no size": (Output("pass"), Reading()),
        "but it can be new": (Output("3 passed"), Reading(has_new_line=True)),
        "no output": (Output(), Reading()),
    },
    "output, expected",
)
def test_what_the_next_generation_sees(journal, output, expected):
    seen = SeenLines(journal)
    seen.measure(Output(f"{LINE}\npass"), 1)
    assert seen.measure(output, 2) == expected


def test_a_generations_own_repeat_is_neither_new_nor_a_cost_of_the_relay(journal):
    seen = SeenLines(journal)
    assert [seen.measure(Output(LINE), 1) for _ in range(2)] == [NEW, Reading(len(LINE))]


@pytest.mark.parametrize(("later", "expected"), [(GENERATIONS_REMEMBERED, REREAD), (GENERATIONS_REMEMBERED + 1, NEW)])
def test_old_generations_are_forgotten(journal, later, expected):
    seen = SeenLines(journal)
    seen.measure(Output(LINE), 1)
    assert seen.measure(Output(LINE), 1 + later) == expected


def test_after_a_restart_the_lines_come_from_the_journal_unless_it_is_damaged(journal):
    for entry in Simulation().play(*shell_step("cat a.py", LINE)).entries:
        journal.append(entry)
    assert SeenLines(journal).measure(Output(LINE), 1) == Reading(len(LINE))
    assert SeenLines(journal).measure(Output(LINE), 2) == REREAD
    journal.path(1).write_text("damaged\n")
    assert SeenLines(journal).measure(Output(LINE), 2) == NEW


@pytest.mark.parametrize("line", [LINE, f"    {LINE}", f"2024-05-01 {LINE}", f"src/parser.py:12:{LINE}"])
def test_a_line_is_the_same_with_the_number_that_read_file_gives_it(journal, line):
    seen = SeenLines(journal)
    size = seen.measure(Output(line), 1).size
    assert seen.measure(Output(f"7\t{line}"), 2) == Reading(size, size)
