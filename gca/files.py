"""File and git helpers that several layers share."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from gca.errors import GcaError

# Running the tests makes these, so they are neither work nor tampering.
CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store"}


def write_atomically(path: Path, data: bytes | str, mode: int | None = None, *, sync: bool = True) -> None:
    """A reader sees the old file or the new, and a crash leaves one of them. An existing file keeps its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".gca-{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if mode is not None or path.exists():
            temporary.chmod(path.stat().st_mode & 0o7777 if mode is None else mode)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def unused(path: Path) -> Path:
    """`path`, or the first numbered name like it that is free."""
    candidate, number = path, 1
    while os.path.lexists(candidate):
        number += 1
        candidate = path.with_name(f"{path.stem} {number}{path.suffix}")
    return candidate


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
