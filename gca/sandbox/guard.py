"""Detects and undoes changes to `System/`, the plan and the protected files. It needs no sandbox.

A full look compares every protected file with its pin. A quick look takes a full one only if the system has reported a
change to a protected file. It can miss a change, so nothing that decides a result relies on it.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from gca.core.schema.mission import Mission
from gca.sandbox.frozen import FrozenFiles
from gca.sandbox.pins import NoCopy, Pins, Signature
from gca.sandbox.protected import Protected
from gca.store.blobs import Blobs, ProtectedCopies
from gca.util.files import write_atomically
from gca.vault.layout import Vault
from gca.vault.plan import Plan

# If the system cannot report changes, a quick look is a full one. When that takes longer than SHORT_LOOK_SECONDS, the
# next waits for REST_PER_LOOK times as long as it took.
SHORT_LOOK_SECONDS = 0.02
REST_PER_LOOK = 10


class Guard:
    def __init__(
        self, vault: Vault, protected: Protected, warn: Callable[[str], None], protect_existing: tuple[str, ...] = ()
    ) -> None:
        self.vault, self.warn, self._files = vault, warn, protected
        store = vault.store
        self.frozen = FrozenFiles(protected, protect_existing, store.frozen_files)
        self.system = Pins(vault.root, self._system_files, Blobs(store), store.system_pins)
        self.protected = Pins(protected.workspace, protected.names, ProtectedCopies(store), store.protected_pins)
        self.not_undone: set[str] = set()
        """These files were still changed after the last attempt to put them back."""
        self._rest_until = 0.0

    def has_pinned(self, name: str) -> bool:
        """Tell whether this file of the workspace was among the protected ones when they were pinned."""
        return name in self.protected.pins

    def pin_protected(self) -> None:
        """Accept the protected files as they are now, and remember which of them are frozen."""
        self.frozen.save()
        self.protected.pin()

    def start_guarding(self) -> None:
        """Tell the sandbox what to make read-only, and have the system report changes until `close` is called."""
        if not self._files.is_empty:
            self._files.search.start_watching()
        self._files.find_read_only_paths()

    def close(self) -> None:
        self._files.search.close()

    def save_plan(self, plan: Plan, mission: Mission) -> None:
        """Give new items their ids, and save the plan in such a way that the change is not taken for tampering."""
        plan.assign_ids(set(mission.orders_opened))
        plan.save(self.write)

    def write(self, path: Path, data: bytes) -> None:
        """Write the plan or a file of `System/`, and pin it. A crash in between is not taken for tampering either."""
        self.system.expect(str(path.relative_to(self.vault.root)), data)
        write_atomically(path, data)
        self.accept_operator_edits()

    def accept_operator_edits(self) -> None:
        """Pin `System/` and the plan as they are now. The objective is left out, since only `gca amend` changes it."""
        self.system.pin(keep=[str(self.vault.objective.relative_to(self.vault.root))])

    def undo_changes(self, *, quick: bool = False) -> list[str]:
        """Undo every change, warn of each, and return the names of the files. Some may be in `not_undone`."""
        names = [self._undo(self.system, name) for name in self._changes_to_undo(self.system)]
        if not quick or self._needs_full_look():
            started = time.monotonic()
            names += [self._undo(self.protected, name) for name in self._changes_to_undo(self.protected)]
            seconds = time.monotonic() - started
            self._rest_until = started + seconds * (1 + REST_PER_LOOK) if seconds > SHORT_LOOK_SECONDS else 0
        return names

    def written_since(self, signatures: dict[str, Signature | None]) -> list[str]:
        """Name the protected files that were written since `signatures` were taken, even if they were put back.

        A file that was added counts only if it is Python code, since a test suite may write its data among the tests.
        """
        names = {name for name, now in self.protected.signatures().items() if now != signatures[name]}
        reported = self._files.search.changed_names() or ()
        names.update(name for name in reported if self.has_pinned(name) or self._is_protected_code(name))
        return [printable(name) for name in sorted(names)]

    def _is_protected_code(self, name: str) -> bool:
        return name.endswith((".py", ".pyc", ".so")) and self._files.covers(self.protected.top / name)

    def _needs_full_look(self) -> bool:
        search = self._files.search
        if not search.is_watching:
            return time.monotonic() >= self._rest_until
        if (names := search.changed_names()) is None:
            search.forget()  # Events were lost, so a folder may have moved without its watch being renamed.
        return names != set()

    def _changes_to_undo(self, pins: Pins) -> Iterator[str]:
        """Yield the names of the changed files. The caller undoes each before it asks for the next.

        Links come first and substitutes last, and the changes are listed again after each kind. Once a new link or a
        new module has been removed, its target or its substitute is no longer protected, and must be left alone.
        """
        kinds: tuple[Callable[[str], bool], ...] = (
            lambda name: (pins.top / name).is_symlink(),
            lambda name: name not in self._files.substitutes,
            lambda name: True,
        )
        seen: set[str] = set()
        changed, is_stale = pins.changed(), False
        for is_of_kind in kinds:
            if is_stale:
                changed = pins.changed()
            names = [name for name in changed if name not in seen and is_of_kind(name)]
            seen.update(names)
            is_stale = bool(names)
            yield from names

    def _undo(self, pins: Pins, name: str) -> str:
        try:
            copy = pins.restore(name, self.vault.set_aside)
        except (OSError, NoCopy) as error:
            self.not_undone.add(printable(name))
            self.warn(
                f"{name} is protected and was changed. It could not be put back: {error}. "
                "No check can pass until you put it back, or accept it with `gca amend`."
            )
        else:
            self.not_undone.discard(printable(name))
            kept = f" If it was yours, it is in {copy}: make it again between runs." if copy else ""
            self.warn(f"{name} is protected and was changed. The change was undone.{kept}")
        return printable(name)

    def _system_files(self) -> Iterable[str]:
        vault = self.vault
        if vault.system.is_symlink():
            return [str(vault.system.relative_to(vault.root))]
        found = (Path(folder, name) for folder, _, names in os.walk(vault.system) for name in names)
        return [str(path.relative_to(vault.root)) for path in (*found, vault.plan) if not path.name.startswith(".")]


def printable(name: str) -> str:
    """Replace any bytes in a file's name that are not valid text, so that the journal can hold it."""
    return name.encode(errors="replace").decode()
