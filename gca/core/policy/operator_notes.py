"""Which of the operator's notes pass from one generation to the next."""

import re

from msgspec.structs import replace

from gca.core.policy.handoff_strategies import HandoffStrategy
from gca.core.policy.reply_parser import read_sections
from gca.core.schema.handoff import OperatorNote
from gca.core.schema.messages import Reply
from gca.core.state.generation import State


def notes_in_hand(state: State) -> list[OperatorNote]:
    """The operator's notes that this Primary has read: those that it inherited, and then its own."""
    previous = state.mission.handoff
    return [*(previous.operator_notes if previous else ()), *state.work.read_notes]


def notes_to_carry(state: State, strategy: HandoffStrategy, final_thought: Reply | None) -> tuple[OperatorNote, ...]:
    """The operator's notes that the successor gets. `final_thought` is the Primary's reply that held a usable one.

    Every note passes to the generation after the one that first read it. An older note passes on only if the final
    thought lists it as still open, or if there is no final thought to say that it is not.
    """
    notes = notes_in_hand(state)
    inherited_count = len(notes) - len(state.work.read_notes)
    if final_thought:
        listed = read_sections(final_thought.text, ("open",)).get("open", "")
        open_numbers, keep_all = re.findall(r"\d+", listed), False
    else:
        open_numbers, keep_all = [], not strategy.closes_notes
    return tuple(
        replace(note, open=str(number) in open_numbers)
        for number, note in enumerate(notes, 1)
        if keep_all or number > inherited_count or str(number) in open_numbers
    )
