"""Hypothesis strategies that several test files share."""

from hypothesis import strategies as st


def text_made_of(pieces):
    """Text in which the given pieces and a few random characters come in any order."""
    return st.lists(st.sampled_from(pieces) | st.text(max_size=4), max_size=25).map("".join)
