"""Takes in what the operator writes, during a run and between runs."""

import contextlib
from pathlib import Path

from gca.core.schema import records as r
from gca.core.schema.mission import OperatorNote
from gca.errors import BadInput
from gca.runtime.config import RunRequest
from gca.runtime.handlers.tools import Workbench
from gca.runtime.recorder import Recorder
from gca.util.files import write_atomically
from gca.vault import inbox
from gca.vault.layout import Vault
from gca.vault.notes import read_text

TYPING_SECONDS = 60


class Desk:
    def __init__(self, vault: Vault, store: Path, bench: Workbench, recorder: Recorder, launch: RunRequest) -> None:
        self.vault, self.bench, self.recorder, self.stop = vault, bench, recorder, launch.stop
        self.launched = launch.time
        self.current_state = inbox.CurrentState(vault, store)
        self._state_seen = 0

    def collect(self, *, at_start: bool = False) -> bool:
        """Record each finished note, and say if there was one. Whoever starts a run has finished typing."""
        received = False
        for path in inbox.waiting(self.vault):
            try:
                if (letter := inbox.read(path)) and (at_start or letter.sent or inbox.is_quiet(path)):
                    received |= self._receive(letter, path, at_start)
            except BadInput as error:
                if inbox.is_quiet(path):
                    self.recorder.warn_once(f"{error} Until then the note waits.")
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

    def await_typing(self) -> None:
        """A note that is nearly finished should not lose the race with `finish`."""
        for _ in range(int(TYPING_SECONDS / 0.1)):
            typed = (path for path in inbox.waiting(self.vault) if not inbox.is_quiet(path))
            if all(inbox.why_not_sendable(path) or self._is_sent(path) for path in typed) or self.stop.wait(0.1):
                return

    def _is_sent(self, path: Path) -> bool:
        return bool((letter := inbox.read(path)) and letter.sent)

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
            self.recorder.record(r.NoteReceived(OperatorNote(text, self.vault.current_state.name)))
        self.current_state.accept()
        return bool(difference)

    def _receive(self, letter: inbox.InboxNote, path: Path, at_start: bool) -> bool:
        note = letter.note
        if note.rule:
            self._pin(note)
        news = bool(note.text != note.replaces or note.handoff)
        # A crash may have come between recording it and filing it.
        if news and not (at_start and note in self.recorder.state.mission.inbox):
            self.recorder.record(r.NoteReceived(note))
        is_stale = at_start and path.stat().st_ctime < self.launched
        inbox.mark_received(path)
        if letter.stop and not is_stale:
            self.stop.set()
        return news

    def _pin(self, rule: OperatorNote) -> None:
        rules = f"\n\n{read_text(self.vault.rules).strip() if self.vault.rules.exists() else ''}\n\n"
        if f"\n\n{rule.text}\n\n" not in rules:
            self.bench.settle()
            kept = rules.removesuffix(f"\n\n{rule.replaces}\n\n").strip()
            write_atomically(self.vault.rules, f"{kept}\n\n{rule.text}\n".lstrip("\n"))
            self.bench.guard.accept_operator()
