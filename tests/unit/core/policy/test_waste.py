"""Measuring what a generation read again, and what its handoff took."""

from gca.core.policy import waste
from gca.core.schema import records as r
from gca.core.schema.results import Reading
from tests.unit.core.support import FINAL_THOUGHT, Simulation, asks_for_handoff, one_step, reply, shell_step, table

OLD, NEW = Reading(100, 100), Reading(100, 0, has_new_line=True)


@table(
    {
        "nothing was measured": ([None], None, False),
        "only short lines": ([Reading()], None, False),
        "all is new": ([NEW], 0, False),
        "all was seen before": ([OLD, OLD], 1, True),
        "results count by their size": ([Reading(300, 300), NEW], 0.75, False),
        "a little is new": ([Reading(900, 900), NEW], 0.9, True),
        "the new results are short": ([OLD, Reading(has_new_line=True)], 1, False),
        "a known result with one new line": ([Reading(100, 95, has_new_line=True)], 0.95, False),
    },
    "readings, share, only_read_again",
)
def test_reading(readings, share, only_read_again):
    steps = [step for number, each in enumerate(readings) for step in shell_step(f"cat {number}", reading=each)]
    state = Simulation().play(*steps).state
    assert (waste.reread_share(state), waste.only_read_again(state)) == (share, only_read_again)


@table(
    {
        "the final thought": ([*one_step(size=17_000), reply(text=FINAL_THOUGHT, size=17_500)], False, 17_500),
        "each try at it": (
            [*one_step(size=17_000), reply(text="No.", size=17_500), reply(text=FINAL_THOUGHT, size=18_000)],
            False,
            35_500,
        ),
        "the reply at a seam": ([*one_step(size=14_000), reply(text=FINAL_THOUGHT, size=14_500)], False, 14_500),
        "the audit and its answer": (
            [
                *one_step(size=17_000),
                reply(text=FINAL_THOUGHT, size=17_500),
                reply(text="<gaps>Which port?</gaps>", size=2_000, agent="shadow"),
                reply(text="8080", size=18_000),
            ],
            True,
            37_500,
        ),
    },
    "steps, shadow, tokens",
)
def test_the_tokens_of_a_handoff(steps, shadow, tokens):
    handoff = Simulation(shadow=shadow).play(*steps).run_through(r.SaveHandoff).handoff
    assert handoff.waste.handoff_tokens == tokens


def test_the_latest_figures_outlast_their_generation():
    mission = Simulation().play(*one_step())
    assert waste.latest_waste(mission.state) is None
    mission.play(*asks_for_handoff(), reply(text=FINAL_THOUGHT, size=3_000), r.OpenGeneration, *one_step())
    assert waste.latest_waste(mission.state).handoff_tokens == 3_000
