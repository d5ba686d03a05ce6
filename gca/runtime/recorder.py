"""Writes each record to the journal, folds it into the state, and tells whoever is watching."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from gca.core.reducer import apply
from gca.core.schema import records as r
from gca.core.state.context import seal
from gca.core.state.generation import State
from gca.errors import DISK_FULL
from gca.reports.events import Event, describe
from gca.store.journal import Journal

Listener = Callable[[Event], None]


class Recorder:
    def __init__(self, journal: Journal, start: State | r.OpenGeneration, listener: Listener) -> None:
        """Go on from a loaded state, or begin a mission."""
        self.journal, self.listener = journal, listener
        self.disk_full = False
        self.lock = threading.Lock()
        """Held while the state changes, for a reader on another thread."""
        self._deferred: deque[str] = deque()
        self._warned: set[str] = set()
        self._frozen: float | None = None
        # The monotonic clock stands still while a laptop sleeps.
        self._zero = time.monotonic() - (start.seconds if isinstance(start, State) else 0)
        if isinstance(start, r.OpenGeneration):
            self.state = State.open(self._entry(start))
            self.record(start)
            return
        self.state = start
        if torn := journal.reopen(start.mission.generation):
            path = journal.path(start.mission.generation)
            self.warn(f"The last line of {path} was torn by a crash, and its {torn} bytes were dropped.")

    def record(self, record: r.Record) -> None:
        entry = self._entry(record)
        try:
            self.journal.append(entry)
        except OSError as error:
            self.survive(error)
            self.journal.append(entry)
        with self.lock:
            self.state = apply(self.state, entry)
        if event := describe(self.state, entry):
            self.listener(event)
        while self._deferred:
            self.warn(self._deferred.popleft())

    def defer_warning(self, text: str) -> None:
        """For another thread: it is recorded after the next record."""
        self._deferred.append(text)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the mission's clock."""
        self._frozen = time.monotonic()
        yield
        self._zero, self._frozen = self._zero + time.monotonic() - self._frozen, None

    def survive(self, error: OSError) -> None:
        """The first time that the disk is full, make room to stop in. Any other error is raised."""
        if error.errno not in DISK_FULL or self.disk_full:
            raise error
        self.disk_full = True
        self.journal.release()

    def warn(self, text: str) -> None:
        self.record(r.WarningIssued(text.encode(errors="replace").decode()))

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.warn(text)

    def _entry(self, record: r.Record) -> r.Entry:
        return r.Entry(now(), round((self._frozen or time.monotonic()) - self._zero, 3), record, seal(record))


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
