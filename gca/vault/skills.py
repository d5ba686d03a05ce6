"""Skills in the Agent Skills format: a folder with `SKILL.md`, and any scripts."""

import hashlib
import re
import shutil
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from gca.core.schema.mission import Skill
from gca.core.text import clean, one_line
from gca.errors import BadInput
from gca.util.files import unused_path, write_atomically
from gca.vault.layout import Vault
from gca.vault.markdown import exact_block, frontmatter, prose
from gca.vault.note_folder import NoteFolder
from gca.vault.notes import Note

SHARED = ".agents/skills"
MAX_NAME = 64
MAX_DESCRIPTION = 1024


@dataclass(frozen=True)
class Draft:
    name: str
    description: str
    instructions: str
    check: str
    scripts: Mapping[str, bytes]

    def write(self, folder: Path) -> None:
        instructions = self.instructions.strip()
        body = instructions if prose(instructions) == instructions else exact_block(instructions)
        properties = {"name": self.name, "description": one_line(self.description, MAX_DESCRIPTION)}
        check = f"## Check\n\nIn the workspace, with SKILL_DIR set to this folder:\n\n{exact_block(self.check)}"
        for name, content in self.scripts.items():
            # Obsidian would bring these to life.
            live = name.lower().endswith((".md", ".base", ".canvas"))
            write_atomically(folder / "scripts" / (name + ".txt" * live), content, 0o755)
        write_atomically(folder / "SKILL.md", f"{frontmatter(properties)}{body}\n\n{check}\n")


class Skills:
    def __init__(self, vault: Vault, workspace: Path | None, warn: Callable[[str], None]) -> None:
        self.folder, self.archive_folder = vault.skills, vault.history / "Skills"
        self._notes = NoteFolder(vault.skills, "[!.]*/SKILL.md", _read_skill, warn)
        self._shared = workspace and NoteFolder(workspace / SHARED, "[!.]*/SKILL.md", _read_skill, warn)

    def listed(self) -> list[Skill]:
        """The vault's, and then the workspace's that have other names."""
        own = {skill.name: skill for skill in self._notes.read().values()}
        shared = self._shared.read().values() if self._shared else ()
        return [*own.values(), *(replace(s, path=f"{SHARED}/{s.name}/SKILL.md") for s in shared if s.name not in own)]

    def admit(self, draft: Draft) -> Path:
        """Swap the whole folder in, and keep the old one in History."""
        folder, staged = self.folder / draft.name, self.folder / ".staged"
        shutil.rmtree(staged, ignore_errors=True)
        draft.write(staged)
        if folder.exists():
            self.archive_folder.mkdir(parents=True, exist_ok=True)
            folder.rename(unused_path(self.archive_folder / draft.name))
        staged.rename(folder)
        return folder


def legal_name(name: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name).lower() if not unicodedata.combining(c))
    legal = "-".join(re.findall("[a-z0-9]+", plain.replace("#", " sharp ").replace("+", " plus ")))
    if legal and len(legal) <= MAX_NAME and not any(c.isalnum() and not c.isascii() for c in plain):
        return legal
    # Letters were lost, and two names must not become one.
    return f"{legal[: MAX_NAME - 7].strip('-') or 'skill'}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _read_skill(path: Path, note: Note) -> Skill:
    if not note.text("description"):
        raise BadInput(f"{path} has no `description` in its frontmatter. Add one.")
    return Skill(clean(path.parent.name), one_line(note.text("description"), MAX_DESCRIPTION))
