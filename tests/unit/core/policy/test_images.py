"""Which images a context takes, and what follows when a server refuses them."""

import pytest
from msgspec.structs import replace

from gca.core.policy.digest import digest
from gca.core.schema import records as r
from gca.core.schema.fingerprints import fingerprint
from gca.core.schema.messages import Image, Message
from gca.core.schema.results import Embed
from tests.unit.core.support import (
    ASKS_FOR_WORK,
    Like,
    Simulation,
    asks_for_handoff,
    call,
    decision_after,
    ends,
    fault,
    hands_off,
    make_setup,
    one_step,
    ran,
    reply,
    table,
)

SHOT = Image("shot.png", "image/png", 840, 840, 1_000, "hash", "/store/hash")
ICON = replace(SHOT, width=28, height=28)
EMBED = Embed("shot.png", "/vault/shot.png", "[Image shot.png]", (SHOT,))
WITHDRAWS = Like(r.WithdrawImages, context_is_full=False)


def sees(*images, size=None):
    return [reply(call("read_file", path="shot.png"), size=size), ran(images=images or (SHOT,)), r.AppendMessage]


def resumed_with(**model):
    setup = make_setup()
    return r.RunStarted(replace(setup, primary=replace(setup.primary, **model)))


@table(
    {
        "a refusal": ([*sees(), fault("rejected")], WITHDRAWS),
        "no endpoint takes images": ([*sees(), fault("not_found")], WITHDRAWS),
        "the birth is refused": ([r.VaultLoaded(embeds=(EMBED,)), fault("rejected")], WITHDRAWS),
        "the handoff's request is refused": ([*sees(), *asks_for_handoff(), fault("rejected")], WITHDRAWS),
        "a new model refuses old images": (
            [*sees(), *one_step(), resumed_with(name="b"), fault("rejected")],
            WITHDRAWS,
        ),
        "the server keeps failing": ([*sees(), *[fault("broken")] * 3], WITHDRAWS),
        "the server fails once": ([*sees(), fault("broken")], Like(r.WaitToRetry)),
        "the server is busy": ([*sees(), *[fault("busy")] * 3], Like(r.WaitToRetry)),
        "work goes on without them": ([*sees(), fault("rejected"), r.WithdrawImages], ASKS_FOR_WORK),
        "they were not the cause": ([*sees(), fault("rejected"), fault("rejected")], ends("rejected")),
        "accepted images stay": ([*sees(), *one_step(), fault("rejected")], ends("rejected")),
        "one too many for this server": (
            [*sees(), *sees(), fault("rejected"), r.WithdrawImages],
            hands_off("lifespan"),
        ),
        "a successor would have as little room": (
            [r.VaultLoaded(embeds=(EMBED,)), *sees(), fault("rejected"), r.WithdrawImages],
            ASKS_FOR_WORK,
        ),
        "nearly too many images": (sees(*[ICON] * 90), hands_off("lifespan")),
        "nearly too many bytes": (sees(replace(ICON, size=13_000_000)), hands_off("lifespan")),
        "an image passes the handoff mark": (sees(size=17_500), hands_off("lifespan")),
    }
)
def test_the_next_decision(steps, expected):
    assert decision_after(*steps) == expected


@pytest.mark.parametrize(
    ("steps", "options", "words"),
    [
        ([resumed_with(vision=False), *sees()], {}, "You cannot see shot.png: this model takes no images"),
        ([resumed_with(vision=False), r.VaultLoaded(embeds=(EMBED,)), r.StartContext], {}, "takes no images"),
        ([*sees(), fault("rejected"), r.WithdrawImages], {}, "refused the request with images in it (it failed)"),
        (sees(*[ICON] * 101), {}, "no room for more images"),
        (sees(size=18_000), {"window": 20_000}, "Clipped, as a handoff is due"),
        ([r.VaultLoaded(embeds=(EMBED,) * 9), r.StartContext], {}, "not shown, for lack of room. Read /vault/shot.png"),
    ],
)
def test_the_agent_is_told_of_an_image_that_it_cannot_see(steps, options, words):
    message = Simulation(**options).play(*steps).state.primary.messages[-1]
    assert words in message.text
    assert message.images == ()


def test_the_meter_counts_an_image_until_it_is_withdrawn():
    without, simulation = Simulation().play(*one_step()).state.size, Simulation().play(*sees())
    assert 900 < simulation.state.size - without < 1_100
    assert 0 < simulation.play(fault("rejected"), r.WithdrawImages).state.size - without < 100


def test_a_digest_and_a_handoff_name_the_images():
    shown_once = [reply(call("bash", command="snap")), ran(images=(replace(SHOT, name="screen"),)), r.AppendMessage]
    simulation = Simulation().play(*sees(), *shown_once)
    assert "[with the images screen]" in digest(simulation.state, 0, 1_000)
    simulation.play(*asks_for_handoff(), fault("yield"), r.OpenGeneration, r.StartContext)
    (birth,) = simulation.state.primary.messages
    assert "screen (a copy is in /store/hash); shot.png\n" in birth.text
    assert birth.images == ()


def test_a_message_with_no_images_has_the_fingerprint_that_it_had_before_they_existed():
    assert fingerprint(Message("user", "Go.")) == fingerprint({"sender": "user", "text": "Go."})
