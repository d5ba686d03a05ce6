"""The whole of each output that was clipped, within a quota."""

from collections import deque
from pathlib import Path

from gca.store.layout import Store


class Outputs:
    def __init__(self, store: Store, quota: int) -> None:
        self.folder, self.quota = store.outputs, quota
        self.folder.mkdir(parents=True, exist_ok=True)
        self.files = deque(sorted((path for path in self.folder.glob("*-*.txt")), key=_number))
        self.size = sum(path.stat().st_size for path in self.files)
        self.count = _number(self.files[-1]) if self.files else 0

    def put(self, generation: int, data: bytes) -> str:
        """Where it was stored, or nothing if it could not be. The oldest outputs make room."""
        if len(data) > self.quota:
            return ""
        while self.files and self.size + len(data) > self.quota:
            oldest = self.files.popleft()
            self.size -= oldest.stat().st_size if oldest.exists() else 0
            oldest.unlink(missing_ok=True)
        self.count += 1
        path = self.folder / f"{generation:04d}-{self.count}.txt"
        try:
            path.write_bytes(data)
        except OSError:  # the clipped result is still worth recording
            path.unlink(missing_ok=True)
            return ""
        self.files.append(path)
        self.size += len(data)
        return str(path)


def _number(path: Path) -> int:
    number = path.stem.partition("-")[2]
    return int(number) if number.isdecimal() else 0
