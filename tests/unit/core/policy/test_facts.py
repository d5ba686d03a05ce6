"""Choosing the facts for a birth."""

from gca.core.policy.facts import choose_facts, needed_facts
from gca.core.schema.handoff import FinalThought
from gca.core.schema.memory import Fact
from tests.unit.core.support import table

LONG = "word " * 240  # This is 300 tokens.
THOUGHT = FinalThought("The lexer is ported.", "", "Port the parser, by `parser-plan`.", 5)


def fact(name, value="1", generation=1, **fields):
    return Fact(name, value, generation=generation, **fields)


def names(facts):
    return [each.name for each in facts]


@table(
    {
        "as it is written": ("parser-plan", "See parser-plan.", True),
        "in another case, with other separators": ("parser_plan", "See the Parser plan.", True),
        "in a link": ("parser plan", "See [[parser plan]].", True),
        "with signs in it": ("c++ (flags)", "Use c++ (flags) here.", True),
        "in a script without spaces": ("端口", "使用端口连接", True),
        "inside a longer word": ("port", "Fix the import.", False),
        "as the start of another name": ("step 1", "Do step 12.", False),
        "with a name that is only a separator": ("-", "Do this - and that.", False),
    },
    "name, text, is_needed",
)
def test_a_thought_names_a_fact(name, text, is_needed):
    for thought in (FinalThought(state=text), FinalThought(roadblocks=text), FinalThought(next_steps=text)):
        assert bool(needed_facts([fact(name)], thought, ())) == is_needed


@table(
    {
        "an older short fact is whole": (fact("host"), True),
        "an older long one is listed": (fact("host", LONG), False),
        "unless the thought names it": (fact("parser-plan", LONG), True),
        "or the last agent remembered it": (fact("host", LONG, generation=5), True),
        "or it is promoted": (fact("host", LONG, promoted=True), True),
    },
    "only, is_whole",
)
def test_a_fact_is_whole_or_listed(only, is_whole):
    assert choose_facts([only], THOUGHT, (), 1_000) == (([only], [], False) if is_whole else ([], [only.name], False))


def test_the_order_of_facts():
    written = fact("written", generation=5)
    ordered = [
        fact("parser-plan"),
        written,
        fact("promoted", promoted=True),
        fact("operator's", generation=0),
        fact("remembered", generation=5),
        fact("relevant", "The lexer needs tabs."),
        fact("newer", generation=3),
        fact("older", generation=2),
    ]
    assert names(choose_facts(ordered[::-1], THOUGHT, [written], 1_000).whole) == names(ordered)


def test_a_full_memory_takes_no_room_from_the_needed_facts():
    written = [fact(f"new {number}", LONG, generation=5) for number in range(4)]
    older = [fact(f"old {number}", "word " * 30, promoted=True) for number in range(500)]
    chosen = choose_facts([*older, *written], THOUGHT, written, 1_000)
    assert chosen.whole[:4] == written
    assert 4 < len(chosen.whole) < 30
    assert chosen.overflows


def test_a_needed_fact_that_no_birth_could_hold_is_listed_first():
    huge, small = fact("parser-plan", LONG * 100), fact("written")
    older = [fact(f"old {number}", LONG) for number in range(500)]
    chosen = choose_facts([*older, huge, small], THOUGHT, [small], 1_000)
    assert (chosen.whole, chosen.names[0]) == ([small], "parser-plan")
