"""Reads a file that a guide or a link names. An agent may have written the name, so the agent's own limits apply."""

import os
from pathlib import Path

from gca.errors import BadInput, ToolError
from gca.sandbox.real_path import real_path
from gca.vault.notes import read_text
from gca.workspace.workspace import Workspace

# The supervisor would see its own process and devices here, and not those of the sandbox.
SYSTEM_FOLDERS = ("/dev", "/proc", "/sys")


def locate(workspace: Workspace, path: Path, own_folder: Path) -> Path:
    """Return the real path of a plain file, or raise BadInput if there is none or it is hidden.

    `own_folder` is the operator's repository or vault. Its files are found even in /tmp, which the sandbox replaces.
    """
    real = real_path(path)
    if not (real.is_relative_to(own_folder) and workspace.access.rule(real) is None):
        try:
            real = workspace.access.for_reading(str(path))
        except ToolError as error:
            raise BadInput(f"{path} is hidden from agents. Keep a copy where they can read it.") from error
    if not os.path.exists(real):  # noqa: PTH110  (Unlike Path's, these functions never raise.)
        raise BadInput(f"{path} does not exist. Create it, or correct the name.")
    if not os.path.isfile(real) or any(map(real.is_relative_to, SYSTEM_FOLDERS)):  # noqa: PTH113
        raise BadInput(f"{path} is not a plain file. Name a text file.")
    return real


def read_masked(workspace: Workspace, path: Path) -> str:
    """Read a file that `locate` returned."""
    return workspace.secrets.mask(read_text(path)).strip()
