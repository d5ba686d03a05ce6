"""How a call with a list of edits is named and shortened for a handoff."""

import pytest

from gca.core.policy.ledger import clip_arguments, summarise_call
from gca.core.schema.messages import ToolCall
from gca.core.text import estimate


@pytest.mark.parametrize(
    ("edits", "summary"),
    [([{"path": "b"}, {}, {"path": "a"}], "a b"), ('[{"path": "b"}]', "a b"), ("[{", "a"), ([1, None], "a")],
)
def test_the_summary_names_each_file(edits, summary):
    assert summarise_call(ToolCall("edit_file", {"path": "a", "edits": edits})) == f"edit_file {summary}"


def test_the_edits_share_the_room_of_one_argument():
    call = ToolCall("edit_file", {"edits": [{"path": "a.py", "new": "word " * 500}] * 10})
    edits = clip_arguments(call, 150).arguments["edits"]
    assert [edit["path"] for edit in edits] == ["a.py"] * 10
    assert estimate("".join(edit["new"] for edit in edits)) < 200
