"""Runs a Python program of gca's own as a command, so the sandbox confines it, it has no keys, and it can be killed."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from gca.sandbox.own_code import PACKAGE
from gca.shell.output import RawOutput
from gca.shell.runner import Shell

# This is resolved before any command runs, because the workspace can hold a link to Python.
PYTHON = os.path.realpath(sys.executable)


def run_python(
    shell: Shell, source: str, job: object, answer_type: Any, seconds: float, stdin: BinaryIO | None = None
) -> Any:
    """Run `source` with this process's import path, and with `job` as JSON in its first argument.

    The result is the JSON on its last line, as an `answer_type`. If there is none, it is a failed `RawOutput`.
    """
    path = [str(Path(entry).absolute()) for entry in (*sys.path, str(PACKAGE.parent)) if entry]
    program = f"import sys; sys.path[:] = {path!a}\n{source}"
    with shell.showing_own_code():
        process = shell.start(shlex.join([PYTHON, "-ISBc", program, json.dumps(job)]), stdin)
    if not process.wait(seconds, shell.stop):
        process.kill()
        return RawOutput("", stopped="interrupted" if shell.stop.is_set() else "timeout", failed=True)
    printed = process.take()
    try:  # Any warnings that Python or a library printed come before the last line.
        return msgspec.json.decode(printed.head.rpartition(b"\n")[2], type=answer_type)
    except msgspec.DecodeError:
        return RawOutput(shell.as_text(printed), process.exit_code, failed=True)
