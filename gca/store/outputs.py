"""Stores the full text of each output that was clipped, within a quota."""

from collections import deque
from pathlib import Path

from gca.store.layout import Store


class Outputs:
    def __init__(self, store: Store, quota: int) -> None:
        self.folder, self.quota = store.outputs, quota
        self.folder.mkdir(parents=True, exist_ok=True)
        self.files = deque(sorted(self.folder.glob("*-*.txt"), key=_output_number))
        self.total_bytes = sum(path.stat().st_size for path in self.files)
        self.last_number = _output_number(self.files[-1]) if self.files else 0

    def put(self, generation: int, data: bytes) -> str:
        """Store an output and return its path, or "" if that fails. The oldest outputs are deleted to make room."""
        if len(data) > self.quota:
            return ""
        while self.files and self.total_bytes + len(data) > self.quota:
            oldest = self.files.popleft()
            if oldest.exists():
                self.total_bytes -= oldest.stat().st_size
            oldest.unlink(missing_ok=True)
        self.last_number += 1
        path = self.folder / f"{generation:04d}-{self.last_number}.txt"
        try:
            path.write_bytes(data)
        except OSError:  # The error is not raised, so that the clipped result is still recorded.
            path.unlink(missing_ok=True)
            return ""
        self.files.append(path)
        self.total_bytes += len(data)
        return str(path)


def _output_number(path: Path) -> int:
    number = path.stem.partition("-")[2]
    return int(number) if number.isdecimal() else 0
