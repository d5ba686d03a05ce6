"""Reading a final thought and its facts from a model's reply."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gca.commands.preflight.prompts import load_templates
from gca.core.policy.reply_parser import read_facts, read_final_thought
from gca.core.schema.handoff import FinalThought
from gca.core.schema.messages import Reply
from tests.unit.core.strategies import text_made_of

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
