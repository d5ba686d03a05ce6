"""The Shadow's view of the Primary's stream. The raw stream would hand it the rot, and the bill."""

from collections.abc import Iterator

import msgspec

from gca.core.policy.ledger import brief
from gca.core.policy.wording import say
from gca.core.schema.messages import Message
from gca.core.state.generation import State
from gca.core.text import clip, estimate, take

# Tokens for a plain result. Words, commands, edits and errors get several times as many.
DETAIL = (200, 100, 50, 24, 12)
KEPT = 4


def digest(state: State, start: int, tokens: int) -> str:
    """The Primary's work from message `start` on, in the most detail that fits."""
    messages = state.primary.messages[max(start, 1) : state.worked]
    for detail in DETAIL:
        lines = list(_lines(state, messages, detail))
        if estimate("\n".join(lines)) <= tokens:
            return "\n".join(lines)
    latest = take(reversed(lines), tokens)
    return "\n".join([say(state, "lines.digest_skipped", count=len(lines) - len(latest)), *reversed(latest)])


def _lines(state: State, messages: list[Message], detail: int) -> Iterator[str]:
    for message in messages:
        plain = message.sender == "tool" and not message.failed
        text = clip(message.text.strip(), detail if plain else KEPT * detail)
        calls = [
            f"{call.name} {msgspec.json.encode(brief(call, KEPT * detail).arguments).decode()}"
            for call in message.calls
        ]
        yield say(state, "lines.digest", sender=message.sender, text=text, calls=calls)
