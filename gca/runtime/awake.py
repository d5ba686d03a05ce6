"""Keeps a laptop from sleeping through its mission."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from gca.util.trusted import find_program, plain_environment

# Each of these prevents sleep for as long as `cat` runs. `cat` ends when gca's end of its pipe closes, which happens
# however gca exits.
INHIBITORS = (
    ("caffeinate", "-i", "-s"),
    ("systemd-inhibit", "--what=idle:sleep", "--who=gca", "--why=A mission is running"),
)


@contextmanager
def kept_awake() -> Iterator[None]:
    cat = find_program("cat")
    command = next(([path, *options] for name, *options in INHIBITORS if (path := find_program(name))), None)
    if not (command and cat):
        yield
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [*command, cat],
        cwd="/",
        env=plain_environment(),
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    ) as child:
        try:
            yield
        finally:
            child.terminate()
