"""What the supervisor passes on of a generation's calls and results."""

from gca.core.policy.ledger import LAST_RESULTS_TOKENS
from gca.core.schema import records as r
from gca.core.schema.results import Change
from gca.core.text import estimate
from tests.unit.core.support import (
    FINAL_THOUGHT,
    Simulation,
    asks_for_handoff,
    blocked,
    call,
    ran,
    reply,
    shell_step,
    table,
)

CHATTER = "all is going well and there is nothing to see\n" * 40
SUBMITS = shell_step("./submit", f"{CHATTER}created job 7f3a9c21\n{CHATTER}")
READS = shell_step("cat a.py", f"{CHATTER}SOURCE = 'a1b2c3d4'\n{CHATTER}")
LARGE_FAILURE = "".join(f"{word} failed: {'0a1b2c3d ' * 24}\n" for word in ("a", "b", "c", "d", "e", "f"))
REPORTS = [*asks_for_handoff(), reply(text=FINAL_THOUGHT)]
GIVES_NO_REPORT = [*asks_for_handoff(), *[reply(text="I did a lot.")] * 3]


def ledger_after(*steps, **options):
    return Simulation(**options).play(*steps).run_through(r.SaveHandoff).handoff.ledger


def output_in(ledger):
    return "\n".join([*(step.result for step in ledger.last_steps), *(excerpt.text for excerpt in ledger.excerpts)])


def batch(*results):
    calls = [call("bash", command=f"./run {number}") for number in range(len(results))]
    return [reply(*calls), *(ran(result, estimate(result)) for result in results), r.AppendMessage]


@table(
    {
        "an early id": ([*SUBMITS, *READS, *REPORTS], 1),
        "an id in the last result": ([*READS, *SUBMITS, *REPORTS], 1),
        "an id that was printed twice": (
            [*SUBMITS, *shell_step("./jobs", "created job 7f3a9c21"), *READS, *REPORTS],
            1,
        ),
        "an id that the report gives": (
            [*SUBMITS, *READS, *asks_for_handoff(), reply(text=f'{FINAL_THOUGHT}<fact name="job">7f3a9c21</fact>')],
            0,
        ),
        "an early id of the generation before": ([*SUBMITS, *READS, *REPORTS, r.OpenGeneration, *READS, *REPORTS], 1),
        "an id in that generation's last result": ([*SUBMITS, *REPORTS, r.OpenGeneration, *READS, *REPORTS], 1),
        "an id in a file that is still there": ([*shell_step("cat id", "job 7f3a9c21"), *READS, *REPORTS], 0),
        "an id in a file that a command removed": (
            [*shell_step("cat id", "job 7f3a9c21"), *shell_step("rm id"), *REPORTS],
            1,
        ),
        "an id in a file that a command overwrote": (
            [*shell_step("cat out.log", "job 7f3a9c21"), *shell_step("./run > out.log"), *REPORTS],
            1,
        ),
        "an early id, before a failure that is too large to carry": (
            [*SUBMITS, *shell_step("./test", LARGE_FAILURE, failed=True), *READS, *REPORTS],
            1,
        ),
        "an id in a file that is gone": (
            [
                *shell_step("cat a/id", "job 7f3a9c21"),
                *REPORTS,
                r.WorkspaceDiffed(changes=(Change("a/id", "removed"),)),
            ],
            1,
        ),
    },
    "steps, times",
)
def test_an_id_is_carried_once_and_source_text_never(steps, times):
    output = output_in(ledger_after(*steps))
    assert output.count("7f3a9c21") == times
    assert "SOURCE" not in output


def test_a_read_is_named():
    ledger = ledger_after(*READS, *REPORTS)
    assert ([action.summary for action in ledger.actions], output_in(ledger)) == (["bash cat a.py"], "")


def test_only_the_latest_failure_keeps_its_tail():
    failures = [step for n in ("one", "two") for step in shell_step("make", f"{CHATTER}error {n}", failed=True)]
    output = output_in(ledger_after(*failures, *READS, *REPORTS))
    assert ("error one" in output, "error two" in output) == (False, True)


def test_lines_without_an_id_last_one_generation():
    first = [*shell_step("./status", "the server is ready"), *READS, *REPORTS]
    assert "ready" in output_in(ledger_after(*first))
    assert output_in(ledger_after(*first, r.OpenGeneration, *READS, *REPORTS)) == ""


def test_a_large_last_batch_is_shortened_and_keeps_its_ids():
    results = [f"{CHATTER}created job {name}\n{CHATTER}" for name in ("a1b2c3", "d4e5f6", "g7h8i9", "j1k2l3")]
    ledger = ledger_after(*batch(*results), *REPORTS)
    assert results[-1].strip() in ledger.last_steps[-1].result
    assert estimate(output_in(ledger)) < LAST_RESULTS_TOKENS + 100
    assert all(name in output_in(ledger) for name in ("a1b2c3", "d4e5f6", "g7h8i9", "j1k2l3"))


def test_without_a_final_thought_the_last_results_are_whole():
    results = [f"{name}\n{CHATTER * 3}" for name in "abcd"]
    steps = ledger_after(*batch(*results), *GIVES_NO_REPORT).last_steps
    assert [step.result.strip() for step in steps] == [result.strip() for result in results]
    assert "SOURCE" in output_in(ledger_after(*READS, *GIVES_NO_REPORT))


def test_a_result_that_the_context_had_no_room_for_is_whole():
    text = CHATTER * 4
    steps = [*shell_step("./run", text, size=18_000), reply(text=FINAL_THOUGHT)]
    assert text.strip() in output_in(ledger_after(*steps, window=20_000))


@table(
    {
        "a working request": [blocked()],
        "the request for a final thought, which is the first to hold the result": [*asks_for_handoff(), blocked()],
    },
    "refusal",
)
def test_the_step_that_led_to_a_refusal_is_only_named(refusal):
    ledger = ledger_after(*SUBMITS, *shell_step("grep FLAGGED data/a.txt", "FLAGGED text"), *refusal)
    assert "FLAGGED" not in repr(ledger)
    assert ledger.withheld == ("bash data/a.txt",)
    assert "7f3a9c21" in output_in(ledger)


def test_a_models_own_refusals_withhold_nothing():
    ledger = ledger_after(*SUBMITS, *[reply(text="I will not.", stop="refusal")] * 4, reply(text=FINAL_THOUGHT))
    assert ledger.withheld == ()
    assert "7f3a9c21" in output_in(ledger)


def test_a_birth_that_was_refused_passes_on_none_of_its_output():
    assert output_in(ledger_after(*SUBMITS, *REPORTS, r.OpenGeneration, blocked())) == ""


@table(
    {
        "it still stands": ([], True),
        "the same call has passed since": (shell_step("./test", f"{CHATTER}all passed"), False),
    },
    "later, is_carried",
)
def test_a_failure(later, is_carried):
    fails = shell_step("./test", f"{CHATTER}FAILED the parser", failed=True)
    assert ("FAILED the parser" in output_in(ledger_after(*fails, *later, *READS, *REPORTS))) == is_carried


@table(
    {
        "a URL with a password": "DB=postgres://app:Hunter2pw99@db/app",
        "a variable": "STRIPE_SECRET_KEY=a1b2c3d4e5f6",
        "a field of JSON": '{"access_token": "a1b2c3d4e5f6"}',
        "a known prefix": "using ghp_a1b2c3d4e5f6",
        "a header": "Authorization: Bearer a1b2c3d4e5f6",
    },
    "line",
)
def test_a_credential_is_no_excerpt(line):
    ledger = ledger_after(*shell_step("./setup", f"{line}\ncreated job 7f3a9c21"), *READS, *REPORTS)
    assert output_in(ledger) == "created job 7f3a9c21"


def test_a_credential_in_a_call_is_not_carried_with_its_id():
    submits = shell_step("curl -H 'Authorization: Bearer a1b2c3d4' jobs", "IDEMPOTENCY_KEY=ord-7f3a91")
    [excerpt] = ledger_after(*submits, *READS, *REPORTS).excerpts
    assert (excerpt.call, excerpt.text) == ("bash", "IDEMPOTENCY_KEY=ord-7f3a91")


def test_emptying_one_folder_leaves_other_files_rereadable():
    assert "SOURCE" not in output_in(ledger_after(*READS, *shell_step("rm -rf build/*"), *REPORTS))
