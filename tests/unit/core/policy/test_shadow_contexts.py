"""What the Shadow is given to read."""

from msgspec.structs import replace

from gca.core.policy.shadow_contexts import shares_cache
from gca.core.schema import records as r
from gca.core.schema.messages import Message
from gca.core.schema.setup import ModelInfo, Rates
from tests.unit.core.support import (
    FINAL_THOUGHT,
    Simulation,
    blocked,
    cached_steps,
    call,
    make_setup,
    one_step,
    reply,
    shell_step,
    table,
)

THOUGHT = reply(text=f'{FINAL_THOUGHT}<fact name="port">8080</fact>')
NOTES, NOTHING = reply(text="<notes>A test fails.</notes>", agent="shadow"), reply(text="None", agent="shadow")


def priced(cache_read):
    model = ModelInfo("model", 100_000, rates=(Rates(1, 5, cache_read, 1, 1),))
    return r.RunStarted(replace(make_setup(), primary=model, shadow=model))


def next_request(mission):
    call_model = mission.run_through(r.CallModel)
    return mission.state.request(call_model)


@table(
    {
        "requests are read from the cache": (cached_steps(4_000, 5_000), True),
        "no usage is reported": ([*one_step(), *one_step()], False),
        "nothing is cached": ([*one_step(size=4_000), *one_step(size=5_000)], False),
        "only the system prompt is cached": (
            [reply(call("bash", command=str(n)), size=n, cached=1_000) for n in range(4_000, 9_000, 1_000)],
            False,
        ),
        "one miss": ([*cached_steps(4_000, 5_000), *one_step(size=6_000)], True),
        "the cache has stopped working": (
            [
                *cached_steps(4_000, 5_000),
                *(step for n in (6_000, 7_000, 8_000) for step in shell_step(str(n), size=n)),
            ],
            False,
        ),
        "the cache is cheap": ([priced(0.1), *cached_steps(4_000, 5_000)], True),
        "the cache is dear": ([priced(0.5), *cached_steps(4_000, 5_000)], False),
        "the Shadow is another model": (
            [r.RunStarted(replace(make_setup(), shadow=ModelInfo("other"))), *cached_steps(4_000, 5_000)],
            False,
        ),
    }
)
def test_whether_the_shadow_shares_the_cache(steps, expected):
    assert shares_cache(Simulation().play(*steps).state) == expected


def test_a_look_extends_the_primarys_context_and_leaves_it_as_it_was():
    mission = Simulation(shadow=True).play(*cached_steps(9_000, 17_000), THOUGHT)
    primary = mission.state.primary
    messages, size = list(primary.messages), primary.meter.size
    look = next_request(mission)
    assert (look.system, look.tools, list(look.messages[:-1])) == (primary.system, primary.tools, messages)
    assert look.shared_messages == len(messages)
    mission.play(NOTES)
    assert (primary.messages, primary.meter.size) == (messages, size)


def test_a_look_that_the_window_has_no_room_for_is_left_out():
    full = reply(text=FINAL_THOUGHT, size=19_700, cached=17_000)
    mission = Simulation(shadow=True, window=20_000).play(*cached_steps(9_000, 17_000), full)
    assert mission.run_through(r.StartContext).purpose == "audit"


def test_with_a_shared_cache_the_audit_begins_with_the_successors_birth():
    mission = Simulation(shadow=True).play(*cached_steps(9_000, 17_000), THOUGHT, NOTES)
    audit, vault = next_request(mission), mission.state.ending.next_vault
    birth = next_request(mission.play(NOTHING, r.OpenGeneration, vault))
    assert (audit.system, audit.tools, audit.messages[:1]) == (birth.system, birth.tools, birth.messages)
    assert all(words in birth.messages[0].text for words in ("8080", "A test fails."))
    assert audit.shared_messages == 1


def test_without_one_it_has_the_birth_and_a_digest_but_no_tools():
    steps = [reply(call("bash", command="ls"), text="An aside.", size=17_000), THOUGHT]
    mission = Simulation(shadow=True).play(*steps)
    audit, vault = next_request(mission), mission.state.ending.next_vault
    birth = next_request(mission.play(NOTHING, r.OpenGeneration, vault))
    before, digest = audit.messages[0].text.split(birth.messages[0].text)
    assert (audit.system, audit.tools, audit.shared_messages, before) == (birth.system, (), 0, "")
    assert "An aside." in digest


def test_a_rescue_does_not_read_the_step_that_led_to_a_refusal():
    steps = [*shell_step("./a", "harmless text", size=9_000), *shell_step("./FLAGGED", "FLAGGED text"), blocked()]
    mission = Simulation(shadow=True, shadow_at=0.45).play(r.StartContext)
    mission.play(*cached_steps(4_000, 5_000), *steps)
    rescue = next_request(mission)
    assert rescue.messages == (Message("user", rescue.messages[0].text),)
    assert "harmless text" in rescue.messages[0].text
    assert "FLAGGED" not in repr(rescue)
