"""A thread beside the loop. It keeps the Dashboard current and notices a stop, even during a long step."""

import contextlib
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from gca.reports.status import status_of
from gca.runtime.operator.inbox_reader import Desk
from gca.runtime.operator.timeline import Timeline
from gca.runtime.recorder import Recorder
from gca.util.files import write_atomically
from gca.vault.chart import chart
from gca.vault.dashboard import dashboard
from gca.vault.layout import Vault

TICK = 0.25  # polling, unlike file events, also works on synced and network folders
DASHBOARD_SECONDS = 1.0
CHART_SECONDS = 10.0


class Publisher:
    def __init__(self, vault: Vault, store: Path, recorder: Recorder) -> None:
        self.vault, self.recorder, self.timeline = vault, recorder, Timeline(store)
        self.written = store / "Dashboard.written"
        self._charted = float("-inf")

    def publish(self, *, running: bool) -> None:
        vault, recorder = self.vault, self.recorder
        with recorder.lock:
            state = recorder.state
            status, live = status_of(vault, state, running=running), state.trace[:]
            text = dashboard(vault, state, status.state, status.message, status.advice)
        if not running or time.monotonic() - self._charted > CHART_SECONDS:
            traces = [*self.timeline.before(status.generation), live]
            write_atomically(vault.chart, chart(traces, status.lifespan, state.setup.settings.handoff_at), sync=False)
            self._charted = time.monotonic()
        now = vault.dashboard.read_bytes() if vault.dashboard.is_file() else None
        if now == text.encode():
            return
        ours = self.written if self.written.is_file() else vault.template(vault.dashboard)
        if now is not None and now != ours.read_bytes():
            self.recorder.defer_warning(
                f"gca rewrites Dashboard.md. Your edit is in {vault.set_aside(vault.dashboard)}."
            )
        for path in (vault.dashboard, self.written):
            write_atomically(path, text, sync=False)


@contextlib.contextmanager
def watching(publisher: Publisher, desk: Desk) -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        published = 0.0
        while not done.wait(TICK):
            with contextlib.suppress(OSError):  # a view is never worth a mission
                desk.watch_for_stop()
                if time.monotonic() - published > DASHBOARD_SECONDS:
                    published = time.monotonic()
                    publisher.publish(running=True)

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        with contextlib.suppress(OSError):
            publisher.publish(running=False)
