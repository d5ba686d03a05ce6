"""Work in the background, and waiting for it that the operator can cut short. Time spent suspended does not count."""

import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

TICK = 0.05
SUSPENDED = 2.0  # a tick this long was a closed lid, or Ctrl-Z
_IDLE: list[SimpleQueue[Callable[[], None]]] = []


def wait_for(event: threading.Event, seconds: float, stop: threading.Event, grace: float = 0) -> bool:
    """Whether `event` came within `seconds`, or within `grace` of `stop`."""
    last = time.monotonic()
    while not event.wait(max(0, min(TICK, seconds))):
        now = time.monotonic()
        seconds -= now - last if now - last < SUSPENDED else TICK
        last = now
        if stop.is_set():
            seconds = min(seconds, grace)
        if seconds <= 0:
            return False
    return True


def in_background(work: Callable[[], None]) -> None:
    """On a daemon thread, so that hung work never keeps the process alive. Idle threads are used again."""
    try:
        inbox = _IDLE.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    inbox.put(work)


def _serve(inbox: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        inbox.get()()
        _IDLE.append(inbox)
