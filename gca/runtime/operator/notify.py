"""What happens when a run ends: telling the operator, and with `--wait`, waiting for an answer."""

import dataclasses
import json
import subprocess
import threading

from gca.core.text import clean
from gca.errors import NeedsPerson
from gca.reports.status import Status
from gca.runtime.operator.dashboard_writer import TICK
from gca.runtime.session import Session

NOTIFY_SECONDS = 60


def notify(session: Session, status: Status) -> None:
    """It is the operator's own command, so it runs outside the sandbox. Agent text reaches it only as data."""
    command = session.setup.settings.notify
    if not command or status.reason == "interrupted":
        return
    values = {"STATE": status.state, "REASON": status.reason, "MESSAGE": status.message[:4000], "VAULT": status.vault}
    environment = session.world.bench.secrets.environment() | {f"GCA_{k}": clean(str(v)) for k, v in values.items()}
    data = json.dumps(dataclasses.asdict(status)).encode()
    try:
        quiet = subprocess.DEVNULL
        subprocess.run(
            command, shell=True, input=data, env=environment, cwd=status.vault, stdout=quiet, stderr=quiet,
            timeout=NOTIFY_SECONDS, check=True,
        )  # fmt: skip
    except (OSError, subprocess.SubprocessError) as error:
        session.recorder.warn(f"The `notify` command failed: {error}")


def await_answer(session: Session, status: Status, stop: threading.Event) -> bool:
    """Whether a note came. The wait is no part of the mission's running time."""
    if status.exit_status != NeedsPerson.exit_status or status.reason == "disk":
        return False
    with session.recorder.paused():
        session.recorder.warn(f"{status.message} Waiting for a note in {session.desk.vault.inbox}, or `gca steer`.")
        while not stop.wait(TICK):
            if session.desk.collect():
                return True
    session.desk.collect()
    return False
