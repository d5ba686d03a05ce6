"""Asks Linux which entries of some folders have changed.

This reads inotify directly, because the kernel has queued every event by the time that a command ends. watchdog passes
events on later, from another thread, and has no way to ask whether all have arrived.
"""

import ctypes
import errno
import io
import os
import struct
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

# These values are from inotify(7).
_MODIFY, _ATTRIB, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x4, 0x40, 0x80, 0x100, 0x200
_OVERFLOW, _IGNORED, _ONLY_FOLDER, _DO_NOT_FOLLOW, _IS_FOLDER = 0x4000, 0x8000, 0x1000000, 0x2000000, 0x40000000
_WANTED = _MODIFY | _ATTRIB | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _ONLY_FOLDER | _DO_NOT_FOLLOW
_HEADER = struct.Struct("iIII")
WATCH_LIMIT_FILE = Path("/proc/sys/fs/inotify/max_user_watches")


class Entry(NamedTuple):
    name: str
    is_folder: bool


class FolderEvents(Generic[T]):
    """Watches folders, each under a key. If the system cannot watch them all, it watches none."""

    def __init__(self) -> None:
        self._keys: dict[int, T] = {}
        self._queue: io.FileIO | None = None
        try:
            self._max_watches = int(WATCH_LIMIT_FILE.read_text()) // 2  # The user's other programs need some too.
            self._libc = ctypes.CDLL(None, use_errno=True)
            descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        except (OSError, AttributeError):
            return
        if descriptor >= 0:
            self._queue = io.FileIO(descriptor)

    @property
    def is_working(self) -> bool:
        return self._queue is not None

    def watch(self, folder: str, key: T) -> None:
        if not self._queue:
            return
        watch = self._libc.inotify_add_watch(self._queue.fileno(), os.fsencode(folder), _WANTED)
        if watch >= 0:
            self._keys[watch] = key
        if len(self._keys) > self._max_watches or (watch < 0 and ctypes.get_errno() in (errno.ENOSPC, errno.ENOMEM)):
            self.close()

    def take(self) -> set[tuple[T, Entry]] | None:
        """Return the entries that have changed since the last call, or None if some may be missing."""
        if not self._queue:
            return None
        changed, overflowed = set(), False
        while data := self._queue.read(1 << 16):
            offset = 0
            while offset < len(data):
                watch, mask, _, length = _HEADER.unpack_from(data, offset)
                offset += _HEADER.size + length
                name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                overflowed |= bool(mask & _OVERFLOW)
                if mask & _IGNORED:
                    self._keys.pop(watch, None)
                elif name and watch in self._keys and mask != _IS_FOLDER | _ATTRIB:
                    changed.add((self._keys[watch], Entry(name, bool(mask & _IS_FOLDER))))
        return None if overflowed else changed

    def close(self) -> None:
        if self._queue:
            self._queue.close()
        self._queue, self._keys = None, {}
