"""Chooses which of the scanned files a checkpoint holds. It names the rest, which are called unsaved."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain

from gca.store.snapshots import Snapshots, is_storable, join_names, split_names
from gca.store.stat_cache import Files
from gca.util.git import GitFailed
from gca.workspace.ignore_rules import exclude_file, folders_above

MAX_FILES = 100_000
MAX_BYTES = 1_000_000_000
MAX_FILE_BYTES = 50_000_000
MAX_NAMED_FILES = 1_000
MAX_FOLLOWED_FILES = 1_000  # This many ignored files are recognised after a move.
# A checkpoint holds this much of what is new, and is ignored only by rules that were added during the mission.
MAX_NEWLY_IGNORED_FILES = 200
MAX_NEWLY_IGNORED_BYTES = 5_000_000


@dataclass
class Selection:
    saved: Files
    unstorable: Files
    """The files that are over a limit, that cannot be read, or that git cannot hold."""
    newly_ignored: Files
    """The large output that only rules from during the mission ignore."""
    moved: Files
    """The files that were ignored at the start, under another path."""

    def name_unsaved(self) -> tuple[dict[str, str], ...]:
        """Return a fingerprint by path for what is unstorable, for what is newly ignored, and for what was moved.

        A folder stands for its files only where they are many or are output, because a diff cannot look into it.
        """
        unstorable, output, moved = self.unstorable, self.newly_ignored, self.moved
        are_many = len(unstorable) > MAX_NAMED_FILES
        groups = (
            grouped(unstorable, chain(self.saved, output, moved)) if are_many else _singly(unstorable),
            grouped(output, chain(self.saved, unstorable, moved)) if output else {},
            _singly(moved),
        )
        files = unstorable | output | moved
        return tuple(
            {path: fingerprint({name: files[name] for name in names}) for path, names in group.items()}
            for group in groups
        )


def _singly(names: Iterable[str]) -> dict[str, list[str]]:
    return {name: [name] for name in names}


def select(
    files: Files, snapshots: Snapshots, original: Collection[str], ignored_at_start: Collection[int]
) -> Selection:
    """`original` names the files of the mission's first checkpoint, or all the files if this is that checkpoint."""
    saved = dict(files)

    def take_out(names: Iterable[str]) -> Files:
        return {name: saved.pop(name) for name in list(names)}

    new = {name: info for name, info in files.items() if name not in original}
    moved = take_out(name for name, info in new.items() if identity(info) in ignored_at_start)
    newly_ignored = take_out(name for name in _excess_output(new, files, snapshots) if name in saved)
    unstorable = take_out(
        name
        for name, info in saved.items()
        if info.st_size > MAX_FILE_BYTES or (".git" in name.lower() and not is_storable(name, info))
    )
    unstorable |= take_out(over_limits(saved, original))
    return Selection(saved, unstorable, newly_ignored, moved)


def over_limits(files: Files, original: Collection[str]) -> list[str]:
    """List the files that do not fit. The `original` files get room first, and then the smallest folders and files."""
    if _share(files.values(), MAX_FILES, MAX_BYTES) <= 1:
        return []
    old = [name for name in files if name in original]
    order = []
    for groups in (grouped(old, ()), grouped(files.keys() - old, old)):
        shares = {path: _share([files[n] for n in names], MAX_FILES, MAX_BYTES) for path, names in groups.items()}
        for path in sorted(groups, key=lambda path: (shares[path], path)):
            order += sorted(groups[path], key=lambda name: (files[name].st_size, name))
    room_files, room_bytes, excess = MAX_FILES, MAX_BYTES, []
    for name in order:
        if room_files and files[name].st_size <= room_bytes:
            room_files, room_bytes = room_files - 1, room_bytes - files[name].st_size
        else:
            excess.append(name)
    return excess


def _excess_output(new: Files, files: Files, snapshots: Snapshots) -> list[str]:
    """List the new files that the present rules ignore, beyond the small ones that fit. A folder fits whole or not."""
    limits = (MAX_NEWLY_IGNORED_FILES, MAX_NEWLY_IGNORED_BYTES)
    if _share(new.values(), *limits) <= 1 or not (ignored := _ignored_now(new, snapshots)):
        return []
    groups = grouped(ignored, files.keys() - ignored)
    shares = {path: _share([files[name] for name in names], *limits) for path, names in groups.items()}
    used, excess = 0.0, []
    for path in sorted(groups, key=lambda path: (shares[path], path)):
        used += shares[path]
        if used > 1:
            excess += groups[path]
    return excess


def _ignored_now(names: Collection[str], snapshots: Snapshots) -> set[str]:
    """Find the files that the workspace's present rules ignore. If git cannot tell, there are none."""
    exclude = f"core.excludesFile={exclude_file(snapshots.root)}"

    def ask(paths: Iterable[str]) -> set[str]:
        query = join_names(f"./{path}" for path in paths)
        try:
            answer = snapshots.git(
                "-c", exclude, "check-ignore", "--no-index", "-z", "--stdin", stdin=query, timeout=20
            )
        except GitFailed:  # The command also fails if nothing is ignored.
            return set()
        return {path.removeprefix("./") for path in split_names(answer)}

    # Folders are asked about first, because one answer then covers all their files.
    folders = ask(sorted({name.rpartition("/")[0] for name in names} - {""}))
    inside = {name for name in names if name.rpartition("/")[0] in folders}
    return inside | ask(name for name in names if name not in inside)


def _share(infos: Collection[os.stat_result], max_files: int, max_bytes: int) -> float:
    """Return the share of the limits that these files use."""
    return max(len(infos) / max_files, sum(info.st_size for info in infos) / max_bytes)


def grouped(names: Iterable[str], others: Iterable[str]) -> dict[str, list[str]]:
    """Group files by their outermost folder that holds none of `others`. A file with no such folder stands alone."""
    shared = folders_of(others)
    groups = defaultdict(list)
    for name in names:
        groups[next((folder for folder in folders_above(name) if folder not in shared), name)].append(name)
    return groups


def folders_of(names: Iterable[str]) -> set[str]:
    """Return every folder that holds one of these files, at any depth."""
    parents = {name[: name.rfind("/") + 1] for name in names}
    return parents.union(*map(folders_above, parents))


def fingerprint(files: Files) -> str:
    lines = sorted(f"{name} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}" for name, info in files.items())
    return hashlib.sha256(join_names(lines)).hexdigest()[:16]


def identity(info: os.stat_result) -> int:
    """Return a number that a file keeps when it is moved, and loses when it is written."""
    return hash((info.st_ino, info.st_size, info.st_mtime_ns))
