"""Words from the operator: notes in `Runtime/Inbox/`, and edits to `Current_State.md`."""

import difflib
import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from gca.core.schema.handoff import OperatorNote
from gca.core.text import clean, one_line
from gca.errors import BadInput
from gca.util.files import unused_path, write_atomically
from gca.vault.layout import Vault
from gca.vault.markdown import frontmatter
from gca.vault.notes import MAX_BYTES, is_note, read_note, read_text

QUIET_SECONDS = 4.0  # Obsidian saves every two while someone types
RESAVE_SECONDS = 600


class InboxNote(NamedTuple):
    note: OperatorNote
    stop: bool
    sent: bool
    """It was written whole, by a command."""


def waiting(vault: Vault) -> list[Path]:
    return _notes(vault.inbox)


def received(vault: Vault) -> list[Path]:
    return _notes(vault.inbox / "Received")


def is_quiet(path: Path) -> bool:
    """By ctime, since a sync tool keeps the mtime of the device that the note came from."""
    try:
        return abs(time.time() - path.stat().st_ctime) >= QUIET_SECONDS
    except OSError:
        return False


def read(path: Path) -> InboxNote | None:
    """None for a note that says nothing yet."""
    note = read_note(path)
    text, earlier = note.body.strip(), path.parent / "Received" / path.name
    # Someone who paused and typed on has had the note taken from under them, and their editor has saved it again.
    before = _text(earlier) if earlier.is_file() and time.time() - earlier.stat().st_ctime < RESAVE_SECONDS else ""
    flags = {name: note.flag(name) for name in ("rule", "handoff", "stop", "sent")}
    if not (text or flags["handoff"] or flags["stop"]):
        return None
    said = OperatorNote(text, clean(path.name), flags["rule"] and bool(text), flags["handoff"])
    said = replace(said, replaces=before if text.startswith(before) else "")
    return InboxNote(said, flags["stop"], flags["sent"])


def write(vault: Vault, text: str, **flags: bool) -> Path:
    path = unused_path(vault.inbox / f"{time.strftime('%Y-%m-%d %H.%M.%S')} {os.getpid()}.md")
    properties = {name: True for name, value in flags.items() if value} | {"sent": True}
    write_atomically(path, f"{frontmatter(properties)}{clean(text)}\n")
    return path


def mark_received(path: Path) -> None:
    """The latest note of a name keeps it."""
    target = path.parent / "Received" / path.name
    target.parent.mkdir(exist_ok=True)
    if target.exists():
        target.rename(unused_path(target))
    path.rename(target)


def why_not_sendable(path: Path) -> str:
    """Why a waiting note cannot be sent as it stands, if it cannot."""
    try:
        return "" if read(path) else "It has no text."
    except BadInput as error:
        return str(error).removeprefix(f"{path}").lstrip(", ")


def is_rule(path: Path) -> bool:
    return not why_not_sendable(path) and read_note(path).flag("rule")


def preview(path: Path) -> str:
    return one_line(_text(path), 80)


def _text(path: Path) -> str:
    try:
        return read_note(path).body.strip()
    except BadInput:
        return ""


def _notes(folder: Path) -> list[Path]:
    """Oldest first."""
    try:
        with os.scandir(folder) as entries:
            notes = [e for e in entries if e.name.lower().endswith((".md", ".txt")) and is_note(e.name) and e.is_file()]
        return [Path(entry.path) for entry in sorted(notes, key=lambda entry: (entry.stat().st_mtime, entry.name))]
    except OSError:
        return []


class CurrentState:
    """The note, and two copies against which a person's edit shows: as gca wrote it, and as last passed on."""

    def __init__(self, vault: Vault) -> None:
        self.path = vault.current_state
        self.written, self.seen = vault.store.current_state_as_written, vault.store.current_state_as_last_seen
        if not self.written.exists():
            blank = vault.template(self.path).read_bytes()
            for copy in (self.seen, self.written):
                write_atomically(copy, blank)

    def holds(self, text: str) -> bool:
        return self.path.is_file() and self.path.read_bytes() == text.encode()

    def is_edited(self) -> bool:
        return self.path.is_file() and self.path.read_bytes() != self.written.read_bytes()

    def edit(self) -> str:
        """What a person has changed in the text since the last `accept`, as a diff."""
        if not self.is_edited():
            return ""
        lines = difflib.unified_diff(_body(self.seen), _body(self.path), lineterm="", n=0)
        return "\n".join(line for line in list(lines)[2:] if not line.startswith("@@"))

    def accept(self) -> None:
        if self.is_edited():
            write_atomically(self.seen, self.path.read_bytes())

    def write(self, text: str) -> None:
        for path in (self.path, self.seen, self.written):
            write_atomically(path, text)


def _body(path: Path) -> list[str]:
    """Obsidian restyles properties by itself, so they say nothing of the person."""
    try:
        text = read_text(path)
    except BadInput:
        text = clean(path.read_bytes()[:MAX_BYTES].decode(errors="replace"))
    body = re.sub(r"\A---\n.*?\n---\n", "", text, flags=re.DOTALL)
    return [line.rstrip() for line in body.split("\n") if line.strip()]
