"""The notice that a handoff is near, and the handoff at a seam."""

from gca.core.policy import budget
from gca.core.schema import records as r
from gca.core.schema.handoff import FinalThought, Handoff
from gca.core.schema.memory import Fact
from tests.unit.core.support import (
    ASKS_FOR_WORK,
    FINAL_THOUGHT,
    GIVES_NOTICE,
    Like,
    Simulation,
    blocked,
    call,
    decision_after,
    hands_off,
    note,
    one_step,
    reply,
    table,
    tells_primary,
)

# The lifespan is 20,000 tokens, so the handoff mark is at 17,000.
NOTICED = [*one_step(size=14_000), r.AppendMessage]
THOUGHT, DIFFED = reply(text=FINAL_THOUGHT), r.WorkspaceDiffed(changes=())
NUDGES = tells_primary(purpose=None, is_notice=False)


def saves(**fields):
    return Like(r.SaveHandoff, handoff=Like(Handoff, **fields))


@table(
    {
        "well below the mark": (one_step(size=10_000), ASKS_FOR_WORK),
        "some way before the mark": (one_step(size=14_000), GIVES_NOTICE),
        "just below the mark": (one_step(size=16_750), GIVES_NOTICE),
        "not if it would fill the context": (one_step(size=16_960), ASKS_FOR_WORK),
        "not past the mark": (one_step(size=17_000), hands_off("lifespan")),
        "not before the open calls": ([reply(call("bash"), size=14_000)], Like(r.RunTool)),
        "only once": ([*NOTICED, *one_step(size=15_000)], ASKS_FOR_WORK),
        "once in each generation": ([*NOTICED, THOUGHT, r.OpenGeneration, *one_step(size=14_000)], GIVES_NOTICE),
        "earlier after a large batch": (
            [*one_step(size=3_000), *one_step(size=9_000), *one_step(size=11_500)],
            GIVES_NOTICE,
        ),
    }
)
def test_when_the_notice_is_given(steps, expected):
    assert decision_after(*steps) == expected


def test_no_notice_comes_before_the_first_request():
    assert decision_after(r.StartContext, handoff_at=0.1) == ASKS_FOR_WORK


def test_a_notice_never_takes_the_context_to_the_mark():
    for size in range(16_500, 16_950, 30):
        mission = Simulation().play(*one_step(size=size))
        assert mission.run_through(r.CallModel) == ASKS_FOR_WORK
        assert mission.state.size < budget.handoff_mark(mission.state)


def test_the_notice_does_not_tell_the_size_of_the_context():
    first, second = (decision_after(*one_step(size=size)) for size in (14_000, 15_000))
    assert first == second == GIVES_NOTICE


@table({"a small lifespan": (40_000, 8_000), "a large one": (1_000_000, 16_000)}, "lifespan, room")
def test_the_notice_leaves_room_for_one_round_of_edits(lifespan, room):
    state = Simulation(lifespan=lifespan, window=lifespan).play(*one_step()).state
    assert budget.handoff_mark(state) - budget.notice_mark(state) == room


@table(
    {
        "a final thought is a handoff": ([THOUGHT], hands_off("seam")),
        "also after more work": ([*one_step(size=15_000), THOUGHT], hands_off("seam")),
        "also if it passes the mark": ([reply(text=FINAL_THOUGHT, size=17_100)], hands_off("seam")),
        "no Termination Prompt follows it": ([THOUGHT, r.StartHandoff], r.DiffWorkspace()),
        "it is the handoff's report": (
            [THOUGHT, DIFFED],
            saves(cause="seam", by="primary", thought=FinalThought("Half done.", "", "Do the rest.", 1)),
        ),
        "an unusable one is asked for again": (
            [reply(text=FINAL_THOUGHT, stop="cut"), r.StartHandoff],
            tells_primary(purpose="final_thought"),
        ),
        "with a call it is still work": ([reply(call("bash"), text=FINAL_THOUGHT)], Like(r.RunTool)),
        "other words get a reminder": ([reply(text="That part is done.")], NUDGES),
        "so does a quoted tag": ([reply(text="I will write `<next_steps>` soon.")], NUDGES),
        "the mark still forces a handoff": (one_step(size=17_000), hands_off("lifespan")),
        "a blocked reply is no seam": ([blocked()], hands_off("refused")),
    }
)
def test_after_the_notice(steps, expected):
    assert decision_after(*NOTICED, *steps) == expected


def test_a_final_thought_before_the_notice_is_no_handoff():
    assert decision_after(*one_step(), THOUGHT) == NUDGES


def test_a_fact_in_any_reply_after_the_notice_is_kept():
    working = reply(call("bash"), text='<fact name="port">8080</fact>')
    cut_off = reply(text=f'<fact name="host">here</fact>{FINAL_THOUGHT}<fact name="key">a1', stop="cut")
    assert decision_after(*NOTICED, working, cut_off, THOUGHT, DIFFED) == saves(
        facts=(Like(Fact, name="port", value="8080"), Like(Fact, name="host", value="here")),
        unread_facts=('<fact name="key">a1',),
    )


def test_a_note_that_arrives_with_the_final_thought_goes_to_the_successor():
    mission = Simulation().play(*NOTICED, THOUGHT, note("Use tabs."), r.OpenGeneration)
    assert mission.state.mission.handoff.cause == "seam"
    assert "Use tabs." in mission.run_through(r.StartContext).text


def test_a_primary_that_holds_a_note_is_asked_at_a_seam_whether_it_is_open():
    mission = Simulation().play(*NOTICED, reply(call("bash")), note("Add a changelog."), THOUGHT)
    assert "Add a changelog." in mission.run_through(r.AppendMessage).message.text
    mission.play(reply(text=f"{FINAL_THOUGHT}<open>1</open>"))
    [carried] = mission.run_through(r.SaveHandoff).handoff.operator_notes
    assert carried.open


def test_the_thought_at_a_seam_stands_if_the_termination_prompt_gets_no_other():
    steps = [*NOTICED, reply(call("bash")), note("Add a changelog."), THOUGHT, *[reply(text="It is above.")] * 3]
    handoff = Simulation().play(*steps).run_through(r.SaveHandoff).handoff
    assert (handoff.by, handoff.thought.state) == ("primary", "Half done.")
    assert [each.text for each in handoff.operator_notes] == ["Add a changelog."]
