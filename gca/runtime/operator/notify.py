"""What happens when a run ends: the operator is told, and with `--wait`, gca waits for an answer."""

import dataclasses
import json
import subprocess

from gca.core.text import clean
from gca.errors import NeedsPerson
from gca.reports.status import Status
from gca.runtime.operator.dashboard_writer import TICK_SECONDS
from gca.runtime.session import Session

NOTIFY_SECONDS = 60


def notify(session: Session, status: Status) -> None:
    """Run the `notify` command.

    It is the operator's own command, so it runs outside the sandbox. What an agent wrote reaches it only in variables
    and on standard input, never as a part of the command line.
    """
    command, secrets = session.setup.settings.notify, session.workspace.secrets
    if not command or status.reason == "interrupted":
        return
    values = {"STATE": status.state, "REASON": status.reason, "MESSAGE": status.message[:4000], "VAULT": status.vault}
    variables = {f"GCA_{name}": clean(str(value)) for name, value in values.items()}
    try:
        subprocess.run(
            command,
            shell=True,
            input=json.dumps(dataclasses.asdict(status)).encode(),
            env=secrets.environment_without_keys() | variables,
            cwd=status.vault,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=NOTIFY_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        session.recorder.warn(f"The `notify` command failed: {error}")


def await_answer(session: Session, status: Status) -> bool:
    """If the mission needs a person, wait for a note or a stop. The result is whether a note came."""
    if status.exit_status != NeedsPerson.exit_status or status.reason == "disk":
        return False
    with session.recorder.clock_stopped():
        session.recorder.warn(f"{status.message} Waiting for a note in {session.vault.inbox}, or `gca steer`.")
        while not session.stop.wait(TICK_SECONDS):
            if session.inbox.collect_if_changed():
                return True
    session.inbox.collect()
    return False
