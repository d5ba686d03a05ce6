"""Stores content under its hash, so that equal content is stored only once."""

import hashlib

from gca.errors import DamagedStore
from gca.store.layout import Store
from gca.util.files import write_atomically


class Blobs:
    def __init__(self, store: Store) -> None:
        self.folder = store.blobs

    def put(self, data: bytes) -> str:
        name = hashlib.sha256(data).hexdigest()
        if not (self.folder / name).exists():
            write_atomically(self.folder / name, data)
        return name

    def get(self, name: str) -> bytes:
        path = self.folder / name
        if path.is_file():
            data = path.read_bytes()
            if hashlib.sha256(data).hexdigest() == name:
                return data
        raise DamagedStore(f"{path} is missing or has been changed. Restore it from a backup.")
