"""Runs work in the background, and waits for it in a way that the operator can interrupt."""

import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

POLL_SECONDS = 0.05
# If one short wait takes this long, the process was suspended, for example by Ctrl-Z or because the machine slept.
SUSPENDED_SECONDS = 2.0
_IDLE_THREAD_QUEUES: list[SimpleQueue[Callable[[], None]]] = []


def wait_for(event: threading.Event, seconds: float, stop: threading.Event, grace: float = 0) -> bool:
    """Wait up to `seconds` for `event`, and tell whether it was set.

    Once `stop` is set, the wait lasts at most `grace` seconds more. Time spent suspended does not count.
    """
    last = time.monotonic()
    while not event.wait(max(0, min(POLL_SECONDS, seconds))):
        now = time.monotonic()
        elapsed = now - last
        seconds -= elapsed if elapsed < SUSPENDED_SECONDS else POLL_SECONDS
        last = now
        if stop.is_set():
            seconds = min(seconds, grace)
        if seconds <= 0:
            return False
    return True


def in_background(work: Callable[[], None]) -> None:
    """Run `work` on a daemon thread, so that it cannot keep the process alive if it hangs. Idle threads are reused."""
    try:
        queue = _IDLE_THREAD_QUEUES.pop()
    except IndexError:
        queue = SimpleQueue()
        threading.Thread(target=_run_queued_work, args=(queue,), daemon=True).start()
    queue.put(work)


def _run_queued_work(queue: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        work = queue.get()
        work()
        _IDLE_THREAD_QUEUES.append(queue)
