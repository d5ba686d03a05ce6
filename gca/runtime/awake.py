"""Keeps a laptop from sleeping through its mission."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

# Each of these prevents sleep for as long as `cat` runs. `cat` ends when gca's end of its pipe closes, which happens
# however gca exits.
INHIBITORS = (
    ("caffeinate", "-i", "-s", "cat"),
    ("systemd-inhibit", "--what=idle:sleep", "--who=gca", "--why=A mission is running", "cat"),
)


@contextmanager
def kept_awake() -> Iterator[None]:
    command = next((command for command in INHIBITORS if shutil.which(command[0])), None)
    if command is None:
        yield
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as child:
        try:
            yield
        finally:
            child.terminate()
