from hypothesis import given
from hypothesis import strategies as st

from gca.vault.markdown import escape_prose
from tests.support.markdown import PIECES, assert_inert, tokens


@given(
    st.lists(
        st.sampled_from([*PIECES, "\n", "\n\n", "`", "``", "```", "\\", "> ", "- ", "    ", "|", "---", "\r", "1. "])
    ).map("".join)
)
def test_any_text_is_inert_and_leaves_the_note_around_it_alone(text):
    note = f"## Before\n\n{escape_prose(text)}\n\n## After\n"
    assert_inert(note)
    assert [token.type for token in tokens(note)].count("heading_open") == 2
