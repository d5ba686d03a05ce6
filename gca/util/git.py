"""Runs git for the supervisor."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from gca.errors import GcaError


class GitFailed(GcaError):
    """A git command failed. Callers usually handle this, unless the store's own git directory is damaged."""


def git(
    *arguments: str | Path, cwd: Path, stdin: bytes = b"", env: Mapping[str, str] | None = None, timeout: float = 120
) -> bytes:
    """Run git, and return its output.

    Inherited `GIT_` variables are dropped, so that they cannot point git at another repository. `core.fsmonitor` is
    turned off, because a config could name any program there.
    """
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    try:
        result = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", *arguments],
            cwd=cwd,
            input=stdin,
            env={**inherited, "GIT_OPTIONAL_LOCKS": "0", **(env or {})},
            capture_output=True,
            timeout=timeout,
            start_new_session=True,  # This keeps Ctrl-C from reaching git, so that the supervisor handles it.
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitFailed(str(error)) from error
    if result.returncode:
        raise GitFailed((result.stderr or result.stdout).decode(errors="replace").strip())
    return result.stdout


def git_path(folder: Path, *options: str) -> Path | None:
    """Return the path that `git rev-parse` prints for these options, or None outside a repository."""
    if not any(os.path.lexists(above / ".git") for above in (folder, *folder.parents)):
        return None
    try:
        output = git("rev-parse", *options, cwd=folder)
    except GitFailed:
        return None
    return (folder / os.fsdecode(output.rstrip(b"\n"))).resolve()
