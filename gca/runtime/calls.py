"""A model call on a thread of its own, so that the supervisor can stop waiting for it."""

import threading
from concurrent.futures import Future

from gca.core.messages import Fault, Reply, Request
from gca.models import Model
from gca.waiting import wait_for


class Call:
    def __init__(self, model: Model, request: Request) -> None:
        self._result: Future[Reply | Fault] = Future()
        self._done = threading.Event()
        # A daemon, since a hung call must not keep the process alive.
        threading.Thread(target=self._make, args=(model, request), daemon=True).start()

    def result(self, stop: threading.Event, seconds: float = float("inf")) -> Reply | Fault | None:
        """None if `stop` or the deadline comes first."""
        return self._result.result() if wait_for(self._done, seconds, stop) else None

    def _make(self, model: Model, request: Request) -> None:
        try:
            self._result.set_result(model.complete(request))
        except BaseException as error:
            self._result.set_exception(error)
        self._done.set()
