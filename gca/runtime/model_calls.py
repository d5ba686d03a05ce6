"""A model call on a thread of its own, so that the supervisor can stop waiting for it."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from gca.core.schema.messages import Fault, Reply, Request
from gca.errors import BadInput
from gca.models import Model
from gca.util.waiting import in_background, wait_for

T = TypeVar("T")


class Call:
    def __init__(self, model: Model, request: Request) -> None:
        self._result: Future[Reply | Fault] = Future()
        self._done = threading.Event()
        self._result.add_done_callback(lambda _: self._done.set())
        in_background(lambda: self._make(model, request))

    def result(self, stop: threading.Event, seconds: float = float("inf")) -> Reply | Fault | None:
        """None if `stop` or the deadline comes first."""
        return self._result.result() if wait_for(self._done, seconds, stop) else None

    @staticmethod
    def first_done(calls: Mapping[str, "Call"], stop: threading.Event, seconds: float) -> str:
        """The name of one that has ended, or of any if `stop` or the deadline comes first."""
        any_done = threading.Event()
        for call in calls.values():
            call._result.add_done_callback(lambda _: any_done.set())
        wait_for(any_done, seconds, stop)
        return next((name for name, call in calls.items() if call._done.is_set()), next(iter(calls)))

    def _make(self, model: Model, request: Request) -> None:
        try:
            self._result.set_result(complete(model, request))
        except BaseException as error:
            self._result.set_exception(error)


def complete(model: Model, request: Request) -> Reply | Fault:
    """A script, or a caller's own model, may leave its calls without ids."""
    result = model.complete(request)
    if isinstance(result, Fault):
        return checked(result, Fault)
    result = checked(result, Reply)
    used, calls = {call.id for message in request.messages for call in message.calls}, []
    for call in result.calls:
        calls.append(call if call.id else replace(call, id=f"gca{len(used):06d}"))
        used.add(calls[-1].id)
    return replace(result, calls=tuple(calls))


def checked(value: object, kind: type[T]) -> T:
    """A caller's own model can return anything, and the journal has to be able to read it back."""
    try:
        if not isinstance(value, kind):
            raise TypeError(f"got {type(value).__name__}")
        return msgspec.json.decode(msgspec.json.encode(value), type=kind)
    except (TypeError, ValueError) as error:
        raise BadInput(
            f"The model gave no valid gca.{kind.__name__}: {error}. See its fields in docs/api.md."
        ) from error
