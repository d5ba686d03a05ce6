"""Runs git for the supervisor."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from gca.errors import GcaError


class GitFailed(GcaError):
    """It reaches a person only when the store's own git directory is damaged."""


def git(
    *arguments: str | Path, cwd: Path, stdin: bytes = b"", env: Mapping[str, str] | None = None, timeout: float = 120
) -> bytes:
    """Run git apart from any repository that the environment points at, and with no program from a config."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", *arguments],
            cwd=cwd,
            input=stdin,
            env={**inherited, "GIT_OPTIONAL_LOCKS": "0", **(env or {})},
            capture_output=True,
            timeout=timeout,
            start_new_session=True,  # Ctrl-C is for the supervisor to handle
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitFailed(str(error)) from error
    if done.returncode:
        raise GitFailed((done.stderr or done.stdout).decode(errors="replace").strip())
    return done.stdout


def git_path(folder: Path, *question: str) -> Path | None:
    """What `git rev-parse` answers, or None outside a repository."""
    if not any(os.path.lexists(above / ".git") for above in (folder, *folder.parents)):
        return None
    try:
        return (folder / os.fsdecode(git("rev-parse", *question, cwd=folder).rstrip(b"\n"))).resolve()
    except GitFailed:
        return None
