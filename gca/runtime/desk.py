"""Takes in what the operator writes, during a run and between runs."""

import contextlib
import threading
from pathlib import Path

from gca.core import records as r
from gca.core.mission import OperatorNote
from gca.errors import BadInput
from gca.files import write_atomically
from gca.runtime.recorder import Recorder
from gca.runtime.workbench import Workbench
from gca.vault import inbox
from gca.vault.layout import Vault
from gca.vault.reading import read_text


class Desk:
    def __init__(self, vault: Vault, store: Path, bench: Workbench, recorder: Recorder, stop: threading.Event) -> None:
        self.vault, self.bench, self.recorder, self.stop = vault, bench, recorder, stop
        self.current_state = inbox.CurrentState(vault, store)
        self._unreadable: set[str] = set()
        self._state_seen = 0

    def collect(self, *, at_start: bool = False) -> bool:
        """Record each finished note, and say if there was one. Whoever starts a run has finished typing."""
        received = False
        for path in inbox.waiting(self.vault):
            if (letter := self._read(path)) and (at_start or letter.sent or inbox.is_quiet(path)):
                received |= self._receive(letter, path, at_start)
        state, path = self.recorder.state, self.vault.current_state
        changed = path.stat().st_ctime_ns if path.exists() else 0
        if (
            changed != self._state_seen
            and (at_start or inbox.is_quiet(path))
            and (state.published or not state.handoff)
        ):
            self._state_seen = changed
            received |= self.take_edit()
        return received

    def watch_for_stop(self) -> None:
        """Safe on another thread, so that a stop need not wait for a long command."""
        for path in inbox.waiting(self.vault):
            with contextlib.suppress(BadInput):
                if (letter := inbox.read(path)) and letter.stop and (letter.sent or inbox.is_quiet(path)):
                    self.stop.set()

    def take_edit(self) -> bool:
        """Pass on a person's edit to Current_State.md."""
        if difference := self.current_state.edit():
            text = self.bench.say("edited_state", difference=difference)
            self.recorder.record(r.Steered(OperatorNote(text, self.vault.current_state.name)))
        self.current_state.accept()
        return bool(difference)

    def _read(self, path: Path) -> inbox.Letter | None:
        try:
            return inbox.read(path)
        except BadInput as error:
            if inbox.is_quiet(path) and str(error) not in self._unreadable:
                self._unreadable.add(str(error))
                self.recorder.warn(f"{error} Until then the note waits.")
            return None

    def _receive(self, letter: inbox.Letter, path: Path, at_start: bool) -> bool:
        note = letter.note
        if note.rule and note.text not in (rules := read_text(self.vault.rules) if self.vault.rules.exists() else ""):
            self.bench.settle()
            write_atomically(self.vault.rules, f"{rules.rstrip()}\n\n{note.text}\n".lstrip("\n"))
            self.bench.guard.accept_operator()
        # A crash may have come between recording it and filing it.
        if (news := bool(note.text or note.handoff)) and not (at_start and note in self.recorder.state.mission.inbox):
            self.recorder.record(r.Steered(note))
        inbox.file_away(path)
        if letter.stop and not at_start:
            self.stop.set()
        return news
