"""Walks a folder and reads its text files. Whatever is passed over is recorded with the reason."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from gca.sandbox.access import SYSTEM_TEMP, Access
from gca.sandbox.ignored import ignored_names
from gca.util.encoding import SAMPLE_BYTES, text_encoding

MAX_BYTES = 100_000_000
# Each name is opened within its open folder, and no link is followed. A job that swaps a file or a folder for a link
# during the walk therefore cannot lead it to a hidden path.
_OPEN_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

Reason = Literal["ignored", "unnamed", "hidden", "binary", "large", "unreadable", "other_encoding"]
"""`unnamed` is for links, `.git` and the vault. Like an ignored path, each is searched only if the agent names it."""


class File(NamedTuple):
    name: str
    """The path as the agent is shown it."""
    folder: int
    """The descriptor of its folder, which is open until the walk moves on."""
    base_name: str


@dataclass
class Walk:
    access: Access
    glob: re.Pattern[str]
    uses_ignore_rules: bool
    skipped: dict[Reason, list[str]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        replaced = [SYSTEM_TEMP] if self.access.has_mounts else []
        self._hidden = set(map(str, (*self.access.hidden, *replaced)))
        self._vault = str(self.access.vault)
        self._ignored: set[str] = set()

    def files(self, target: Path) -> Iterator[File]:
        """Yield `target` if it is a file, and otherwise the files under it that match the glob, in order of name."""
        workspace = self.access.workspace
        in_workspace = target.is_relative_to(workspace) and not target.is_relative_to(self.access.vault)
        is_folder = target.is_dir()
        name = str(target.relative_to(workspace)) if in_workspace else str(target) if is_folder else target.name
        if not is_folder:
            with _opened(str(target.parent)) as folder:
                yield File(name, folder, target.name)
            return
        self._add_ignore_rules(_root_of_ignore_rules(target, workspace if in_workspace else target))
        with _opened(str(target)) as folder:
            prefix = "" if name == "." else f"{name.rstrip('/')}/"
            yield from self._files_in(folder, f"{str(target).rstrip('/')}/", prefix, is_target=True)

    def text(self, file: File) -> str | None:
        """Read a file. The result is None if it is skipped."""
        try:
            descriptor = os.open(file.base_name, _OPEN_FLAGS, dir_fd=file.folder)
            try:
                return self._read(descriptor, file.name)
            finally:
                os.close(descriptor)
        except OSError:
            self.skipped["unreadable"].append(file.name)
            return None

    def _files_in(self, folder: int, path: str, prefix: str, *, is_target: bool = False) -> Iterator[File]:
        entries = {entry.name: entry for entry in os.scandir(folder)}
        if ".git" in entries and not is_target:
            self._add_ignore_rules(Path(path))
        for base_name, entry in sorted(entries.items()):
            is_folder = entry.is_dir(follow_symlinks=False)
            name = prefix + base_name + "/" * is_folder
            if not (is_folder or self.glob.match(name) or (entry.is_symlink() and _leads_to_folder(entry))):
                continue
            if reason := self._reason_to_skip(entry, path + base_name):
                self.skipped[reason].append(name)
            elif not is_folder:
                yield File(name, folder, base_name)
            else:
                try:
                    with _opened(base_name, folder) as inner:
                        yield from self._files_in(inner, f"{path}{base_name}/", name)
                except OSError:
                    self.skipped["unreadable"].append(name)

    def _reason_to_skip(self, entry: os.DirEntry[str], path: str) -> Reason | None:
        if path in self._hidden:
            return "hidden"
        if entry.name == ".git" or path == self._vault or entry.is_symlink():
            return "unnamed"
        if path in self._ignored:
            return "ignored"
        return None if entry.is_file() or entry.is_dir() else "unreadable"

    def _add_ignore_rules(self, root: Path) -> None:
        if self.uses_ignore_rules:
            self._ignored.update(str(root / name) for name in ignored_names(root))

    def _read(self, descriptor: int, name: str) -> str | None:
        size = os.fstat(descriptor).st_size
        data = os.read(descriptor, min(size, SAMPLE_BYTES))
        encoding = text_encoding(data)
        if encoding and len(data) < size <= MAX_BYTES:
            encoding = text_encoding(data := os.pread(descriptor, size, 0))
        if not encoding or size > MAX_BYTES:
            self.skipped["large" if encoding else "binary"].append(name)
            return None
        if encoding.is_guess:
            self.skipped["other_encoding"].append(name)
        return data.removeprefix(encoding.bom).decode(encoding.name, "replace")


@contextmanager
def _opened(folder: str, within: int | None = None) -> Iterator[int]:
    descriptor = os.open(folder, _OPEN_FLAGS | os.O_DIRECTORY, dir_fd=within)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _root_of_ignore_rules(folder: Path, top: Path) -> Path:
    """Return the nearest repository at or above `folder`, but look no higher than `top`."""
    return next(each for each in (folder, *folder.parents) if each == top or os.path.lexists(each / ".git"))


def _leads_to_folder(link: os.DirEntry[str]) -> bool:
    try:
        return link.is_dir()
    except OSError:  # The link is part of a loop.
        return False
