"""The journal: one append-only JSONL file for each generation. docs/architecture.md has the format."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from gca.core.replay import apply_if_it_follows
from gca.core.schema import records as r
from gca.core.schema.fingerprints import checksum
from gca.core.state.generation import State
from gca.errors import BadInput, DamagedStore
from gca.store.blobs import Blobs
from gca.store.layout import Store
from gca.util.encoding import decode
from gca.util.files import write_atomically

FORMAT = 1
RESERVE = 512 * 1024
# What must be on disk before anything is done about it.
_DURABLE = (r.RunTool, r.SaveHandoff, r.CloseOrder, r.EndRun, r.NoteReceived, r.ObjectiveAmended, r.WorkspaceRestored)
_REPAIR = "Restore the file from a backup, or delete that line and all after it to resume from there."


class Journal:
    def __init__(self, store: Store, mission: int | None = None) -> None:
        """`mission` is the number of an archived one."""
        self.folder, self.blobs = (store.archive(mission) if mission else store).journal, Blobs(store)
        if mission and not self.folder.is_dir():
            known = ", ".join(path.name.lstrip("0") for path in store.archives())
            raise BadInput(
                f"There is no archived mission {mission}. Leave out --mission, or choose from: {known or 'none'}."
            )
        self._file: int | None = None
        self._reserve = store.reserved_space

    def path(self, generation: int) -> Path:
        return self.folder / f"{generation:04d}.jsonl"

    def generations(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("*.jsonl") if path.stem.isdecimal())

    def read(self, generation: int) -> list[r.Entry]:
        if not (path := self.path(generation)).is_file():
            raise DamagedStore(f"{path} is missing. Restore it from a backup.")
        return read_entries(path, self.blobs)

    def follow(self, generation: int) -> Iterator[tuple[State, r.Entry]]:
        """Each entry, with the state just after it."""
        state = None
        for number, entry in enumerate(self.read(generation), 1):
            state = apply_if_it_follows(state, entry)
            if entry.checksum != checksum(entry.record):
                raise DamagedStore(
                    f"{self.path(generation)}, line {number}, was changed after it was written. {_REPAIR}"
                )
            if not state:
                raise DamagedStore(
                    f"{self.path(generation)}, line {number}, does not follow from the lines before it: "
                    "one of them was changed or lost. Restore the file from a backup."
                )
            yield state, entry

    def load(self, generation: int | None = None) -> State | None:
        """The state at the end of a generation's file, by default the latest."""
        generations = [generation] if generation else self.generations()
        return [state for state, _ in self.follow(generations[-1])][-1] if generations else None

    def reopen(self, generation: int) -> int:
        """Make ready to append, and return how many bytes of a torn last line were dropped."""
        self.close()
        data = self.path(generation).read_bytes()
        self._file = os.open(self.path(generation), os.O_WRONLY | os.O_APPEND)
        whole = data.rfind(b"\n") + 1
        os.ftruncate(self._file, whole)
        return len(data) - whole

    def append(self, entry: r.Entry) -> None:
        line = encode_entry(entry, self.blobs)
        if isinstance(entry.record, r.OpenGeneration):
            generation = entry.record.mission.generation
            write_atomically(self.path(generation), line)
            self.reopen(generation)
            return
        assert self._file is not None
        size = os.fstat(self._file).st_size
        try:
            while line:
                line = line[os.write(self._file, line) :]
            if isinstance(getattr(entry.record, "decision", entry.record), _DURABLE):
                os.fsync(self._file)
        except OSError:
            os.ftruncate(self._file, size)
            raise

    @contextmanager
    def reserving_space(self) -> Iterator[None]:
        """Hold some disk space, so that on a full disk there is room to record the last result and the pause."""
        try:
            self._reserve.write_bytes(os.urandom(RESERVE))
            yield
        finally:
            self.release_reserved_space()

    def release_reserved_space(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None


def read_entries(path: Path, blobs: Blobs | None = None) -> list[r.Entry]:
    """With `blobs` it is a live journal, whose last line may be torn or half-written. Without, it is a fixture."""
    data = path.read_bytes()
    if not blobs:  # a shell's redirection, or git, may have changed the encoding or the line ends
        decoded = decode(data)
        data = (decoded.text.encode() if decoded else data).strip() + b"\n"
    lines = data.split(b"\n")[:-1]
    entries = [_decode(line, f"{path}, line {number}", blobs) for number, line in enumerate(lines, 1)]
    if not entries or not isinstance(entries[0].record, r.OpenGeneration):
        raise DamagedStore(f"{path}, line 1, does not open a generation. Restore the file from a backup.")
    if not blobs and json.loads(lines[0]).get("lines", len(lines)) != len(lines):
        raise DamagedStore(f"{path} has lost or gained lines. Export it again.")
    return entries


def encode_entry(entry: r.Entry, blobs: Blobs | None = None) -> bytes:
    if not hasattr(entry.record, "setup"):
        return msgspec.json.encode(entry) + b"\n"
    data = msgspec.to_builtins(entry)
    for parent, key in _large_parts(data["record"]):
        parent[key] = {"blob": blobs.put(msgspec.json.encode(parent[key]))} if blobs else parent[key]
    return msgspec.json.encode({"format": FORMAT, **data}) + b"\n"


def _decode(line: bytes, place: str, blobs: Blobs | None) -> r.Entry:
    try:
        data = msgspec.json.decode(line)
        if data.get("format", FORMAT) != FORMAT:
            raise DamagedStore(f"{place}, is in format {data['format']}, from a newer gca. Upgrade gca to open it.")
        for parent, key in _large_parts(data["record"]):
            if "blob" in parent[key] and blobs:
                parent[key] = msgspec.json.decode(blobs.get(parent[key]["blob"]))
        return msgspec.convert(data, r.Entry)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        if not blobs:
            raise BadInput(
                f"{place}, is not part of a fixture ({error}). Make one with `gca export --generation N`."
            ) from error
        raise DamagedStore(f"{place}, is damaged ({error}). {_REPAIR}") from error


def _large_parts(record: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
    """What every generation repeats."""
    parts = [(record, "setup")] if "setup" in record else []
    return parts + ([(record["mission"], "objective")] if "mission" in record else [])
