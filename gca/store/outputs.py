"""Stores the full text of each output that was clipped, within a quota."""

import contextlib
from pathlib import Path

from gca.store.layout import Store


class Outputs:
    def __init__(self, store: Store, quota: int) -> None:
        self.folder, self.quota = store.outputs, quota
        self.folder.mkdir(parents=True, exist_ok=True)
        self.sizes: dict[Path, int] = {}
        """The size of each stored output, oldest first."""
        self._measure()
        self.last_number = max(map(_output_number, self.sizes), default=0)

    def put(self, generation: int, data: bytes) -> str:
        """Store an output and return its path, or "" if that fails. The oldest outputs are deleted to make room."""
        if len(data) > self.quota:
            return ""
        if self.total_bytes + len(data) > self.quota:
            self._measure()  # A person may have deleted outputs, which makes room.
        while self.total_bytes + len(data) > self.quota:
            oldest = next(iter(self.sizes))
            self.total_bytes -= self.sizes.pop(oldest)
            oldest.unlink(missing_ok=True)
        self.last_number += 1
        path = self.folder / f"{generation:04d}-{self.last_number}.txt"
        try:
            self.folder.mkdir(exist_ok=True)
            path.write_bytes(data)
        except OSError:  # The error is not raised, so that the clipped result is still recorded.
            path.unlink(missing_ok=True)
            return ""
        self.sizes[path] = len(data)
        self.total_bytes += len(data)
        return str(path)

    def _measure(self) -> None:
        self.sizes = {}
        for path in sorted(self.folder.glob("*-*.txt"), key=_output_number):
            with contextlib.suppress(FileNotFoundError):
                self.sizes[path] = path.stat().st_size
        self.total_bytes = sum(self.sizes.values())


def _output_number(path: Path) -> int:
    number = path.stem.partition("-")[2]
    return int(number) if number.isdecimal() else 0
