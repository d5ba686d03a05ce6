"""Detects and undoes changes to `System/`, the plan and the protected files. It needs no sandbox.

To pin a file is to record its present state, with a copy of its content, as the state that it must keep.
"""

import hashlib
import json
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from gca.core.schema.mission import Mission
from gca.errors import DamagedStore
from gca.sandbox.protected import Protected, first_link
from gca.store.blobs import Blobs
from gca.util.files import CLOCK_TICK_NS, write_atomically
from gca.vault.layout import Vault
from gca.vault.plan import Plan

MAX_COPY_BYTES = 50_000_000


class Pin(msgspec.Struct, frozen=True):
    content: str
    """This is the hash of a file, or the target of a link."""
    kind: int
    """This is the type of the file, such as `stat.S_IFREG`."""
    mode: int = 0


class Pins:
    """Holds the pinned state of some files under `top`. It is saved in `manifest`, for the next run."""

    def __init__(self, top: Path, files: Callable[[], Iterable[Path]], blobs: Blobs, manifest: Path) -> None:
        self.top, self.files, self.blobs, self.manifest = top, files, blobs, manifest
        self.pins: dict[str, Pin] = {}
        self._cache: dict[Path, tuple[tuple[int, ...], Pin]] = {}

    def pin(self, keep: Iterable[str] = ()) -> None:
        """Pin the files as they are now. Those named in `keep` keep their earlier pins."""
        if not self.pins:
            self.load()
        kept = {name: self.pins[name] for name in keep if name in self.pins}
        now = self._current_pins() | kept
        for name, pin in now.items():
            path = self.top / name
            if pin != self.pins.get(name) and pin.kind == stat.S_IFREG and path.stat().st_size <= MAX_COPY_BYTES:
                self.blobs.put(path.read_bytes())
        if now != self.pins or not self.manifest.exists():
            write_atomically(self.manifest, json.dumps(msgspec.to_builtins(now)))
        self.pins = now

    def load(self) -> bool:
        """Load the pins of the last run, and tell whether there were any saved."""
        try:
            self.pins = msgspec.convert(json.loads(self.manifest.read_text()), dict[str, Pin])
        except FileNotFoundError:
            return False
        except ValueError as error:
            raise DamagedStore(f"{self.manifest} is damaged. Delete it to accept the files as they stand.") from error
        return True

    def changed(self) -> list[str]:
        now = self._current_pins()
        return sorted(name for name in now.keys() | self.pins.keys() if now.get(name) != self.pins.get(name))

    def changes_to_undo(self) -> Iterator[str]:
        """Yield the names of the changed files, links first. The caller undoes each before it asks for the next.

        The other changes are listed again after the links. Once a new link has been removed, its target is no longer
        protected, and must be left alone.
        """
        changed = self.changed()
        links = [name for name in changed if (self.top / name).is_symlink()]
        if links:
            yield from links
            changed = self.changed()
        yield from (name for name in changed if name not in links)

    def restore(self, name: str, set_aside: Callable[[Path], Path]) -> Path | None:
        """Put one file back as it was pinned. If something was set aside to make room, return its new path."""
        path, pin = self.top / name, self.pins.get(name)
        if pin and pin.kind != stat.S_IFLNK and not (self.blobs.folder / pin.content).exists():
            return None  # The file was too large to copy. It stays changed, so every `finish` will fail.
        # If a link or a file has replaced a parent folder, that is set aside, so that nothing is written through it.
        blocker = first_link(path.parent, self.top) or next((p for p in path.parents if p.is_file()), path)
        copy = set_aside(blocker) if os.path.lexists(blocker) else None
        if pin and pin.kind == stat.S_IFLNK:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(pin.content)
        elif pin:
            write_atomically(path, self.blobs.get(pin.content), pin.mode)
        return copy

    def _current_pins(self) -> dict[str, Pin]:
        pins = {}
        for path in self.files():
            if pin := self._current_pin(path):
                pins[str(path.relative_to(self.top))] = pin
        return pins

    def _current_pin(self, path: Path) -> Pin | None:
        """Return a file's present state, or None if it cannot be read. An unchanged file is not hashed again."""
        try:
            info = path.lstat()
            signature = (info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
            if path in self._cache:
                cached_signature, cached_pin = self._cache[path]
                if cached_signature == signature:
                    return cached_pin
            if not stat.S_ISREG(info.st_mode):
                return Pin(str(path.readlink()) if path.is_symlink() else "", stat.S_IFMT(info.st_mode))
            with path.open("rb") as file:
                pin = Pin(hashlib.file_digest(file, "sha256").hexdigest(), stat.S_IFREG, stat.S_IMODE(info.st_mode))
        except OSError:
            return None
        if time.time_ns() - info.st_ctime_ns > CLOCK_TICK_NS:
            self._cache[path] = (signature, pin)
        return pin


class Guard:
    def __init__(self, vault: Vault, protected: Protected, warn: Callable[[str], None]) -> None:
        self.vault, self.warn = vault, warn
        store = vault.store
        self.system = Pins(vault.root, self._system_files, Blobs(store), store.system_pins)
        self.protected = Pins(protected.workspace, protected.files, Blobs(store), store.protected_pins)

    def has_pinned(self, name: str) -> bool:
        """Tell whether this file of the workspace was among the protected ones when they were pinned."""
        return name in self.protected.pins

    def save_plan(self, plan: Plan, mission: Mission) -> None:
        """Give new items their ids, and save the plan in such a way that the change is not taken for tampering."""
        plan.assign_ids(set(mission.orders_opened))
        if plan.save():
            self.accept_operator_edits()

    def accept_operator_edits(self) -> None:
        """Pin `System/` and the plan as they are now. The objective is left out, since only `gca amend` changes it."""
        self.system.pin(keep=[str(self.vault.objective.relative_to(self.vault.root))])

    def undo_changes(self) -> list[str]:
        """Undo every change, warn of each, and return the names of the files."""
        undone = []
        for pins in (self.system, self.protected):
            for name in pins.changes_to_undo():
                try:
                    copy = pins.restore(name, self.vault.set_aside)
                except OSError as error:
                    self.warn(f"{name} is protected and was changed. It could not be put back: {error}.")
                else:
                    kept = f" If it was yours, it is in {copy}: make it again between runs." if copy else ""
                    self.warn(f"{name} is protected and was changed. The change was undone.{kept}")
                undone.append(name.encode(errors="replace").decode())
        return undone

    def _system_files(self) -> Iterable[Path]:
        if self.vault.system.is_symlink():
            return [self.vault.system]
        found = (Path(folder, name) for folder, _, names in os.walk(self.vault.system) for name in names)
        return [path for path in (*found, self.vault.plan) if not path.name.startswith(".")]
