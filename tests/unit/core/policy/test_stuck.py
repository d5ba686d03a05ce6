"""Noticing a generation or a mission that makes no progress."""

import pytest
from msgspec.structs import replace

from gca.core.policy import stuck
from gca.core.schema import records as r
from gca.core.schema.mission import Mission
from gca.core.schema.results import Change, Output, Reading
from gca.core.state.parts import AnsweredCall
from tests.unit.core.support import (
    ASKS_FOR_WORK,
    FINAL_THOUGHT,
    Like,
    call,
    decision_after,
    ends,
    hands_off,
    ran,
    reply,
    shell_step,
    table,
    tells_primary,
)

UNCHANGED, CHANGED = r.WorkspaceDiffed("a"), r.WorkspaceDiffed("b")
NOTHING_DONE = r.WorkspaceDiffed(changes=())
SILENCE = [reply(text="Thinking.")] * stuck.MAX_REPLIES_WITHOUT_CALLS
REFUSALS = [reply(text="I will not.", stop="refusal")] * stuck.MAX_REPLIES_WITHOUT_CALLS


def calls(*commands, jobs=0):
    """One step for each command, all with the same output."""
    return [
        step
        for command in commands
        for step in (reply(call("bash", command=command)), ran(jobs=jobs, seconds=9), r.AppendMessage)
    ]


def handoff(diff=NOTHING_DONE, memory=""):
    return [reply(text=FINAL_THOUGHT), diff, r.HandoffPublished(memory)]


def opens_with(idle_generations):
    return Like(r.OpenGeneration, mission=Like(Mission, idle_generations=idle_generations))


@table(
    {
        "a few replies with no call": (SILENCE[1:], tells_primary()),
        "too many": (SILENCE, hands_off("silent")),
        "too many refusals": (REFUSALS, hands_off("refused")),
        "a call starts the count again": ([*SILENCE[1:], *calls("a"), *SILENCE[1:]], tells_primary()),
        "two repeats": (calls(*"aaa"), ASKS_FOR_WORK),
        "three repeats": (calls(*"aaaa"), r.DiffWorkspace()),
        "a cycle of calls": (calls(*"ababa"), r.DiffWorkspace()),
        "different calls": (calls(*"abcdef"), ASKS_FOR_WORK),
        "waiting for a job": (calls(*["sleep 9"] * 5, jobs=1), ASKS_FOR_WORK),
        "a word that holds sleep, while a job runs": (calls(*["grep -c asleep log"] * 4, jobs=1), r.DiffWorkspace()),
        "sleeping with no job": (calls(*["sleep 9"] * 4), r.DiffWorkspace()),
        "one diff proves nothing": ([*calls(*"aaaa"), UNCHANGED], ASKS_FOR_WORK),
        "two equal diffs": ([*calls(*"aaaa"), UNCHANGED, *calls(*"aaa"), UNCHANGED], hands_off("repeating")),
        "two different diffs": ([*calls(*"aaaa"), UNCHANGED, *calls(*"aaa"), CHANGED], ASKS_FOR_WORK),
    }
)
def test_a_generation(steps, expected):
    assert decision_after(*steps) == expected


@pytest.mark.parametrize(
    ("command", "seconds", "waiting"),
    [
        ("sleep 30; tail log", 30.1, True),
        ("cd app && /bin/sleep 1.5 && cat log", 1.51, True),
        ("until test -e done; do sleep .2; done", 120, True),
        ("sleep .2; cat log", 0.21, False),
        ("python -c 'import time; time.sleep(0.01)'; false", 0.05, False),
        ("python -c 'import time; time.sleep(0.01)'; pytest", 40, False),
        ("until test -e done; do sleep 5; done", 120, True),
        ("sleep 10m", 120, True),
        ('sleep "$DELAY"', 3, True),
        ("python -c 'import time; time.sleep(20)'", 20, True),
        ("grep -c asleep /dev/null", 0.01, False),
        ("grep -rn sleep src", 5, False),
        ("grep 'sleep 5' run.sh", 0.01, False),
        ("pytest tests/test_sleep.py", 40, False),
        ("sleep 0; ls", 0.01, False),
        ("sleep 60 &", 0.01, False),
    ],
)
def test_a_command_waits_for_a_job_only_if_it_really_slept(command, seconds, waiting):
    answered = AnsweredCall(call("bash", command=command), "", False, Output(jobs=1, seconds=seconds))
    assert stuck.was_waiting(answered) == waiting


@table(
    {
        "nothing changed": ([*SILENCE, *handoff()], ends("stuck", detail="3")),
        "the model kept declining": ([*REFUSALS, *handoff()], ends("refused", detail="I will not.")),
        "a file changed": ([*SILENCE, *handoff(r.WorkspaceDiffed(changes=(Change("a", "added"),)))], opens_with(0)),
        "an ignored file changed": (
            [*SILENCE, *handoff(replace(NOTHING_DONE, ignored_fingerprint="new"))],
            opens_with(0),
        ),
        "memory changed": ([*SILENCE, *handoff(memory="new")], opens_with(0)),
        "there is no checkpoint to tell by": ([*SILENCE, *handoff(r.WorkspaceDiffed(changes=None))], opens_with(0)),
        "it waited for a job": ([*calls("sleep 9", jobs=1), *SILENCE, *handoff()], opens_with(0)),
    }
)
def test_a_mission_after_two_idle_generations(steps, expected):
    assert decision_after(*steps, mission={"idle_generations": 2}) == expected


@pytest.mark.parametrize("idle_before", [0, 1])
def test_the_first_idle_generations_are_only_counted(idle_before):
    assert decision_after(*SILENCE, *handoff(), mission={"idle_generations": idle_before}) == opens_with(
        idle_before + 1
    )


OLD = shell_step("cat old", reading=Reading(900, 900))
NEW = shell_step("cat new", reading=Reading(900, 0, has_new_line=True))


@table(
    {
        "it read only what was read before": ([*OLD, *SILENCE, *handoff(memory="new")], ends("stuck")),
        "it read something new": ([*OLD, *NEW, *SILENCE, *handoff(memory="new")], opens_with(0)),
        "it read again in order to change a file": (
            [*OLD, *SILENCE, *handoff(r.WorkspaceDiffed(changes=(Change("a", "changed"),)), memory="new")],
            opens_with(0),
        ),
    }
)
def test_a_third_idle_generation_that_adds_facts(steps, expected):
    assert decision_after(*steps, mission={"idle_generations": 2}) == expected
