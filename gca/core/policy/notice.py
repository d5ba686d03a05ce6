"""The notice that a handoff is near, and the handoff at a seam that it allows.

A handoff in the middle of a task makes the successor read again what its predecessor had just read. So the Primary is
told once, some way before the handoff mark, to finish the part in hand. It may then give its final thought unasked.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from gca.core.policy import budget
from gca.core.policy.reply_parser import attempts_final_thought
from gca.core.policy.wording import render, user_message
from gca.core.schema import records as r
from gca.core.schema.handoff import OperatorNote
from gca.core.schema.messages import Reply
from gca.core.state.generation import State
from gca.core.text import one_line


def give_if_due(state: State) -> r.AppendMessage | None:
    """A helper gets no notice, because its task is one part of the work already."""
    if was_given(state) or state.assignment or not state.has_worked or state.size < budget.notice_mark(state):
        return None
    # The notice must not itself fill the context. Just below the handoff mark, only its first part may fit.
    room = budget.handoff_mark(state) - state.size
    values = {**final_thought_values(state), "order": state.mission.order}
    notices = (user_message(state, "notice", **each) for each in (values, {**values, "guide": ""}))
    fitting = (notice for notice in notices if state.primary.meter.size_of_message(notice.tokens) < room)
    return next((replace(notice, is_notice=True) for notice in fitting), None)


def was_given(state: State) -> bool:
    return state.work.replies_before_notice is not None


def replies_since(state: State) -> list[Reply]:
    """The working replies that came after the notice."""
    return state.replies["work"][state.work.replies_before_notice :] if was_given(state) else []


def is_at_seam(state: State) -> bool:
    """Whether the Primary has answered the notice with a final thought, which may yet prove unusable."""
    reply = state.primary.reply
    return bool(reply and replies_since(state) and not reply.calls and attempts_final_thought(reply.text))


def final_thought_values(state: State, notes: Sequence[OperatorNote] = ()) -> dict[str, Any]:
    """The variables that the notice and the Termination Prompt share. The Primary is asked which `notes` are open."""
    values: dict[str, Any] = {
        "form": render(state, "final_thought_form"),
        "words": budget.handoff_words(state),
        "requests": [one_line(note.text, 100) for note in notes],
    }
    return values | {"guide": render(state, "final_thought_guide", **values)}
