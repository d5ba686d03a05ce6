"""Whole missions on plans that other tools wrote, and what their reviewers say."""

import re

import pytest

from tests.e2e.test_plans import COMPLETE, closed, write_plan
from tests.support.brains import bash, call, finish, plays
from tests.support.wire import Say

pytestmark = pytest.mark.unsandboxed

PLAN = """\
## Phase 1: Limits
**Goal**: Slow the callers down
- Verify: `docs/limits.md`

- [ ] 1. Add limits
  - Verify: Callers are slowed
  - [ ] 1.1 Write the file
    ```toml
    burst = 7431
    ```
    - **Verify**: `grep -c burst limits.toml` returns >= 1
  - [ ]* 1.2 Test it
    - **Verify**: `test -e limits.toml`
- [-] 2. Import rows
  - [ ] 2.1 Read them

### [ ] Publish
"""


def test_code_reaches_the_agent_prose_is_reviewed_and_the_rest_is_reported(gca, provider):
    plan = write_plan(gca, PLAN)
    reviews = [
        call("reject", reason="limits.toml is empty."),
        finish("Rejected: any caller over the burst. Caveats: the burst looks high."),
        *[Say("I approve, as nothing is missing. I could not time it.")] * 2,
    ]
    provider.brain = plays(bash("touch limits.toml"), *[COMPLETE] * 3, review=lambda seen: reviews.pop(0))
    ran = gca("run", *provider.flags())

    for seen in (provider.requests("primary")[0], provider.requests("review")[0]):
        assert "```toml\nburst = 7431\n```" in seen.last
        assert "Slow the callers down" in seen.last
    assert closed(gca) == [("2.1", "unmet"), ("2.2", "passed"), ("3.1", "passed"), ("1.1", "passed")]
    commands = {result["command"] for event in gca.events("check") for result in event["data"]["results"]}
    assert commands == {"true", "test -e limits.toml"}
    warned = [re.findall(r"line (\d+) \(", event["text"]) for event in gca.events("warning")]
    assert [lines for lines in warned if lines] == [["3"], ["6", "11"], ["14"], ["17"]]
    summary = ran.out.partition("Done, and verified.")[2]
    assert 'The review of "1.1 Write the file": Caveats: the burst looks high.' in summary
    assert 'The review of "1. Add limits": I could not time it.' in summary
    assert re.sub(r" \^\d", "", plan.read_text()).replace("[x]", "[ ]") == PLAN


def test_an_approving_reviewer_is_not_read_as_rejecting(gca, provider):
    words = "I approve: nothing is missing. The March total looks low."
    provider.brain = plays(review=lambda seen: Say(words))
    assert f"All done.\nThe reviewer says: {words}" in gca("run", "Work.", *provider.flags()).out
    assert len(provider.requests("review")) == 2


def test_a_long_block_fits_a_small_lifespan_and_edits_around_an_item_keep_its_order(gca, provider):
    rows = "".join(f"row_{number} = {number}\n" for number in range(3_000))
    plan = write_plan(gca, f"# Rows\n- [ ] Write them\n  check: true\n```\n{rows}```\n")
    provider.brain = plays(call("ask_operator", question="Go on?"), COMPLETE)
    gca("run", *provider.flags(), "--lifespan", "8k", expect=4)
    assert "row_0 = 0" in provider.seen[0].last
    assert f"is in {plan}, at ^1." in provider.seen[0].last
    plan.write_text(plan.read_text().replace("# Rows", "# The rows"))
    gca("run")
    assert closed(gca) == [("1.1", "passed")]


def test_a_plan_whose_open_work_has_no_boxes_is_reported(gca, provider):
    write_plan(gca, "## To do\n- Port the lexer\n## Completed\n- [x] Set up\n")
    provider.brain = plays()
    assert "has no open items" in gca("run", *provider.flags()).err


def test_the_agent_is_told_which_of_its_checks_will_not_run(gca, provider):
    write_plan(gca, "- [ ] Start\n  check: true\n")
    tasks = "- [ ] A\n  Verify: make\n- [ ] B\n  check: cargo test exists"
    provider.brain = plays(call("plan", tasks=tasks), call("ask_operator", question="Go on?"))
    gca("run", *provider.flags(), expect=4)
    assert re.search(r"- 2: A \(has a check that is only text.*\n- 3: B$", provider.seen[1].last, re.MULTILINE)


def test_words_that_conflict_are_no_verdict_even_after_an_approval(gca, provider):
    write_plan(gca, "- [ ] Write it\n")
    first = [Say("Looks good.")]
    provider.brain = plays(COMPLETE, review=lambda seen: first.pop() if first else Say("LGTM. The tests are missing."))
    gca("run", *provider.flags())
    assert closed(gca) == [("1.1", "unreviewed")]
