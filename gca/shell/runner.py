"""Runs commands in the workspace, both for agents and for checks."""

import shutil
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from gca.core.templates import RenderResult
from gca.shell.output import RawOutput
from gca.shell.process import Capture, Process

# These stop programs from waiting for a person who is not there.
UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1"}


@dataclass
class Shell:
    folder: Path
    environment: Mapping[str, str]
    render_result: RenderResult
    mask_secrets: Callable[[str], str]
    stop: threading.Event
    wrap_in_sandbox: Callable[[list[str]], list[str]] | None = None
    """Turns a command line into one that runs it in the sandbox. It is None when there is no sandbox."""

    def __post_init__(self) -> None:
        self.program = shutil.which("bash") or "/bin/sh"

    def start(self, command: str) -> Process:
        argv = [self.program, "-c", command]
        environment = {**self.environment, **UNATTENDED, "PWD": str(self.folder)}
        return Process(argv, self.folder, environment, self.wrap_in_sandbox)

    def run(self, command: str, timeout: float) -> RawOutput:
        process = self.start(command)
        if process.wait(timeout, self.stop):
            return RawOutput(self.as_text(process.take()), process.exit_code)
        process.kill()
        return RawOutput(self.as_text(process.take()), stopped="interrupted" if self.stop.is_set() else "timeout")

    def as_text(self, capture: Capture) -> str:
        """The captured bytes as text, with secrets masked. NUL and invalid bytes become the replacement character."""
        gap = f"\n{self.render_result('dropped', size=capture.dropped)}\n".encode() if capture.dropped else b""
        return self.mask_secrets((capture.head + gap + capture.tail).replace(b"\0", b"\xff").decode(errors="replace"))
