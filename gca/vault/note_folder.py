"""Reads a folder of notes that people may edit at any time."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

from gca.errors import BadInput
from gca.vault.notes import Note, is_note, read_note

T = TypeVar("T")


class NoteFolder(Generic[T]):
    """The notes that `find` lists, each turned into a value by `parse`.

    A note is parsed again only when its file has changed. One that cannot be read is left out, with one warning.
    """

    def __init__(
        self, find: Callable[[], Iterable[Path]], parse: Callable[[Path, Note], T], warn: Callable[[str], None]
    ) -> None:
        self.find, self.parse, self.warn = find, parse, warn
        self._cache: dict[Path, tuple[tuple[int, ...], T | None]] = {}

    def read(self) -> dict[Path, T]:
        """Return each note's value. Shorter names come first, so that `a.md` comes before its copy `a 1.md`."""
        paths = sorted(self.find(), key=lambda path: (len(path.name), str(path)))
        return {path: value for path in paths if is_note(path.name) and (value := self._read_one(path))}

    def _read_one(self, path: Path) -> T | None:
        try:
            info = path.stat()
        except OSError:
            return None
        version = (info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
        cached_version, value = self._cache.get(path, (None, None))
        if cached_version != version:
            try:
                value = self.parse(path, read_note(path))
            except BadInput as error:
                value = None
                self.warn(f"{error} Until then it is left out.")
            self._cache[path] = (version, value)
        return value
