"""Words from the operator: notes in `Runtime/Inbox/`, and edits to `Current_State.md`."""

import difflib
import re
from pathlib import Path

from gca.core.mission import OperatorNote
from gca.core.text import clean
from gca.errors import BadInput
from gca.files import unused, write_atomically
from gca.resources import resource
from gca.vault.layout import Vault
from gca.vault.reading import MAX_BYTES, read_text


def waiting(vault: Vault) -> list[Path]:
    """Oldest first."""
    files = vault.inbox.iterdir() if vault.inbox.is_dir() else ()
    notes = [path for path in files if path.suffix.lower() in (".md", ".txt") and not path.name.startswith(".")]
    return sorted((path for path in notes if path.is_file()), key=lambda path: (path.stat().st_mtime, path.name))


def read(path: Path) -> OperatorNote:
    return OperatorNote(read_text(path).strip(), path.name.encode(errors="replace").decode())


def file_away(path: Path) -> None:
    received = unused(path.parent / "Received" / path.name)
    received.parent.mkdir(exist_ok=True)
    path.rename(received)


class CurrentState:
    """The note, and two copies against which a person's edit shows: as gca wrote it, and as last passed on."""

    def __init__(self, vault: Vault, store: Path) -> None:
        self.path = vault.current_state
        self.written, self.seen = store / "Current_State.written", store / "Current_State.seen"
        if not self.written.exists():
            blank = (resource("vault_template") / self.path.relative_to(vault.root)).read_bytes()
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
