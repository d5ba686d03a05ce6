"""Finds some of a workspace's files again and again, and lists a folder anew only when the folder has changed."""

import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from gca.sandbox.folder_events import Entry, FolderEvents

# A folder's times are trusted only once they are this old, because some file systems count time in steps of 2 seconds.
SETTLED_NS = 2_000_000_000


class Selection(Protocol):
    """Says what to search for. Names are relative to the workspace, and an answer depends on the arguments alone."""

    def wants_folder(self, name: str, in_virtual_environment: bool) -> bool: ...

    def wants_file(self, name: str, in_virtual_environment: bool, is_link: bool) -> bool: ...


@dataclass(eq=False)
class Listing:
    """What was wanted in one folder when it was last listed."""

    prefix: str
    """This is the folder's name with a slash at its end. It is empty for the workspace."""
    in_virtual_environment: bool = False
    signature: tuple[int, ...] | None = None
    files: dict[str, bool] = field(default_factory=dict)
    """This maps the name of each file to whether it is a link."""
    folders: dict[str, "Listing"] = field(default_factory=dict)

    def tree(self) -> Iterator["Listing"]:
        """Yield this listing and those under it. The caller may update each before its folders are visited."""
        waiting = [self]
        while waiting:
            yield (listing := waiting.pop())
            waiting += listing.folders.values()


class FileSearch:
    def __init__(self, workspace: Path, selection: Selection) -> None:
        self._top, self._selection = f"{workspace}/", selection
        self._root = Listing("")
        self._events: FolderEvents[Listing] | None = None

    @property
    def is_watching(self) -> bool:
        return bool(self._events and self._events.is_working)

    def find(self) -> dict[str, bool]:
        """Look at every wanted folder. The result maps the name of each wanted file to whether it is a link."""
        # The events are used up first, because a folder that was moved has to be watched under its new name.
        if self._events and self._events.is_working and self.changed_names() is None:
            self.forget()
        return self._find_under(self._root)

    def forget(self) -> None:
        """Drop the listings. The caller does this when the selection has changed."""
        self._root = Listing("")

    def start_watching(self) -> None:
        if not self._events:
            self._events = FolderEvents()
            for listing in self._root.tree():
                self._events.watch(self._top + listing.prefix, listing)

    def changed_names(self) -> set[str] | None:
        """Return the wanted files that were touched since the last call or `find`, or None if that is not known.

        The time that this takes depends on how much has changed, and not on the size of the workspace.
        """
        if not self._events or (changed := self._events.take()) is None:
            return None
        names = {name for listing, entry in changed for name in self._wanted_at(listing, entry)}
        return names if self.is_watching else None

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _wanted_at(self, listing: Listing, entry: Entry) -> Iterator[str]:
        """Yield the wanted files that are or were at a changed entry, or under it."""
        name, in_environment = listing.prefix + entry.name, listing.in_virtual_environment
        if not entry.is_folder:
            is_link = os.path.islink(self._top + name)  # noqa: PTH114  (unlike `Path.is_symlink`, it never raises)
            if name in listing.files or self._selection.wants_file(name, in_environment, is_link):
                yield name
        elif self._selection.wants_folder(name, in_environment):
            if old := listing.folders.get(name):
                yield from (file for below in old.tree() for file in below.files)
            listing.folders[name] = Listing(f"{name}/", in_environment)
            yield from self._find_under(listing.folders[name])

    def _find_under(self, top: Listing) -> dict[str, bool]:
        found: dict[str, bool] = {}
        for listing in top.tree():
            try:
                self._update(listing)
            except OSError:
                listing.signature, listing.files, listing.folders = None, {}, {}
            found |= listing.files
        return found

    def _update(self, listing: Listing) -> None:
        path = self._top + listing.prefix
        info = os.lstat(path.removesuffix("/") if listing.prefix else path)
        if not stat.S_ISDIR(info.st_mode):
            raise NotADirectoryError(path)
        signature = (info.st_dev, info.st_ino, info.st_mtime_ns, info.st_ctime_ns)
        if signature == listing.signature:
            return
        is_settled = time.time_ns() - info.st_ctime_ns > SETTLED_NS
        if self._events:  # The watch comes before the listing, so that no change falls between the two.
            self._events.watch(path, listing)
        with os.scandir(path) as entries:
            self._fill(listing, list(entries))
        listing.signature = signature if is_settled else None

    def _fill(self, listing: Listing, entries: list[os.DirEntry[str]]) -> None:
        if listing.prefix.count("/") == 1:
            listing.in_virtual_environment = any(entry.name == "pyvenv.cfg" for entry in entries)
        in_environment, known = listing.in_virtual_environment, listing.folders
        listing.files, listing.folders = {}, {}
        for entry in entries:
            name = listing.prefix + entry.name
            if not entry.is_dir(follow_symlinks=False):
                if self._selection.wants_file(name, in_environment, entry.is_symlink()):
                    listing.files[name] = entry.is_symlink()
            elif self._selection.wants_folder(name, in_environment):
                old = known.get(name)
                is_reusable = old and (not listing.prefix or old.in_virtual_environment == in_environment)
                listing.folders[name] = old if old and is_reusable else Listing(f"{name}/", in_environment)
