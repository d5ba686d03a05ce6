"""Pins files, and puts them back.

To pin a file is to record its present state, with a copy of its content, as the state that it must keep.
"""

import hashlib
import json
import os
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from gca.errors import DamagedStore
from gca.sandbox.protected import first_link
from gca.store.blobs import Blobs
from gca.util.files import CLOCK_TICK_NS, write_atomically

MAX_COPY_BYTES = 50_000_000

Signature = tuple[int, ...]


class NoCopy(Exception):
    """A file cannot be put back, because the store has no copy of it."""


class Pin(msgspec.Struct, frozen=True):
    content: str
    """This is the hash of a file, or the target of a link."""
    kind: int
    """This is the type of the file, such as `stat.S_IFREG`."""
    mode: int = 0


def signature(info: os.stat_result) -> Signature:
    """Return what changes whenever a file is written or replaced. No program can set a file's ctime."""
    return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


class Pins:
    """Holds the pinned state of some files under `top`. It is saved in `manifest`, for the next run."""

    def __init__(self, top: Path, names: Callable[[], Iterable[str]], blobs: Blobs, manifest: Path) -> None:
        self.top, self.names, self.blobs, self.manifest = top, names, blobs, manifest
        self.pins: dict[str, Pin] = {}
        self._expected = manifest.with_suffix(".next")
        self._cache: dict[str, tuple[Signature, Pin]] = {}

    def pin(self, keep: Iterable[str] = ()) -> None:
        """Pin the files as they are now. Those named in `keep` keep their earlier pins."""
        if not self.pins:
            self.load()
        kept = {name: self.pins[name] for name in keep if name in self.pins}
        now = self._current_pins() | kept
        files = {name: pin for name, pin in now.items() if pin.kind == stat.S_IFREG and name not in kept}
        new = [self.top / name for name, pin in files.items() if not self.blobs.has(pin.content)]
        self.blobs.put_files([path for path in new if path.stat().st_size <= MAX_COPY_BYTES])
        if now != self.pins or self._expected.exists() or not self.manifest.exists():
            write_atomically(self.manifest, json.dumps(msgspec.to_builtins(now)))
        self.pins = now
        self._expected.unlink(missing_ok=True)

    def expect(self, name: str, data: bytes) -> None:
        """Record that gca is about to write `data` to a file. If it dies before the next `pin`, `load` accepts that."""
        write_atomically(self._expected, json.dumps({name: self.blobs.put(data)}), sync=False)

    def load(self) -> bool:
        """Load the pins of the last run, and tell whether there were any saved."""
        try:
            self.pins = msgspec.convert(json.loads(self.manifest.read_text()), dict[str, Pin])
        except FileNotFoundError:
            return False
        except ValueError as error:
            raise DamagedStore(f"{self.manifest} is damaged. Delete it to accept the files as they stand.") from error
        with suppress(FileNotFoundError, ValueError):
            for name, content in json.loads(self._expected.read_text()).items():
                if (pin := self._current_pin(name)) and pin.content == content:
                    self.pins[name] = pin
        return True

    def changed(self) -> list[str]:
        now = self._current_pins()
        return sorted(name for name in now.keys() | self.pins.keys() if now.get(name) != self.pins.get(name))

    def signatures(self) -> dict[str, Signature | None]:
        """Return the signature of each pinned file, or None for one that is missing."""
        return {name: signature(info) if (info := self._stat(name)) else None for name in self.pins}

    def restore(self, name: str, set_aside: Callable[[Path], Path]) -> Path | None:
        """Put one file back as it was pinned. If something was set aside to make room, return its new path."""
        path, pin = self.top / name, self.pins.get(name)
        if pin and pin.kind != stat.S_IFLNK and not self.blobs.has(pin.content):
            raise NoCopy(f"gca keeps no copy of a special file, or of one over {MAX_COPY_BYTES // 10**6} MB")
        # If a link or a file has replaced a parent folder, that is set aside, so that nothing is written through it.
        blocker = first_link(path.parent, self.top) or next((p for p in path.parents if p.is_file()), path)
        copy = set_aside(blocker) if os.path.lexists(blocker) else None
        if pin and pin.kind == stat.S_IFLNK:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(pin.content)
        elif pin:
            write_atomically(path, self.blobs.get(pin.content), pin.mode)
        return copy

    def _current_pins(self) -> dict[str, Pin]:
        return {name: pin for name in self.names() if (pin := self._current_pin(name))}

    def _stat(self, name: str) -> os.stat_result | None:
        try:
            return os.lstat(f"{self.top}/{name}")
        except OSError:
            return None

    def _current_pin(self, name: str) -> Pin | None:
        """Return a file's present state, or None if it cannot be read. An unchanged file is not hashed again."""
        if not (info := self._stat(name)):
            return None
        if (cached := self._cache.get(name)) and cached[0] == signature(info):
            return cached[1]
        is_settled = time.time_ns() - info.st_ctime_ns > CLOCK_TICK_NS
        path = self.top / name
        try:
            if not stat.S_ISREG(info.st_mode):
                return Pin(str(path.readlink()) if path.is_symlink() else "", stat.S_IFMT(info.st_mode))
            with path.open("rb") as file:
                pin = Pin(hashlib.file_digest(file, "sha256").hexdigest(), stat.S_IFREG, stat.S_IMODE(info.st_mode))
        except OSError:
            return None
        if is_settled:
            self._cache[name] = (signature(info), pin)
        return pin
