"""A folder of notes that people may edit at any time."""

from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from gca.errors import BadInput
from gca.vault.notes import Note, is_note, read_note

T = TypeVar("T")


class NoteFolder(Generic[T]):
    """Each note is read as it stands, and parsed again only when it has changed. A bad one is skipped, with a word."""

    def __init__(self, folder: Path, glob: str, parse: Callable[[Path, Note], T], warn: Callable[[str], None]) -> None:
        self.folder, self.glob, self.parse, self.warn = folder, glob, parse, warn
        self._cache: dict[Path, tuple[tuple[int, ...], T | None]] = {}

    def read(self) -> dict[Path, T]:
        """Shorter names first, so that an original comes before its copies."""
        paths = sorted(self.folder.glob(self.glob), key=lambda path: (len(path.name), str(path)))
        return {path: value for path in paths if is_note(path.name) and (value := self._read(path))}

    def _read(self, path: Path) -> T | None:
        try:
            info = path.stat()
        except OSError:
            return None
        signature = (info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
        if path not in self._cache or self._cache[path][0] != signature:
            try:
                self._cache[path] = (signature, self.parse(path, read_note(path)))
            except BadInput as error:
                self._cache[path] = (signature, None)
                self.warn(f"{error} Until then it is left out.")
        return self._cache[path][1]
