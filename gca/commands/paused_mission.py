"""Opens a paused mission's journal for one change."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from gca.reports.history import History
from gca.runtime.operator.dashboard_writer import DashboardWriter
from gca.runtime.recorder import Recorder
from gca.store.lock import locked
from gca.vault.layout import Vault


@contextmanager
def open_paused_mission(vault: Vault) -> Iterator[tuple[History, Recorder]]:
    """Lock the vault, and yield its history and a recorder for its journal. Afterwards, update the Dashboard."""
    with locked(vault.require().root, "vault"):
        history = History(vault)
        with closing(history.journal):
            recorder = Recorder(history.journal)
            recorder.continue_from(history.state)
            yield history, recorder
        DashboardWriter(vault, recorder).write(running=False)
