"""Reading a final thought and its facts from a model's reply."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gca.commands.preflight.prompts import load_templates
from gca.core.policy.reply_parser import (
    MAX_NAME_CHARACTERS,
    attempts_final_thought,
    read_facts,
    read_final_thought,
    unread_facts,
)
from gca.core.schema.handoff import FinalThought
from gca.core.schema.messages import Reply
from tests.unit.core.strategies import text_made_of
from tests.unit.core.support import FINAL_THOUGHT, table

FORM = load_templates()["final_thought_form"]
SECTION_TAGS = ["<final_thought>", "</final_thought>", "<state>", "</state>", "<next_steps>", "</next_steps>"]
FACT_TAGS = ["<fact name='", "'>", "</fact>"]


def read(text, stop="end"):
    return read_final_thought(Reply(text, stop=stop), 1, FORM)


@pytest.mark.parametrize(
    "text",
    [
        "<final_thought><state>a < b && c</state><next_steps>go</next_steps></final_thought>",
        "Here it is:\n```xml\n<STATE>a < b && c</STATE>\n<next steps>go</next steps>\n```",
        "<final_thought><state>a < b && c\n<next_steps>go</final_thought>",
        FORM + "<state>a < b && c</state><roadblocks></roadblocks><next_steps>go</next_steps>",
        "<state>a < b && c\n<fact name='n'></state></fact></state><next_steps>go</next_steps>",
    ],
)
def test_a_final_thought_is_read_despite_loose_formatting(text):
    assert read(text) == FinalThought("a < b && c", "", "go", 1)


def test_a_section_may_mention_another():
    thought = read("<state>The parser now reads <next_steps> tags.</state><next_steps>Test it.</next_steps>")
    assert (thought.state, thought.next_steps) == ("The parser now reads <next_steps> tags.", "Test it.")


@pytest.mark.parametrize(
    ("text", "stop", "problem"),
    [
        ("<state>a</state><next_steps>b</next_steps>", "cut", "cut"),
        ("<final_thought><state>a</state><next_steps>first do", "end", "cut"),
        ("<final_thought><state> </state><next_steps>...</next_steps></final_thought>", "end", "empty"),
        ("<final_thought><state>a</state></final_thought>", "end", "empty"),
        (FORM, "end", "empty"),
        ("I did a lot.", "end", "missing"),
        ("", "refusal", "refusal"),
    ],
)
def test_an_unusable_reply_is_rejected_with_its_problem(text, stop, problem):
    assert read(text, stop) == problem


def test_a_fact_inside_a_sentence_leaves_its_name():
    thought = read(
        '<state>Up.<fact name="a">1</fact></state><next_steps>Run it <fact name="id">0042</fact> now</next_steps>'
    )
    assert (thought.state, thought.next_steps) == ("Up.", "Run it [fact id] now")


@given(text_made_of(SECTION_TAGS + FACT_TAGS))
def test_any_text_is_a_usable_final_thought_or_is_rejected(text):
    result = read(text)
    assert isinstance(result, str) or (result.state.strip() and result.next_steps.strip())
    assert all(fact.value in text for fact in read_facts(text, 1)[0])


@given(st.text().map(lambda text: f"<[{text}]&>"))
def test_any_content_survives_a_final_thought(content):
    text = f'<state>1{content}</state><next_steps>2{content}</next_steps><fact name="n">{content}</fact>'
    assert read_final_thought(Reply(text), 1, "") == FinalThought(f"1{content}", "", f"2{content}", 1)
    assert read_facts(text, 1)[0][0].value == content


@table(
    {
        "other scripts and signs": [f' name="{name}"' for name in ("端口", "порт", "😀", "~", "a -> b", "it's")],
        "no name": ["", ' basis="observed"', ' name=""', ' name=" "', ' name="…"'],
        "long names that differ only at the end": [f' name="{"a" * 5_000}{end}"' for end in "xy"],
        "one name three times": [' name="port"'] * 3,
        "names that differ only in their spaces": [' name="a b"', ' name=" a  b"'],
        "loose quoting": [" name=port", " NAME = 'host'"],
    },
    "attributes",
)
def test_each_fact_gets_a_name_of_its_own(attributes):
    text = "".join(f"<fact{each}>value {number}</fact>" for number, each in enumerate(attributes))
    facts, _ = read_facts(FINAL_THOUGHT + text, 1)
    assert [fact.value for fact in facts] == [f"value {number}" for number in range(len(attributes))]
    assert len({fact.name for fact in facts}) == len(attributes)
    assert all(0 < len(fact.name) <= MAX_NAME_CHARACTERS for fact in facts)
    assert unread_facts(text) == []


def test_a_fact_that_is_repeated_exactly_is_filed_once():
    facts, _ = read_facts('<fact name="port">8080</fact>' * 2, 1)
    assert [(fact.name, fact.value) for fact in facts] == [("port", "8080")]


@table(
    {
        "cut off in its value": '<fact name="port">8080',
        "cut off in its tag": '<fact name="port 8080',
        "not closed before the next fact": '<fact name="port">8080\n<fact name="host">here</fact>',
        "not closed before the end of the thought": '<fact name="port">8080</final_thought>',
        "closed by another tag": '<fact name="port">8080</port>',
        "closed by itself": '<fact name="port" value="8080"/>',
        "with its value in an attribute": '<fact name="port" value="8080"></fact>',
        "with an unclosed quotation": '<fact name="port>8080</fact>',
        "with a line break in its name": '<fact name="the\nport">8080</fact>',
        "with a name of 30,000 letters": f'<fact name="{"a" * 30_000}">8080</fact>',
        "in a code block": '\n```xml\n<fact name="port">8080</fact>\n```',
        "in a code span": '\n- `<fact name="port">8080</fact>`',
    },
    "text",
)
def test_a_malformed_fact_is_filed_or_reported(text):
    text = FINAL_THOUGHT + text
    kept = [fact.value for fact in read_facts(text, 1)[0]] + unread_facts(text)
    assert sum("8080" in each for each in kept) == 1


@pytest.mark.parametrize("text", ["I use `<fact>` tags.", "<factory>8080</factory>", '<fact name="…">…</fact>'])
def test_a_mention_of_a_fact_is_neither_filed_nor_reported(text):
    assert (read_facts(text, 1)[0], unread_facts(text)) == ([], [])


@table(
    {
        "facts that are never closed": ('<fact name="a">', ""),
        "facts of which only the last is closed": ('<fact name="a">', "</fact>"),
        "facts on one line": ('a <fact name="a">1</fact>', ""),
        "tags that never end": ("<fact ", "</fact>"),
        "mixed quotation marks": ("<fact \"'", "</fact>"),
        "long names that are never closed": (f'<fact name="{"a" * 19_000}', "</fact>"),
        "long attributes that have no name": (f'<fact "{"a" * 19_000}">', "</fact>"),
        "sections that are never closed": ("<state><next_steps>", ""),
    },
    "piece, end",
)
def test_parsing_is_fast_on_hostile_text(piece, end):
    text = piece * (200_000 // len(piece)) + end  # This is about the longest reply that a model can give.
    started = time.thread_time()
    for parse in (read, unread_facts, attempts_final_thought):
        parse(text)
    assert time.thread_time() - started < 1


def test_quoted_tags_of_a_fact_swallow_nothing():
    text = '<state>It reads `<fact name="x">`.</state><next_steps>Test `</fact>` too.</next_steps>'
    assert read_facts(text, 1) == ([], text)
    assert unread_facts(text) == []
