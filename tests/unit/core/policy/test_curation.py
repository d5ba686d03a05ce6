"""When memory is curated, and which of the curator's proposals are accepted."""

from msgspec.structs import replace

from gca.core.policy import curation
from gca.core.schema import records as r
from gca.core.schema.memory import Fact
from gca.core.schema.mission import Spend
from gca.core.schema.results import CheckResult, Output
from tests.unit.core.support import (
    ASKS_FOR_WORK,
    Like,
    decision_after,
    ends,
    fault,
    make_setup,
    one_step,
    reply,
    table,
)

OVERFLOWING = r.VaultLoaded(fact_count=100, memory_overflows=True)
FACTS = (Fact("a", "the tests need a server"), Fact("b", "start the server first"), Fact("port", "8080"))
PAGE = r.FactPageLoaded(FACTS, history="The token is 0042.")
REQUESTED = r.CurationRequested(make_setup())
ASKS_CURATOR = Like(r.CallModel, agent="curator", purpose="curate")


def curator_says(text):
    return reply(text=text, agent="curator")


@table(
    {
        "memory fits": (r.VaultLoaded(fact_count=100), 0, Like(r.RunChecks)),
        "memory overflows": (OVERFLOWING, 0, Like(r.LoadFactPage, after="")),
        "it has grown little since the last curation": (OVERFLOWING, 80, Like(r.RunChecks)),
        "it has grown enough": (OVERFLOWING, 79, Like(r.LoadFactPage)),
    },
    "loaded, last_count, expected",
)
def test_when_curation_is_due(loaded, last_count, expected):
    assert decision_after(loaded, mission={"facts_after_curation": last_count}) == expected


@table(
    {
        "a page gets a curator": ([OVERFLOWING, PAGE], Like(r.StartContext, agent="curator", tools=())),
        "an empty page needs none": ([OVERFLOWING, r.FactPageLoaded()], r.EditMemory(())),
        "the curator is asked": ([OVERFLOWING, PAGE, r.StartContext], ASKS_CURATOR),
        "the next page starts after the last fact": (
            [OVERFLOWING, replace(PAGE, more=True), curator_says(""), r.MemoryEdited(99)],
            Like(r.LoadFactPage, after="port"),
        ),
        "the vault is read again at the end": (
            [OVERFLOWING, PAGE, curator_says(""), r.MemoryEdited(99)],
            Like(r.LoadVault),
        ),
        "a busy provider is waited for": (
            [OVERFLOWING, PAGE, fault("busy", "curator")],
            Like(r.WaitToRetry, agent="curator"),
        ),
        "but not for ever": ([OVERFLOWING, PAGE, *[fault("busy", "curator")] * curation.MAX_TRIES], r.EditMemory(())),
        "a refused key does not pause the mission": ([OVERFLOWING, PAGE, fault("key", "curator")], r.EditMemory(())),
        "the operator can ask for it during work": ([*one_step(), REQUESTED], Like(r.LoadFactPage)),
        "the work then goes on": ([*one_step(), REQUESTED, r.FactPageLoaded(), r.MemoryEdited(0)], ASKS_FOR_WORK),
        "a dry run": ([replace(REQUESTED, dry_run=True), r.FactPageLoaded()], Like(r.EditMemory, dry_run=True)),
    }
)
def test_the_steps_of_a_curation(steps, expected):
    assert decision_after(*steps) == expected


@table(
    {"when it was due": (OVERFLOWING, ends("max_cost")), "when the operator asked": (REQUESTED, ASKS_CURATOR)},
    "start, expected",
)
def test_a_curation_past_the_limit_on_cost(start, expected):
    assert decision_after(start, PAGE, r.StartContext, mission={"spend": Spend(cost=1_000)}) == expected


@table(
    {
        "an edit with a reason": ('<archive name="a">Old.</archive>', [("archive", "a", "")]),
        "no reason": ('<archive name="a"> </archive>', []),
        "a fact that is not on the page": ('<archive name="z">Old.</archive>', []),
        "two edits of one fact": (
            '<promote name="a">Key.</promote><archive name="a">Old.</archive>',
            [("promote", "a", "")],
        ),
        "a correction names its skill": (
            '<correction name="a" skill="s">Care.</correction>',
            [("correction", "a", "s")],
        ),
        "a merge": ('<merge name="a" into="b">Same.</merge>', [("merge", "a", "b")]),
        "a merge into itself": ('<merge name="a" into="a">Same.</merge>', []),
        "a merge into an exact value": ('<merge name="a" into="port">Same.</merge>', []),
        "a merge's target stays": (
            '<merge name="a" into="b">Same.</merge><archive name="b">Old.</archive>',
            [("merge", "a", "b")],
        ),
        "a new fact from the history": ('<fact name="token">0042</fact>', [("add", "token", "0042")]),
        "a new fact that is garbled": ('<fact name="token">0043</fact>', []),
        "a new fact with a name in use": ('<fact name="port">0042</fact>', []),
    },
    "text, edits",
)
def test_the_curators_proposals(text, edits):
    decision = decision_after(OVERFLOWING, PAGE, curator_says(text))
    assert [(edit.kind, edit.name, edit.target) for edit in decision.edits] == edits


@table(
    {
        "a failure flags it": ({"basis": "observed"}, Output(exit_code=1), ["flag"]),
        "a pass confirms an inferred fact": ({"basis": "inferred"}, Output(exit_code=0), ["confirm"]),
        "a pass clears a doubt": ({"basis": "observed", "doubt": "Old."}, Output(exit_code=0), ["confirm"]),
        "a pass leaves an observed fact alone": ({"basis": "observed"}, Output(exit_code=0), []),
        "a timeout proves nothing": ({}, Output(stopped="timeout"), []),
    },
    "fields, output, kinds",
)
def test_a_facts_own_check_counts_even_if_the_curator_fails(fields, output, kinds):
    page = r.FactPageLoaded((Fact("a", "1", check="test", **fields),), (CheckResult("test", output),))
    assert [edit.kind for edit in decision_after(OVERFLOWING, page, fault("key", "curator")).edits] == kinds
