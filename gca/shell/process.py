"""One command's processes and output. Nothing it starts outlives it, or the supervisor."""

import contextlib
import os
import select
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from gca.util.waiting import in_background, wait_for

HEAD_BYTES = 6_000_000
TAIL_BYTES = 1_000_000
GRACE = 1.0

# A watcher in the command's session blocks on a pipe that only the supervisor can write. However the supervisor
# ends, the pipe closes and the watcher kills the session. pkill reaches children that left the process group.
_LIFELINE = """
exec 3<&0 </dev/null
(trap '' TERM HUP INT; read _ <&3; for p in $(pgrep -s 0); do [ "$(ps -o pgid= -p $p)" -eq $$ ] || kill -9 $p; done
 kill -9 0) >/dev/null 2>&1 &
exec "$@" 3<&-
"""


class Capture:
    """Output of any length, in bounded memory."""

    def __init__(self) -> None:
        self.head, self.tail, self.dropped = bytearray(), bytearray(), 0

    def add(self, data: bytes) -> None:
        room = HEAD_BYTES - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        if (excess := len(self.tail) - TAIL_BYTES) > 0:
            del self.tail[:excess]
            self.dropped += excess


class Process:
    def __init__(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self.child = subprocess.Popen(
            ["/bin/sh", "-c", _LIFELINE, "gca", *argv],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._capture, self._lock = Capture(), threading.Lock()
        self._drained, self._closing, self.ended = threading.Event(), threading.Event(), threading.Event()
        in_background(self._read)
        in_background(self._reap)

    @property
    def exit_code(self) -> int | None:
        code = self.child.returncode if self.ended.is_set() else None
        return 128 - code if code and code < 0 else code

    def take(self) -> Capture:
        """What it has printed since this was last called."""
        with self._lock:
            capture, self._capture = self._capture, Capture()
        return capture

    def wait(self, seconds: float, stop: threading.Event) -> bool:
        """Whether it ended in time. After `stop` it gets a moment, so that a quick command is not cut in half."""
        return wait_for(self.ended, seconds, stop, GRACE)

    def kill(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self.child.returncode is None:
                self._signal(number)
            if self.ended.wait(GRACE * 2):
                return

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.child.pid, number)

    def _read(self) -> None:
        assert self.child.stdout
        poller = select.poll()
        poller.register(self.child.stdout, select.POLLIN)
        with self.child.stdout as pipe:
            while not self._closing.is_set():
                if poller.poll(100):
                    if not (data := os.read(pipe.fileno(), 1 << 20)):
                        break
                    with self._lock:
                        self._capture.add(data)
        self._drained.set()

    def _reap(self) -> None:
        assert self.child.stdin
        self.child.wait()
        self._signal(signal.SIGKILL)
        if not self._drained.wait(0.1):  # something that left the group still holds the pipe
            with contextlib.suppress(OSError):
                subprocess.run(["pkill", "-KILL", "-s", str(self.child.pid)], capture_output=True)
            self._drained.wait(GRACE / 2)
        self._closing.set()
        self.child.stdin.close()
        self.ended.set()
