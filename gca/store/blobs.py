"""Stores content under its hash, so that equal content is stored only once."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gca.errors import DamagedStore
from gca.store.layout import Store
from gca.util.files import write_atomically

WRITERS = 8


class Blobs:
    def __init__(self, store: Store) -> None:
        self.folder = store.blobs

    def put(self, data: bytes) -> str:
        name = hashlib.sha256(data).hexdigest()
        if not self.has(name):
            self._write(name, data)
        return name

    def put_files(self, paths: Sequence[Path]) -> None:
        """Store the content of each file. Several are written at once, because each write waits for the disk."""
        if paths:
            with ThreadPoolExecutor(WRITERS) as pool:
                list(pool.map(lambda path: self.put(path.read_bytes()), paths))

    def has(self, name: str) -> bool:
        return self._path(name).is_file()

    def get(self, name: str) -> bytes:
        if (data := self.find(name)) is None:
            raise DamagedStore(f"{self._path(name)} is missing or has been changed. Restore it from a backup.")
        return data

    def find(self, name: str) -> bytes | None:
        """Return the content, or None if it is missing or has been changed."""
        data = self._path(name).read_bytes() if self.has(name) else None
        return data if data is not None and hashlib.sha256(data).hexdigest() == name else None

    def _path(self, name: str) -> Path:
        return self.folder / name

    def _write(self, name: str, data: bytes) -> None:
        write_atomically(self.folder / name, data)


class ProtectedCopies(Blobs):
    """Keeps the content of protected files where only the user can read it. Older stores have it among the blobs."""

    def __init__(self, store: Store) -> None:
        self.folder, self._older_folder = store.protected_copies, store.blobs

    def _path(self, name: str) -> Path:
        older = self._older_folder / name
        return older if older.is_file() else self.folder / name

    def _write(self, name: str, data: bytes) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(self.folder / name, data, 0o600)
