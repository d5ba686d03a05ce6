"""Asks git which of the workspace's paths are ignored now. A tracked path is never ignored."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from gca.store.snapshots import create_git_directory, git_environment, split_names
from gca.util.git import GitFailed, git

_LISTING = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


def ignore_test(workspace: Path) -> Callable[[str], bool]:
    """Return a function that tells whether a name, which is relative to the workspace, is ignored."""
    ignored = set(map(PurePosixPath, ignored_names(workspace)))
    return lambda name: not ignored.isdisjoint((path := PurePosixPath(name), *path.parents))


def ignored_names(workspace: Path) -> list[str]:
    """List the ignored paths, relative to `workspace`. An ignored folder stands for all that is in it."""
    with suppress(GitFailed):
        if "./" not in (names := split_names(git(*_LISTING, cwd=workspace))):
            return names
    # The workspace is in no repository, or in one that ignores all of it. Its own `.gitignore` files still count.
    with suppress(GitFailed, OSError), tempfile.TemporaryDirectory() as folder:
        create_git_directory(empty := Path(folder, "git"))
        return split_names(git(*_LISTING, cwd=workspace, env=git_environment(empty, workspace)))
    return []
