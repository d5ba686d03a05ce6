"""What a birth gives up, and in what order, when it has to be trimmed."""

from gca.core.policy.birth import MAX_SHARE
from gca.core.schema import records as r
from gca.core.schema.handoff import Action, Excerpt, FinalThought, Handoff, Ledger
from gca.core.schema.memory import Fact
from gca.core.schema.results import Step
from tests.unit.core.support import Simulation, call, table


def text(name, tokens=400):
    return f"{name} begins {'word ' * (tokens * 4 // 5)}{name} ends"


def birth_from(lifespan, by="primary", needed=None):
    needed = needed or [Fact("plan", text("needed fact"), generation=1)]
    ledger = Ledger(
        actions=(Action(text("actions")),),
        last_steps=tuple(Step(call("bash", command="make"), text(name)) for name in ("earlier step", "last step")),
        excerpts=(Excerpt("bash make", text("excerpt")),),
    )
    thought = FinalThought(text("state"), "", "Follow the plan.", 1)
    notes = {"scratch": text("scratch"), "shadow_notes": text("shadow notes")}
    handoff = Handoff(1, "lifespan", by, thought, ledger, 0, lifespan, tuple(needed), **notes)
    facts = (*needed, Fact("older", text("older fact")))
    mission = Simulation(mission={"generation": 2, "handoff": handoff}, lifespan=lifespan)
    return mission.play(r.VaultLoaded(facts=facts, fact_count=len(facts))).run_through(r.StartContext)


NOTES = ["excerpt", "older fact", "scratch", "shadow notes", "state"]


@table(
    {
        "with a final thought": ("primary", ["actions", "earlier step", "last step", *NOTES, "needed fact"]),
        "without one": ("supervisor", ["actions", "earlier step", *NOTES, "last step", "needed fact"]),
    },
    "by, first_to_last",
)
def test_the_order_of_trimming(by, first_to_last):
    counts = set()
    for lifespan in range(8_000, 25_000, 1_000):
        birth = birth_from(lifespan, by)
        whole = [name for name in first_to_last if text(name) in birth.text]
        assert whole == first_to_last[-len(whole) :], lifespan
        assert "Follow the plan." in birth.text
        assert birth.tokens <= MAX_SHARE * lifespan
        counts.add(len(whole))
    assert counts >= set(range(3, len(first_to_last) + 1))


def test_a_birth_grows_past_its_usual_size_for_the_needed_facts():
    needed = [Fact(f"part {number}", text(f"fact {number}", 1_200), generation=1) for number in range(4)]
    birth = birth_from(20_000, needed=needed)
    assert all(fact.value in birth.text for fact in needed)
    assert text("state") in birth.text


def test_a_needed_fact_with_no_room_is_named_and_never_cut():
    needed = [Fact(f"part {number}", text(f"fact {number}", 1_200), generation=1) for number in range(8)]
    birth = birth_from(20_000, needed=needed)
    left_out = [fact for fact in needed if fact.value not in birth.text]
    assert 0 < len(left_out) <= 4
    assert all(fact.name in birth.text and fact.value[:14] not in birth.text for fact in left_out)
    assert text("state") in birth.text
    assert birth.tokens <= MAX_SHARE * 20_000


def test_a_fact_with_no_room_does_not_take_smaller_ones_with_it():
    needed = [Fact("a log", text("log", 6_000), generation=1), Fact("port", "It is 8123.", generation=1)]
    assert "It is 8123." in birth_from(20_000, needed=needed).text
