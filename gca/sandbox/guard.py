"""Pins `System/`, the plan and the `protect` files, and undoes changes to them. It needs no sandbox."""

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
from gca.util.files import write_atomically
from gca.vault.layout import Vault
from gca.vault.plan import Plan

MAX_COPY = 50_000_000


class Pin(msgspec.Struct, frozen=True):
    content: str
    """A file's hash, or a link's target."""
    kind: int
    mode: int = 0


class Pins:
    """The pinned state of some files under `top`."""

    def __init__(self, top: Path, files: Callable[[], Iterable[Path]], blobs: Blobs, manifest: Path) -> None:
        self.top, self.files, self.blobs, self.manifest = top, files, blobs, manifest
        self.pins: dict[str, Pin] = {}
        self._seen: dict[Path, tuple[tuple[int, ...], Pin]] = {}

    def pin(self, keep: Iterable[str] = ()) -> None:
        """Accept the files as they are, except those named in `keep`."""
        if not self.pins:
            self.load()
        kept = {name: self.pins[name] for name in keep if name in self.pins}
        now = self._now() | kept
        for name, pin in now.items():
            path = self.top / name
            if pin != self.pins.get(name) and pin.kind == stat.S_IFREG and path.stat().st_size <= MAX_COPY:
                self.blobs.put(path.read_bytes())
        if now != self.pins or not self.manifest.exists():
            write_atomically(self.manifest, json.dumps(msgspec.to_builtins(now)))
        self.pins = now

    def load(self) -> bool:
        """Take up the pins of the last run, if there are any."""
        try:
            self.pins = msgspec.convert(json.loads(self.manifest.read_text()), dict[str, Pin])
        except FileNotFoundError:
            return False
        except ValueError as error:
            raise DamagedStore(f"{self.manifest} is damaged. Delete it to accept the files as they stand.") from error
        return True

    def changed(self) -> list[str]:
        now = self._now()
        return sorted(name for name in now.keys() | self.pins.keys() if now.get(name) != self.pins.get(name))

    def changes_to_undo(self) -> Iterator[str]:
        """Links come first: once a new one has gone, what it led to is no longer protected, and is left alone."""
        if not (changed := self.changed()):
            return
        links = [name for name in changed if (self.top / name).is_symlink()]
        yield from links
        yield from (name for name in (self.changed() if links else changed) if name not in links)

    def restore(self, name: str, set_aside: Callable[[Path], Path]) -> Path | None:
        """Put one file back, and return where what stood in its place has gone."""
        path, pin = self.top / name, self.pins.get(name)
        if pin and pin.kind != stat.S_IFLNK and not (self.blobs.folder / pin.content).exists():
            return None  # too large to have a copy: it stays changed, and so no `finish` passes
        # Never write through a link, or a file, that has taken a folder's place.
        blocker = first_link(path.parent, self.top) or next((p for p in path.parents if p.is_file()), path)
        copy = set_aside(blocker) if os.path.lexists(blocker) else None
        if pin and pin.kind == stat.S_IFLNK:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(pin.content)
        elif pin:
            write_atomically(path, self.blobs.get(pin.content), pin.mode)
        return copy

    def _now(self) -> dict[str, Pin]:
        return {str(path.relative_to(self.top)): pin for path in self.files() if (pin := self._read(path))}

    def _read(self, path: Path) -> Pin | None:
        try:
            info = path.lstat()
            signature = (info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
            if path in self._seen and self._seen[path][0] == signature:
                return self._seen[path][1]
            if not stat.S_ISREG(info.st_mode):
                return Pin(str(path.readlink()) if path.is_symlink() else "", stat.S_IFMT(info.st_mode))
            with path.open("rb") as file:
                pin = Pin(hashlib.file_digest(file, "sha256").hexdigest(), stat.S_IFREG, stat.S_IMODE(info.st_mode))
        except OSError:
            return None
        # A second write within one tick of the clock would leave the signature as it is.
        if time.time_ns() - info.st_ctime_ns > 50_000_000:
            self._seen[path] = (signature, pin)
        return pin


class Guard:
    def __init__(self, vault: Vault, protected: Protected, warn: Callable[[str], None]) -> None:
        self.vault, self.warn, store = vault, warn, vault.store
        self.system = Pins(vault.root, self._system_files, Blobs(store), store.system_pins)
        self.protected = Pins(protected.workspace, protected.files, Blobs(store), store.protected_pins)

    def has_pinned(self, name: str) -> bool:
        """Whether this file of the workspace was among the protected ones when they were pinned."""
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
        """Undo every change, and name the files."""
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
