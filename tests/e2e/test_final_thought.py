"""Reading a final thought."""

import pytest

from gca.commands.preflight.prompts import load_templates
from gca.core.policy.reply_parser import read_final_thought
from gca.core.schema.handoff import FinalThought
from gca.core.schema.messages import Reply

FORM = load_templates()["final_thought_form"]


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
def test_it_is_read_leniently(text):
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
def test_what_is_unusable_is_rejected(text, stop, problem):
    assert read(text, stop) == problem


def test_a_fact_inside_a_sentence_leaves_its_name():
    thought = read(
        '<state>Up.<fact name="a">1</fact></state><next_steps>Run it <fact name="id">0042</fact> now</next_steps>'
    )
    assert (thought.state, thought.next_steps) == ("Up.", "Run it [fact id] now")
