"""Reads what the Shadow has written in its replies."""

from typing import NamedTuple

from gca.core.policy import budget
from gca.core.policy.reply_parser import read_sections, says_nothing, without_tags
from gca.core.state.generation import State
from gca.core.text import clip

TAGS = ("notes", "questions", "gaps")


class ShadowNotes(NamedTuple):
    """What the Shadow has written so far in this generation."""

    notes: str = ""
    """What it wants to remember when it takes over."""
    questions: str = ""
    """What it wants the Primary to cover in the final thought."""
    gaps: str = ""
    """What its audit found missing from the successor's birth."""


def read_notes(state: State) -> ShadowNotes:
    notes = questions = gaps = ""
    for reply in state.replies["look"]:
        sections = read_sections(reply.text, TAGS)
        untagged = "" if sections or reply.calls or reply.stop == "refusal" else without_tags(reply.text, TAGS)
        notes = sections.get("notes") or untagged or notes
        questions = sections.get("questions", "")
    for reply in state.replies["audit"]:
        sections = read_sections(reply.text, TAGS)
        notes, gaps = sections.get("notes") or notes, sections.get("gaps", "")
    words = budget.handoff_words(state)
    return ShadowNotes(_limit(notes, words), _limit(questions, words // 2), _limit(gaps, words // 2))


def _limit(text: str, words: int) -> str:
    return "" if says_nothing(text) else clip(text, 3 * words // 2)  # A word is about one and a half tokens.
