"""Waits, under `--wait`, for the operator to mend the file that paused a run."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gca.runtime.operator.dashboard_writer import TICK_SECONDS
from gca.runtime.session import Session
from gca.util.files import CLOCK_TICK_NS
from gca.vault import inbox


def await_mending(session: Session, failed_at_ns: int) -> bool:
    """Wait until a file that a run reads has changed since `failed_at_ns`, or a note comes. False means a stop."""
    vault, prompts = session.vault, session.setup.settings.prompts
    watched = [vault.system, *vault.birth_notes, *([vault.resolve(prompts)] if prompts else [])]
    at_first = _change_times(watched)
    with session.recorder.clock_stopped():
        while not session.stop.wait(TICK_SECONDS):
            times = _change_times(watched)
            changed = [path for path, at in times.items() if at > failed_at_ns - CLOCK_TICK_NS]
            has_stopped_typing = all(map(inbox.is_quiet, changed))
            if session.inbox.collect_if_changed() or ((changed or times != at_first) and has_stopped_typing):
                return True
    session.inbox.collect()
    return False


def _change_times(roots: Iterable[Path]) -> dict[Path, int]:
    times = {}
    for root in roots:
        for path in (root, *root.rglob("*")):
            with suppress(OSError):
                times[path] = path.stat().st_ctime_ns
    return times
