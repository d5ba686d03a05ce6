"""A model that gives the replies it was handed, and fails the test at any surprise."""

import threading
from collections.abc import Mapping

from gca.core.schema.messages import Fault, Reply, Request, Role, ToolCall
from gca.core.schema.setup import ModelInfo
from gca.core.text import one_line

Turn = tuple[Role, Reply]


def call(tool: str, /, *, role: Role = "primary", **arguments: object) -> Turn:
    """An agent calls one tool."""
    return role, Reply(calls=(ToolCall(tool, dict(arguments)),))


def say(text: str, *, role: Role = "primary") -> Turn:
    """A reply of plain text. As `handoff`, it ends the generation, whatever it says."""
    return role, Reply(text)


def handoff(*, state: str, next_steps: str, roadblocks: str = "", facts: Mapping[str, str] | None = None) -> Turn:
    """The generation ends here, with this final thought."""
    sections = f"<state>{state}</state><roadblocks>{roadblocks}</roadblocks><next_steps>{next_steps}</next_steps>"
    tags = "".join(f'<fact name="{name}">{value}</fact>' for name, value in (facts or {}).items())
    return say(f"<final_thought>{sections}{tags}</final_thought>", role="handoff")


class ScriptedModel:
    """Replies come in the order given. The Shadow's are a sequence of their own, and then it has nothing to add."""

    def __init__(self, *turns: Turn) -> None:
        self.info = ModelInfo("scripted", window=200_000)
        self.requests: list[Request] = []
        self._turns, self._lock = list(turns), threading.Lock()

    def complete(self, request: Request) -> Reply | Fault:
        with self._lock:
            self.requests.append(request)
            is_shadow = request.role == "shadow"
            turn = next((turn for turn in self._turns if (turn[0] == "shadow") == is_shadow), None)
            if turn and turn[0] == request.role:
                self._turns.remove(turn)
                return turn[1]
        if is_shadow:
            return Reply("nothing to add")
        if turn and (request.role, turn[0]) == ("primary", "handoff"):
            return Fault("yield", "the script hands off here")
        has, last = f"a {turn[0]} reply next" if turn else "run out", one_line(request.messages[-1].text, 300)
        raise AssertionError(
            f"A {request.role} reply was asked for, but the script has {has}. The request ends: {last}"
        )

    def assert_used(self) -> None:
        if self._turns:
            raise AssertionError(f"{len(self._turns)} replies were never asked for, from: {self._turns[0]}")
