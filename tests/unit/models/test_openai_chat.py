"""The ways in which compatible servers depart from Chat Completions."""

from gca.core.schema.messages import Message, ToolCall, Usage
from tests.support.provider import Raw, sse
from tests.support.wire import Say
from tests.unit.models.support import connect_to, request


def test_a_careless_chat_server_is_tolerated(provider):
    def careless(seen):
        if "stream_options" in seen.body:
            return Raw(400, b'{"error": "unknown field stream_options"}')
        parts = [{"index": 0, "id": i, "function": {"name": "read_file", "arguments": {"path": i}}} for i in "ab"]
        parts.append({"index": 1, "function": {"name": "read_file", "arguments": '{"path": "\\ud83d"}'}})
        return Raw(200, sse([{"choices": [{"delta": {"tool_calls": parts}, "finish_reason": "stop"}]}]))

    provider.brain = careless
    earlier = (Message("assistant", calls=(ToolCall("read_file", {}, "a"),)), Message("tool", "ok", call_id="a"))
    reply = connect_to(provider, "openai-chat").complete(request(*earlier))
    assert [call.arguments["path"] for call in reply.calls] == ["a", "b", "\ufffd"]
    assert len({"", "a", *(call.id for call in reply.calls)}) == 5


def test_reasoning_that_is_counted_only_in_the_total_is_billed(provider):
    provider.brain = lambda seen: Say("Yes.", usage={"prompt_tokens": 50, "completion_tokens": 5, "total_tokens": 900})
    assert connect_to(provider, "openai-chat").complete(request()).usage == Usage(50, 850)
