"""Plans in the shapes that spec-kit, Kiro, OpenSpec and Ralph loops write."""

import pytest

from gca.vault.plan import Plan
from gca.vault.plan_parser import parse_plan, parse_tasks
from gca.vault.plan_warnings import describe_skipped

CODE = "```python\ndef rate():\n\n    return 7431  # \\[x]\n- [ ] no item\ncheck: no command\n```"


def indented(text, indent):
    return "\n".join(indent + line if line else "" for line in text.split("\n"))


@pytest.mark.parametrize("indent", ["", "  ", "\t"])
def test_a_code_block_reaches_its_item_unchanged(indent):
    first, second = parse_tasks(f"- [ ] a\n  Write:\n{indented(CODE, indent)}\n  check: x\n- [ ] b", "plan")
    assert (first.item().details, first.checks, second.details) == (f"Write:\n{CODE}", ["x"], [])


@pytest.mark.parametrize(
    "block",
    [
        '```python\nFENCE = "```"\nprint(FENCE)\n```',
        "```markdown\n# Use\n```sh\nmake\n```\n- [ ] an example\n```",
        "````\n```\n````",
        "~~~\n```\n~~~",
    ],
)
def test_a_fence_inside_a_block_hides_no_item(block):
    tasks = parse_tasks(f"- [ ] a\n{block}\n- [ ] b\n{block}\n- [ ] c", "plan")
    assert [(task.title, task.details) for task in tasks] == [("a", [block]), ("b", [block]), ("c", [])]


def test_a_block_may_start_on_a_bullet_and_a_comment_stays_private():
    (task,) = parse_tasks("- [ ] a\n  - ```sh\n    make\n    ```\n  <!--\n  private\n  -->", "plan")
    assert task.details == ["```sh\nmake\n```"]


def test_details_keep_their_relative_indent():
    (task,) = parse_tasks("- [ ] a\n  Write:\n\n      if x:\n          y()", "plan")
    assert task.details == ["Write:", "    if x:", "        y()"]


def test_a_block_goes_to_the_item_that_it_is_indented_under_and_its_children_see_it():
    parent, child = parse_tasks("- [ ] a\n  - [ ] b\n    ```\n    inner\n    ```\n  ```\n  outer\n  ```", "plan")
    assert (parent.details, child.details) == (["```\nouter\n```"], ["```\ninner\n```"])
    assert child.context() == "- a\n```\nouter\n```"


def test_steps_with_unindented_code_under_a_list_of_files():
    files = "### Task 1: Rates\n**Files:**\n- Verify: `docs/rates.md`"
    text = f"{files}\n\n- [ ] Write\n\nIn `a.py`:\n\n{CODE}\n\n- [ ] Run\n\nExpected: PASS\n\n---\n\nThe end."
    (write, run), skipped = parse_plan(text, "plan")
    assert (write.details, write.checks, write.context()) == (["In `a.py`:", CODE], [], files)
    assert (run.details, run.context()) == ([], f"{files}\nExpected: PASS")
    assert [each.kind for each in skipped] == ["stray_check"]


def test_an_item_s_context_is_its_own_sections():
    text = (
        "# Tasks\nFar above.\n## Story 1\n**Goal**: Export\n### Tests\n- [ ] T001 [P] [US1] Test it\n\n"
        "**Checkpoint**: It exports\n## Story 2\nServer:\n- [ ] T002 Serve\n\n**Client**\n- [ ] T003 Ask"
    )
    assert [task.context() for task in parse_tasks(text, "plan")] == [
        "## Story 1\n**Goal**: Export\n### Tests\n**Checkpoint**: It exports",
        "# Tasks\nFar above.\n## Story 2\nServer:",
        "# Tasks\nFar above.\n## Story 2\nServer:\n**Client**",
    ]


@pytest.mark.parametrize(
    ("line", "done"),
    [("- [ ]* 2.1 a", False), ("- [~] a", False), ("- [  ] a", False), ("- [ ][P] a", False), ("- [ x] a", True)],
)
def test_other_boxes_are_items(line, done):
    assert [task.done for task in parse_tasks(line, "plan")] == [done]


@pytest.mark.parametrize(
    ("line", "kinds"),
    [
        ("- [-] In progress\n  - [ ] Part", ["cancelled"]),
        *((line, ["stray_box"]) for line in ("### [ ] b", "[ ] b", "| [ ] | b |", "- [WIP] b", "- ☐ b", "- **[ ] b**")),
        ("## Next\n- Verify: `make`", ["stray_check"]),
        *((line, []) for line in ("Tick each `- [ ]`.", "- [todo](url)", "- **[P]**: parallel", "# H\nCheck: It is")),
    ],
)
def test_what_looks_open_and_gets_no_order_is_reported(line, kinds):
    assert [each.kind for each in parse_plan(f"- [ ] a\n\n{line}", "plan").skipped] == kinds


def test_many_skipped_lines_make_one_warning():
    (warning,) = describe_skipped(parse_plan("- [-] a\n" * 50, "plan").skipped, "plan")
    assert warning.startswith('plan, line 1 ("a"), line 2 ("a"), line 3 ("a") and 47 more: `[-]` cancels')


@pytest.mark.parametrize("end", ["", "\r\n", "\r\n\x1a"])
def test_only_gca_s_own_marks_change(tmp_path, end):
    text = "\ufeff\ufeff# T\r\n- [{}]* a{}  \n\r- [ ] b\t^x\r\r\n- [ ] c\t^{}\n```\n\t \n```" + end
    (path := tmp_path / "Plan.md").write_bytes(text.format("  ", "", "x").encode())
    plan = Plan(path)
    plan.assign_ids(set())
    plan.set_box(plan.tasks[0])
    plan.save()
    assert path.read_bytes() == text.format("x", " ^1", "2").encode()


@pytest.mark.parametrize("block", [CODE, "~~~dataviewjs\n```\n{{ x }}\n~~~"])
def test_an_agent_s_block_goes_after_the_parent_s_and_reads_back(tmp_path, block):
    before = f"- [ ] a ^1\n{indented(CODE, '  ')}\n"
    (path := tmp_path / "Plan.md").write_text(f"{before}- [ ] last\n")
    plan = Plan(path)
    plan.add(parse_tasks(f"- [ ] b\n{block}", "tasks"), plan.find("1"))
    plan.save()
    parent, added, last = Plan(path).tasks
    assert (parent.children, added.checks, last.title) == ([added], [], "last")
    assert added.details[0].split("\n")[1:-1] == block.split("\n")[1:-1]
    assert path.read_text().startswith(before)
    assert "dataviewjs" not in path.read_text()
