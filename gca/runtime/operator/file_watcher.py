"""Watches the Inbox and `Current_State.md`, so that the loop reads them only when they have changed."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver
from watchdog.observers.polling import PollingObserverVFS

from gca.vault.layout import Vault

POLL_SECONDS = 1
# Opening and closing a file are left out, or reading the Inbox would count as a change to it.
CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
]


class _Handler(events.FileSystemEventHandler):
    def __init__(self, vault: Vault, on_change: Callable[[], None]) -> None:
        self._vault, self._on_change = vault, on_change

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if any(_is_operator_file(self._vault, Path(os.fsdecode(path))) for path in (event.src_path, event.dest_path)):
            self._on_change()


@contextmanager
def watching_operator_files(vault: Vault, on_change: Callable[[], None]) -> Iterator[None]:
    """Call `on_change`, on another thread, whenever a note in the Inbox or `Current_State.md` changes.

    The system's own events report a change at once. Synced and network folders often send no events, and a system can
    run out of watches, so a polling observer runs as well.
    """
    handler = _Handler(vault, on_change)

    def list_watched(folder: str | None) -> Iterator[os.DirEntry[str]]:
        """Keep the polling observer to the operator's files, and the folders that lead to them."""
        with os.scandir(folder) as entries:
            for entry in entries:
                path = Path(entry.path)
                if vault.inbox.is_relative_to(path) or (_is_operator_file(vault, path) and not entry.is_dir()):
                    yield entry

    polling = PollingObserverVFS(os.stat, list_watched, polling_interval=POLL_SECONDS)
    polling.schedule(handler, str(vault.root), recursive=True)
    with ExitStack() as running:
        running.enter_context(_running(polling))
        native = running.enter_context(_running(Observer()))
        for folder in (vault.inbox, vault.current_state.parent):
            with suppress(OSError):
                native.schedule(handler, str(folder), event_filter=CHANGES)
        yield


@contextmanager
def _running(observer: BaseObserver) -> Iterator[BaseObserver]:
    observer.start()
    try:
        yield observer
    finally:
        observer.stop()
        observer.join()


def _is_operator_file(vault: Vault, path: Path) -> bool:
    return path == vault.current_state or path.parent == vault.inbox
