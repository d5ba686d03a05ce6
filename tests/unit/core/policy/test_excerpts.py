"""Picking the lines of output that were shown once."""

import pytest

from gca.core.policy import excerpts
from gca.core.schema.handoff import Excerpt
from gca.core.text import estimate
from tests.unit.core.support import table

CHATTER = "all is going well and there is nothing to see\n" * 40
ID_LINE = "created job 7f3a9c21"


@pytest.mark.parametrize(
    "line",
    [
        ID_LINE,
        "request 550e8400-e29b-41d4-a716-446655440000 accepted",
        "[main 3af1e51] Fix the parser",
        "ticket OPS-4821 opened",
        "Serving on http://localhost/admin",
        "listening on 127.0.0.1:8123",
        "listening on port 8123",
        "PID: 4242",
        '{"id": 9174}',
        "Using seed=1234",
        "order number 48210937",
        "2031-01-02T03:04:05Z created job 7f3a9c21",
    ],
)
def test_a_line_with_an_id_is_picked_from_a_long_result(line):
    assert excerpts.excerpt_of(f"{CHATTER}{line}\n{CHATTER}", with_tail=False) == [line]


@pytest.mark.parametrize(
    "line",
    [
        "12 passed in 0.31s",
        "2031-01-02T03:04:05.123456Z started",
        "<Parser object at 0x7f3a9c21bd90>",
        "tests/test_a.py::test_base64_of_12[a1-b2] PASSED",
        'File "parser.py", line 120, in parse',
        "took 0.1234567 seconds",
        "Python 3.11.7",
    ],
)
def test_an_ordinary_line_with_numbers_is_not(line):
    assert excerpts.excerpt_of(f"{CHATTER}{line}\n{CHATTER}", with_tail=False) == []


@table(
    {
        "a short result is whole": ("ready\n\nand waiting\n", False, ["ready", "and waiting"]),
        "a failure keeps its tail": (f"{CHATTER}a\nb\nc\nd\ne\nf\ng", True, list("bcdefg")),
        "an id in the tail comes once": (f"{CHATTER}a\nb\nc\nd\ne\n{ID_LINE}", True, [ID_LINE, *"abcde"]),
        "routine lines do not hide an id": (
            "\n".join(ID_LINE if n == 50 else f"fetched chunk c{n}f{n}a0b" for n in range(100)),
            False,
            [ID_LINE],
        ),
    },
    "result, with_tail, lines",
)
def test_the_excerpt_of_a_result(result, with_tail, lines):
    assert excerpts.excerpt_of(result, with_tail=with_tail) == lines


def test_a_long_line_is_cut_to_the_part_around_its_id():
    [line] = excerpts.excerpt_of(f"{'word ' * 200}{ID_LINE} {'word ' * 200}", with_tail=False)
    assert ID_LINE in line
    assert len(line) < 300


def test_an_id_far_into_one_line_of_json_is_found():
    reply = f'{{"help": "{"word " * 600}", "job": "7f3a9c21"}}'
    assert "7f3a9c21" in "".join(excerpts.excerpt_of(reply, with_tail=False))


@table(
    {
        "a line comes once": ([f"{ID_LINE}\nready", f"{ID_LINE}\nidle"], "", [f"{ID_LINE}\nready", "idle"]),
        "an id that the report has is left out": ([ID_LINE, "ready"], "The job is 7f3a9c21.", ["ready"]),
        "but not if its line has another": (["7f3a9c21 on port 8123"], "7f3a9c21", ["7f3a9c21 on port 8123"]),
        "a known line is left out": (["ready"], "it is\nready", []),
        "but not for being part of one": (["ready"], "not ready", ["ready"]),
        "ids come before newer chatter": (["ready", ID_LINE], "", [ID_LINE, "ready"]),
    },
    "newest_first, known, expected",
)
def test_choosing_among_excerpts(newest_first, known, expected):
    chosen = excerpts.choose_excerpts([Excerpt("bash", text) for text in newest_first], known, 500)
    assert [excerpt.text for excerpt in chosen] == expected


def test_the_newest_excerpts_fill_the_budget():
    offered = [Excerpt("bash submit", f"created job a{number}b{number}c9z") for number in range(100)]
    chosen = excerpts.choose_excerpts(offered, "", 200)
    assert list(chosen) == offered[: len(chosen)]
    assert 150 < sum(estimate(f"> {excerpt.call}\n{excerpt.text}\n") for excerpt in chosen) <= 200


def test_a_shortened_result_keeps_its_ends_and_its_ids():
    result = f"first\n{CHATTER}{ID_LINE}\n{CHATTER}last"
    short = excerpts.shorten_result(result, 100)
    assert all(words in short for words in ("first", ID_LINE, "last"))
    assert estimate(short) < 110
    assert excerpts.shorten_result(result, 10_000) == result
