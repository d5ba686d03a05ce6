"""Kills the processes of a session. A command's watcher runs this text too, so it imports nothing from gca."""

import contextlib
import os
import signal
import subprocess


def process_ids() -> list[int]:
    if os.path.exists("/proc/self/stat"):  # noqa: PTH110
        names = os.listdir("/proc")  # noqa: PTH208
    else:  # macOS has no /proc, and its ps and pgrep cannot select a session.
        names = subprocess.run(["/bin/ps", "-A", "-o", "pid="], env={}, capture_output=True, text=True).stdout.split()
    return [int(name) for name in names if name.isdecimal()]


def kill_session(session: int) -> None:
    """Kill every process group in the session, except this process's own."""
    with contextlib.suppress(OSError):
        for pid in process_ids():
            with contextlib.suppress(OSError):
                if pid and os.getsid(pid) == session and (group := os.getpgid(pid)) != os.getpgrp():
                    os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    kill_session(os.getsid(0))
