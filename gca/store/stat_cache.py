"""Remembers what the latest snapshot holds, so that the next one reads only the files that have changed."""

import os
import time
import zlib
from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from gca.util.files import CLOCK_TICK_NS, write_atomically

Files = dict[str, os.stat_result]
SUFFIX = ".cache"
_SECOND_NS = 10**9
_COARSE_TICK_NS = 2 * _SECOND_NS  # Some file systems keep times only to this precision.


class StatCache(NamedTuple):
    tree: str
    signatures: dict[str, int]

    @classmethod
    def load(cls, path: Path) -> "StatCache | None":
        """Return None if the file is missing or damaged."""
        try:
            data = path.read_bytes()
            tree, names, numbers = msgspec.msgpack.decode(data[4:], type=tuple[str, bytes, bytes])
        except (OSError, ValueError, msgspec.DecodeError):
            return None
        if data[:4] != zlib.crc32(data[4:]).to_bytes(4):
            return None
        return cls(tree, dict(zip(os.fsdecode(names).split("\0"), array("q", numbers), strict=False)))

    def save(self, path: Path) -> None:
        names, numbers = os.fsencode("\0".join(self.signatures)), array("q", self.signatures.values()).tobytes()
        data = msgspec.msgpack.encode((self.tree, names, numbers))
        write_atomically(path, zlib.crc32(data).to_bytes(4) + data, sync=False)


def signatures_of(files: Files) -> dict[str, int]:
    """Give each file a number that changes whenever the file does."""
    now = time.time_ns()
    return {
        # A file that has only just changed could change again and keep its times, so its number never matches.
        name: hash((info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns))
        if now - info.st_ctime_ns > (CLOCK_TICK_NS if info.st_ctime_ns % _SECOND_NS else _COARSE_TICK_NS)
        else now
        for name, info in files.items()
    }


def without(signatures: dict[str, int], names: Iterable[str]) -> dict[str, int]:
    remaining = dict(signatures)
    for name in names:
        del remaining[name]
    return remaining
