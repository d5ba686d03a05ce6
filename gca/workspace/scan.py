"""Lists the workspace's files. It asks no repository, so no index, config or `.git` can change what it finds."""

import contextlib
import os
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from gca.store.layout import DEFAULT_FOLDER
from gca.store.stat_cache import Files
from gca.util.files import CACHES
from gca.workspace.ignore_rules import Matcher

MAX_SCANNED = 500_000
MAX_IGNORED_SCANNED = 100_000
# A change in an ignored folder with one of these names does not count as work.
_NOT_WORK = {*CACHES, ".git", DEFAULT_FOLDER, "node_modules", ".venv"}


@dataclass
class Scan:
    """Each path is relative to the workspace, and a folder's ends with a slash."""

    files: Files = field(default_factory=dict)
    """The files and links that are not ignored."""
    ignored: list[str] = field(default_factory=list)
    """The outermost paths that are ignored."""
    unread_folders: list[str] = field(default_factory=list)
    """The folders that could not be listed, or that the scan did not reach before `MAX_SCANNED`."""
    repositories: list[str] = field(default_factory=list)
    """The folders that have a `.git`, apart from the workspace itself."""


def scan_workspace(workspace: Path, matcher: Matcher, always_ignored: Collection[str]) -> Scan:
    """Go through the workspace one depth at a time, so that git is asked about all the new paths of a depth at once."""
    scan, level = Scan(), [""]
    with contextlib.closing(matcher):
        while level:
            files: Files = {}
            folders: list[str] = []
            for folder in level:
                if len(scan.files) + len(files) > MAX_SCANNED or not _read_folder(workspace, folder, files, folders):
                    scan.unread_folders.append(folder)
                elif folder and os.access(f"{workspace}/{folder}.git", os.F_OK):
                    scan.repositories.append(folder)
            ignored = matcher.ignored([*files, *folders])
            ignored.update(
                name for path in always_ignored for name in (path, path[:-1]) if name in files or name in folders
            )
            for name in ignored:
                files.pop(name, None)
            scan.files |= files
            scan.ignored += sorted(ignored)
            level = [folder for folder in folders if folder not in ignored]
    if "" in scan.unread_folders:
        raise OSError(f"{workspace} cannot be listed")
    return scan


def _read_folder(workspace: Path, folder: str, files: Files, folders: list[str]) -> bool:
    """Add what a folder holds to `files` and `folders`. Return False if the folder exists and cannot be read."""
    try:
        # A lookup from an open folder is faster than one by the whole path.
        descriptor = os.open(f"{workspace}/{folder}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            with os.scandir(descriptor) as entries:
                for entry in entries:
                    if entry.name == ".git":
                        continue
                    try:
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(f"{folder}{entry.name}/")
                        elif entry.is_file(follow_symlinks=False) or entry.is_symlink():
                            files[folder + entry.name] = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError):
        return bool(folder)
    except OSError:
        return False
    return True


def ignored_files(workspace: Path, scan: Scan, always_ignored: Collection[str]) -> Files:
    """List the ignored files whose changes count as work, outermost first, up to `MAX_IGNORED_SCANNED`."""
    files: Files = {}
    waiting = deque(scan.ignored)
    while waiting and len(files) < MAX_IGNORED_SCANNED:
        name = waiting.popleft()
        bare = name.rstrip("/")
        if f"{bare}/" in always_ignored or bare.rpartition("/")[2] in _NOT_WORK:
            continue
        if name == bare:
            with contextlib.suppress(OSError):
                files[name] = os.lstat(f"{workspace}/{name}")
        else:
            folders: list[str] = []
            _read_folder(workspace, name, files, folders)
            waiting += sorted(folders)
    return files
