"""Runs commands in the workspace: for the agent, and for checks."""

import shutil
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from gca.shell.process import Capture, Process
from gca.tools import RawOutput, Say

DEFAULT_TIMEOUT = 120
MAX_TIMEOUT = 2 * 3600  # some models give milliseconds
OVERTIME = 60  # for a command in flight at the time limit
UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1"}


@dataclass
class Shell:
    workspace: Path
    environment: Mapping[str, str]
    say: Say
    mask: Callable[[str], str]
    stop: threading.Event
    confine: Callable[[list[str]], list[str]] = list
    """Wraps a command line in the sandbox."""
    time_left: float | None = None
    """Of the mission, when the present step began."""

    def __post_init__(self) -> None:
        self.program = shutil.which("bash") or "/bin/sh"

    def start(self, command: str) -> Process:
        argv = self.confine([self.program, "-c", command])
        return Process(argv, self.workspace, {**self.environment, **UNATTENDED, "PWD": str(self.workspace)})

    def run(self, command: str, timeout: float) -> RawOutput:
        process = self.start(command)
        if process.wait(self.within_limit(timeout), self.stop):
            return RawOutput(self.text(process.take()), process.exit_code)
        process.kill()
        return RawOutput(self.text(process.take()), stopped="interrupted" if self.stop.is_set() else "timeout")

    def within_limit(self, seconds: float) -> float:
        return seconds if self.time_left is None else min(seconds, max(self.time_left, 0) + OVERTIME)

    def text(self, capture: Capture) -> str:
        gap = f"\n{self.say('dropped', size=capture.dropped)}\n".encode() if capture.dropped else b""
        return self.mask((capture.head + gap + capture.tail).replace(b"\0", b"\xff").decode(errors="replace"))

    def bash(self, command: str, timeout: float = DEFAULT_TIMEOUT) -> RawOutput:
        return self.run(command, min(timeout, MAX_TIMEOUT) if timeout > 0 else DEFAULT_TIMEOUT)
