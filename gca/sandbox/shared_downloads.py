"""Makes what the user has downloaded available in a folder that agents can write.

An agent can have left links in that folder. So each subfolder is opened from its parent's descriptor, and no link is
followed.
"""

import contextlib
import glob
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from gca.sandbox.toolchains import Toolchain


class SharedDownloads:
    """Fills a toolchain's folder from the user's own. What cannot be shared is left for the toolchain to fetch."""

    def __init__(self, toolchain: Toolchain, home: Path, cache: Path, hidden: Iterable[Path]) -> None:
        self._toolchain, self._home, self._cache = toolchain, home, cache
        self._hidden = set(map(str, hidden))
        self._never_rewritten = re.compile(toolchain.never_rewritten or "(?!)")

    def add_links(self, skipped: Iterable[Path] = ()) -> None:
        """Link the paths that the toolchain lists, except `skipped`. Remove the links whose targets are gone."""
        for pattern in self._toolchain.links:
            names = {
                Path(name)
                for root in (self._home, self._cache / self._toolchain.folder)
                for name in glob.glob(pattern, root_dir=root)  # noqa: PTH207  (pathlib's leaves out broken links)
            }
            for name in names:
                source = self._home / name
                with contextlib.suppress(OSError), self._opened(name.parent) as folder:
                    if source.exists() and source not in skipped:
                        _link(str(source), name.name, folder)
                    elif os.readlink(name.name, dir_fd=folder) == str(source):
                        os.unlink(name.name, dir_fd=folder)

    def add_downloads(self, home_seen_at: Path | None = None) -> None:
        """If commands see the home at another path, the links lead there."""
        for name in self._toolchain.downloads:
            source = Path(os.path.realpath(self._home / name))
            if not self._hidden.isdisjoint(map(str, source.parents)):
                continue
            if os.path.isdir(source) or os.path.isdir(self._cache / self._toolchain.folder / name):  # noqa: PTH112
                with contextlib.suppress(OSError), self._opened(Path(name)) as folder:
                    self._fill(
                        str(source), str(home_seen_at / name if home_seen_at else source), folder, built_here=False
                    )

    @contextlib.contextmanager
    def _opened(self, subfolder: Path) -> Iterator[int]:
        with contextlib.ExitStack() as stack:
            folder = os.open(self._cache, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, folder)
            for name in (self._toolchain.folder / subfolder).parts:
                folder = stack.enter_context(_subfolder(name, folder))
            yield folder

    def _fill(self, source: str, seen_at: str, folder: int, *, built_here: bool) -> None:
        theirs = {} if source in self._hidden else _entries(source)
        ours = _entries(folder)
        built_here = built_here or self._toolchain.built_here in theirs
        for name in theirs.keys() | ours.keys():
            path, their, our = f"{source}/{name}", theirs.get(name), ours.get(name)
            target = f"{seen_at}/{name}"
            try:
                if (their or ours[name]).is_dir(follow_symlinks=False):
                    with _subfolder(name, folder) as subfolder:
                        self._fill(path, target, subfolder, built_here=built_here)
                elif not their:
                    if our and our.is_symlink() and os.readlink(name, dir_fd=folder) == target:
                        os.unlink(name, dir_fd=folder)
                elif not their.is_file(follow_symlinks=False) or path in self._hidden:
                    continue
                elif not built_here and self._never_rewritten.search(path):
                    if not our:
                        os.symlink(target, name, dir_fd=folder)
                    elif our.is_symlink() and os.readlink(name, dir_fd=folder) != target:
                        _link(target, name, folder)
                elif not our or our.is_symlink() or our.stat().st_mtime_ns < their.stat().st_mtime_ns:
                    _copy(path, name, folder)
            except OSError:
                continue


def _entries(folder: str | int) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return {entry.name: entry for entry in listing}
    except OSError:
        return {}


@contextlib.contextmanager
def _subfolder(name: str, parent: int) -> Iterator[int]:
    with contextlib.suppress(FileExistsError):
        os.mkdir(name, dir_fd=parent)
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield folder
    finally:
        os.close(folder)


@contextlib.contextmanager
def _replacing(name: str, folder: int) -> Iterator[str]:
    """Yield a free name. The file that is made under it then replaces `name` in one step."""
    temporary = f".gca-{os.urandom(6).hex()}.tmp"
    try:
        yield temporary
        os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        os.unlink(temporary, dir_fd=folder)
        raise


def _link(source: str, name: str, folder: int) -> None:
    with _replacing(name, folder) as temporary:
        os.symlink(source, temporary, dir_fd=folder)


def _copy(source: str, name: str, folder: int) -> None:
    with (
        _replacing(name, folder) as temporary,
        os.fdopen(os.open(source, os.O_RDONLY | os.O_NOFOLLOW), "rb") as original,
    ):
        info = os.fstat(original.fileno())
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(temporary, flags, info.st_mode & 0o777 | 0o200, dir_fd=folder), "wb") as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.utime(copy.fileno(), ns=(info.st_atime_ns, info.st_mtime_ns))
