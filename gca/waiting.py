"""Waiting that the operator can cut short, and in which time spent suspended does not count."""

import threading
import time

TICK = 0.05
SUSPENDED = 2.0  # a tick this long was a closed lid, or Ctrl-Z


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
