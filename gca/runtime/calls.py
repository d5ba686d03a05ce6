"""A model call on a thread of its own, so that the supervisor can stop waiting for it."""

import threading
import time
from concurrent.futures import Future, wait

from gca.core.messages import Fault, Reply, Request
from gca.models import Model


class Call:
    def __init__(self, model: Model, request: Request) -> None:
        self._result: Future[Reply | Fault] = Future()
        # A daemon, since a hung call must not keep the process alive.
        threading.Thread(target=self._make, args=(model, request), daemon=True).start()

    def result(self, stop: threading.Event, seconds: float = float("inf")) -> Reply | Fault | None:
        """None if `stop` or the deadline comes first."""
        deadline = time.monotonic() + seconds
        while not wait([self._result], max(0, min(0.05, deadline - time.monotonic()))).done:
            if stop.is_set() or time.monotonic() >= deadline:
                return None
        return self._result.result()

    def _make(self, model: Model, request: Request) -> None:
        try:
            self._result.set_result(model.complete(request))
        except BaseException as error:
            self._result.set_exception(error)
