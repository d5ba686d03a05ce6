import pytest

from gca.errors import BadInput
from gca.vault.plan_parser import MAX_DEPTH, MAX_ITEMS, parse_tasks


def outline(text):
    return [(task.title, task.depth, task.checks) for task in parse_tasks(text, "plan")]


@pytest.mark.parametrize("step", ["\t", "\xa0", *(" " * width for width in range(1, 9))])
@pytest.mark.parametrize("bullet", ["- ", "*", "1. ", "10) "])
def test_any_deeper_indent_nests(step, bullet):
    text = f"{bullet}[ ] a\n{step}{bullet}[ ] b\n{step * 2}check: x\n{step}check: y\n{bullet}[ ] c"
    assert outline(text) == [("a", 0, ["y"]), ("b", 1, ["x"]), ("c", 0, [])]


def test_siblings_need_not_line_up():
    assert outline("- [ ] a\n        - [ ] b\n    - [ ] c") == [("a", 0, []), ("b", 1, []), ("c", 1, [])]


def test_an_unindented_check_belongs_to_the_top_level_task_and_does_not_end_it():
    text = "- [ ] a\n  - [ ] b\ncheck: x\n  - [ ] c"
    assert outline(text) == [("a", 0, ["x"]), ("b", 1, []), ("c", 1, [])]


def test_unindented_prose_ends_a_task():
    first, second = parse_tasks("- [ ] a\n  Checked: by hand\n\nProse.\n  - [ ] b", "plan")
    assert (first.details, first.checks, first.last_line) == (["Checked: by hand"], [], 1)
    assert second.parent is None


@pytest.mark.parametrize(("opener", "closer"), [("```sh", "```"), ("~~~", "~~~"), ("%%", "x %%"), ("<!-- x", "-->")])
@pytest.mark.parametrize("indent", ["", "  ", "\t\t"])
def test_a_code_block_or_comment_hides_its_lines_and_does_not_end_the_task(opener, closer, indent):
    text = f"- [ ] a\n{indent}{opener}\n- [ ] hidden\n\ncheck: hidden\n{closer}\n  check: x"
    assert outline(text) == [("a", 0, ["x"])]


def test_cancelling_a_task_cancels_those_below_it():
    tasks = parse_tasks("- [-] a\n  - [ ] b\n- [X] c\n- [ ] d", "plan")
    assert [(task.done, task.cancelled) for task in tasks] == [
        (True, True),
        (True, True),
        (True, False),
        (False, False),
    ]


def test_the_limits_are_exact():
    def nested(depth):
        return "".join(f"{' ' * level}- [ ] a\n" for level in range(depth))

    assert len(outline(nested(MAX_DEPTH))) == MAX_DEPTH
    assert len(outline("- [ ] a\n" * MAX_ITEMS)) == MAX_ITEMS
    for text, line in ((nested(200), MAX_DEPTH + 1), ("- [ ] a\n" * (MAX_ITEMS + 1), MAX_ITEMS + 1)):
        with pytest.raises(BadInput, match=f"plan, line {line}: this is over 12 deep or 5,000 items"):
            outline(text)


@pytest.mark.parametrize(
    "check",
    ["check: x", "  check: x", "\t- check: `x`", "\n    **Check:** `x`", "  check:x", "  1. check: x", "  `check: x`"],
)
def test_a_check_as_people_write_it(check):
    assert [task.checks for task in parse_tasks(f"- [ ] a\n{check}\n- [link](url)\n+ [] b", "plan")] == [["x"], []]


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] a\n# Next\ncheck: x",
        "- [ ] a\n\n  check:",
        "\n\n```\n- [ ] a",
        "\n\n> - [ ] a",
        "\n".join(" " * n + "- [ ] a" for n in range(20)),
    ],
)
def test_a_check_that_would_be_ignored_or_a_plan_too_deep_is_refused(text):
    with pytest.raises(BadInput, match=r"plan, line (3|13): "):
        parse_tasks(text, "plan")
