"""Clipping text to a number of tokens."""

from hypothesis import given
from hypothesis import strategies as st

from gca.core.text import estimate, head_and_tail


@given(st.text(), st.integers(0, 40))
def test_clipping_keeps_a_head_and_a_tail_that_fit(text, tokens):
    head, tail = head_and_tail(text * 5, tokens)
    assert (text * 5).startswith(head)
    assert (text * 5).endswith(tail)
    assert estimate(head) + estimate(tail) <= tokens
