"""Chooses the programs that the supervisor runs outside the sandbox, and their environment.

The PATH often names a folder that an agent can write, such as the workspace's `.venv/bin`. A program from there would
run with the operator's rights.
"""

import os
import re
import shutil
from pathlib import Path

# The supervisor's own programs get only these variables. Any other could hold a key, or name code to load.
_PASSED_ON = re.compile(
    r"HOME|USER|LOGNAME|EMAIL|TZ|TMPDIR|LANG|LANGUAGE|LC_\w+|XDG_\w+|SUDO_UID|DEVELOPER_DIR|"
    r"SSH_AUTH_SOCK|GNUPGHOME|GPG_TTY|DISPLAY|WAYLAND_DISPLAY|DBUS_\w+_BUS_ADDRESS"
)
_agent_writable: set[Path] = set()


def distrust(*folders: Path) -> None:
    """Declare that agents can write these folders. This process never again takes a program from them."""
    _agent_writable.update(folder.resolve() for folder in folders)


def is_trusted(path: str | Path) -> bool:
    """Tell whether `path` is absolute, and neither passes through nor leads to a folder that agents can write."""
    given = Path(path)
    resolved = (Path(os.path.realpath(step)) for step in (given, *given.parents))
    return given.is_absolute() and all(_agent_writable.isdisjoint((step, *step.parents)) for step in resolved)


def trusted_path() -> str:
    """Return the PATH without the folders that agents can write."""
    return os.pathsep.join(filter(is_trusted, os.get_exec_path())) or os.defpath


def find_program(name: str) -> str | None:
    """Return the first program of this name on the PATH that no agent can have written."""
    found = (shutil.which(name, path=folder) for folder in trusted_path().split(os.pathsep))
    return next((path for path in found if path and is_trusted(path)), None)


def plain_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)} | {"PATH": trusted_path()}
