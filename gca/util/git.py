"""Runs git for the supervisor, outside the sandbox."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gca.errors import GcaError
from gca.util.trusted import find_program, plain_environment

# Other `GIT_` variables are dropped, so that they cannot point git at another repository.
_OPERATOR_VARIABLES = ("GIT_CONFIG_", "GIT_AUTHOR_", "GIT_COMMITTER_")
# A repository's config could name any program as its file monitor, or as the way to fetch a missing object.
_OPTIONS = ("-c", "core.fsmonitor=false", "-c", "core.quotePath=false")
_VARIABLES = {"GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0"}


class GitFailed(GcaError):
    """A git command failed. Callers usually handle this, unless the store's own git directory is damaged."""


def git(
    *arguments: str | Path,
    cwd: Path,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    timeout: float = 120,
    any_owner: bool = True,
) -> bytes:
    """Run git, and return its output.

    By default it also reads a repository of another owner. git refuses one because its config could run programs, and
    gca lets it run none.
    """
    environment = plain_environment() | _VARIABLES
    if "GIT_DIR" not in (env or {}):  # The operator's config is for the operator's repositories, and not for gca's own.
        environment |= {name: value for name, value in os.environ.items() if name.startswith(_OPERATOR_VARIABLES)}
    ownership = ("-c", "safe.directory=*") if any_owner else ()
    try:
        # The input is a file, so that git reads all of it even if gca is killed meanwhile.
        with tempfile.TemporaryFile() if stdin else Path(os.devnull).open("wb+") as input_file:
            input_file.write(stdin)
            input_file.seek(0)
            result = subprocess.run(
                [git_program(), *_OPTIONS, *ownership, *arguments],
                cwd=cwd,
                stdin=input_file,
                env=environment | dict(env or {}),
                capture_output=True,
                timeout=timeout,
                close_fds=False,  # git inherits the lock of `waiting_for_git`. No other open file is inheritable.
                start_new_session=True,  # This keeps Ctrl-C from reaching git, so that the supervisor handles it.
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitFailed(str(error)) from error
    if result.returncode:
        raise GitFailed((result.stderr or result.stdout).decode(errors="replace").strip())
    return result.stdout


def git_program() -> str:
    if not (program := find_program("git")):
        raise GitFailed("git is not on the PATH, outside the folders that agents can write")
    return program


def git_path(folder: Path, *options: str) -> Path | None:
    """Return the path that `git rev-parse` prints for these options, or None if git finds no usable repository."""
    if not _has_git_entry(folder):
        return None
    try:
        output = git("rev-parse", *options, cwd=folder)
    except GitFailed:
        return None
    return (folder / os.fsdecode(output.rstrip(b"\n"))).resolve()


def refusal(folder: Path) -> str:
    """Return git's message if `folder` is in a repository that the operator's own git would refuse to use."""
    try:
        if _has_git_entry(folder):
            git("rev-parse", "--show-toplevel", cwd=folder, any_owner=False)
    except GitFailed as error:
        return " ".join(str(error).split())
    return ""


def folders_up_to_repository(folder: Path) -> list[Path]:
    """List `folder` and those above it, up to the top of its repository. Outside a repository, list it alone."""
    folders = [folder, *folder.parents]
    top = next((index for index, each in enumerate(folders) if os.path.lexists(each / ".git")), 0)
    return folders[: top + 1]


def _has_git_entry(folder: Path) -> bool:
    return any(os.path.lexists(above / ".git") for above in (folder, *folder.parents))
