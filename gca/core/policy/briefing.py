"""Words the orientation, the guides and the objective's linked notes for an agent."""

from collections.abc import Sequence

from msgspec.structs import replace

from gca.core.policy import budget
from gca.core.policy.wording import render
from gca.core.schema import records as r
from gca.core.schema.briefing import Guide, Orientation
from gca.core.schema.messages import Message
from gca.core.state.generation import State
from gca.core.text import clip, estimate, take

NAMES_SHARE = 0.003  # The names at the top of the workspace may take this share of the lifespan,
MAX_NAMES_TOKENS = 120  # and never more than this.
TOKENS_AROUND_GUIDE = 40
MIN_GUIDE_TOKENS = 40  # A smaller remnant would say nothing.


def render_orientation(state: State, orientation: Orientation) -> str:
    # The meter's ratio is left out of this, so that the list does not vary from one generation to the next.
    names = take(orientation.names, min(int(NAMES_SHARE * state.lifespan), MAX_NAMES_TOKENS))
    return render(state, "orientation", orientation=orientation, names=names, more=orientation.name_count - len(names))


def guides_at_birth(loaded: r.VaultLoaded) -> tuple[Guide, ...]:
    return (Guide(loaded.guide_name, loaded.guide),) if loaded.guide else loaded.guides


def render_guides(state: State, guides: Sequence[Guide], texts: Sequence[str]) -> str:
    """The system prompt's text for the first few `guides`, of which `texts` is what trimming has left."""
    if len(guides) == 1:
        return "".join(texts)
    kept = [replace(guide, text=text) for guide, text in zip(guides, texts, strict=False)]
    return render(state, "guides", guides=_outermost_first(kept))


def give_nested_guides(state: State) -> r.AppendMessage | None:
    """Give the guides of folders that the latest calls touched. Together they get the room of one tool result."""
    if not (guides := state.work.nested_guides[state.work.nested_guides_given :]):
        return None
    limit = min(budget.estimated_result_limit(state), state.primary.meter.to_estimated(budget.room_for_work(state)))
    room, kept, shortened = limit - 2 * TOKENS_AROUND_GUIDE, [], []
    for guide in guides:
        text = clip(guide.text, room - TOKENS_AROUND_GUIDE) if room >= MIN_GUIDE_TOKENS + TOKENS_AROUND_GUIDE else ""
        if text:
            kept.append(replace(guide, text=text))
            room -= estimate(text) + TOKENS_AROUND_GUIDE
        if text != guide.text:
            shortened.append(guide.path)
    text = clip(render(state, "nested_guides", guides=_outermost_first(kept), shortened=shortened), limit)
    return r.AppendMessage(Message("user", text), estimate(text), gives_guides=True)


def _outermost_first(guides: Sequence[Guide]) -> list[Guide]:
    """Guides are stored nearest first, because the last are trimmed first. A guide stays ahead of its imports."""
    folders = [guide.folder for guide in guides]
    return sorted(guides, key=lambda guide: -folders.index(guide.folder))
