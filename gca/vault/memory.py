"""Warm memory: one note for each fact, updated in place. Nothing is deleted; what is replaced goes to History."""

import hashlib
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from gca.core.schema.mission import Fact
from gca.core.text import clean
from gca.util.files import unused_path, write_atomically
from gca.vault.layout import Vault
from gca.vault.markdown import exact_block, frontmatter, read_exact
from gca.vault.note_folder import NoteFolder
from gca.vault.notes import Note, read_note, read_text, with_properties


class Memory:
    def __init__(self, vault: Vault, warn: Callable[[str], None]) -> None:
        self.folder, self.archive_folder = vault.memory, vault.history / "Memory"
        self.warn = warn
        self._notes = NoteFolder(vault.memory, "**/*.md", _read_fact, warn)

    def facts(self) -> list[Fact]:
        """What to load first comes first: promoted, then the operator's own, then the latest."""
        facts = (fact for _, fact in self._by_name("context").values())
        return sorted(facts, key=lambda f: (not f.promoted, f.generation > 0, -f.generation, f.name))

    def corrections(self) -> list[Fact]:
        return [fact for _, fact in self._by_name("correction").values()]

    def remember(self, *facts: Fact) -> list[Fact]:
        """File each fact, and return those that were news."""
        known = {kind: self._by_name(kind) for kind in {fact.kind for fact in facts}}
        news = []
        for fact in facts:
            path, old = known[fact.kind].get(fact.name) or (self._new_path(fact), None)
            if old and old.value == fact.value:
                fresh = {"basis": fact.basis, "doubt": None} if fact.basis == "observed" else {}
                self._set(path, fresh | ({"check": fact.check} if fact.check else {}))
                continue
            if old and not self._make_way(path, old, fact):
                continue
            write_atomically(path, _note(fact, promoted=bool(old and old.promoted)))
            known[fact.kind][fact.name] = (path, fact)
            news.append(fact)
        return news

    def links(self, names: set[str]) -> list[str]:
        paths = (path for name, (path, _) in self._by_name("context").items() if name in names)
        return [
            f"[[Memory/{p.stem}|{p.stem}]]" for p in paths if p.parent == self.folder and not {*p.stem} & {*"#^|[]"}
        ]

    def change(self, changes: Mapping[str, Mapping[str, object]]) -> None:
        """Set properties of facts, by name."""
        known = self._by_name("context")
        for name in changes.keys() & known.keys():
            self._set(known[name][0], changes[name])

    def archive(self, reasons: Mapping[str, str], kind: str = "context") -> None:
        known = self._by_name(kind)
        for name in reasons.keys() & known.keys():
            path = known[name][0]
            self._set(path, {"archived": reasons[name]})
            self.archive_folder.mkdir(parents=True, exist_ok=True)
            # Under its own name, so that links to it still resolve.
            path.rename(unused_path(self.archive_folder / path.name))

    def _make_way(self, path: Path, old: Fact, new: Fact) -> bool:
        """Archive the old note, unless `new` only restates the very value that a person has corrected."""
        written = read_note(path).text("written")
        if written == _mark(new.value):
            return False
        copy = shutil.copy2(path, self._archive_path(path))
        if written != _mark(old.value):
            self.warn(f"An agent replaced the fact {old.name!r}, which you had edited. Your version is in {copy}.")
        return True

    def _by_name(self, kind: str) -> dict[str, tuple[Path, Fact]]:
        found: dict[str, tuple[Path, Fact]] = {}
        for path, fact in self._notes.read().items():
            if fact.kind == kind and fact.value:
                # A copied note has the same name, and is a fact of its own.
                name = fact.name if fact.name not in found else f"{fact.name} ({path.stem})"
                found[name] = (path, replace(fact, name=name))
        return found

    def _set(self, path: Path, properties: Mapping[str, object]) -> None:
        if properties and (changed := with_properties(text := read_text(path), path, properties)) != text:
            write_atomically(path, changed)

    def _new_path(self, fact: Fact) -> Path:
        stem = re.sub(r"[^\w-]+", " ", fact.name).strip().encode()[:120].decode(errors="ignore").lower()
        if stem != fact.name:  # so that names which differ only in case or punctuation never meet
            stem = f"{stem} {hashlib.sha256(fact.name.encode()).hexdigest()[:6]}".strip()
        return unused_path(self.folder / ("Corrections" if fact.kind == "correction" else "") / f"{stem}.md")

    def _archive_path(self, path: Path) -> Path:
        self.archive_folder.mkdir(parents=True, exist_ok=True)
        return unused_path(self.archive_folder / f"{path.stem} (archived).md")


def _note(fact: Fact, *, promoted: bool) -> str:
    properties = {
        "name": fact.name,
        "kind": fact.kind,
        "basis": fact.basis,
        "generation": fact.generation,
        "check": fact.check or None,
        "skill": fact.skill or None,
        "promoted": promoted or None,
        "written": _mark(fact.value),
        "tags": [f"gca/{'correction' if fact.kind == 'correction' else 'fact'}"],
    }
    return f"{frontmatter(properties)}{exact_block(fact.value)}\n"


def _mark(value: str) -> str:
    """Kept beside a value that gca wrote, so that a person's edit shows."""
    return hashlib.sha256(value.encode()).hexdigest()[:8]


def _read_fact(path: Path, note: Note) -> Fact:
    generation = note.text("generation")
    return Fact(
        note.text("name") or clean(path.stem),
        read_exact(note.body),
        "observed" if note.text("basis").lower() == "observed" else "inferred",
        note.text("check"),
        int(generation[:9]) if generation.isdecimal() else 0,
        note.text("doubt"),
        note.flag("promoted"),
        "correction" if note.text("kind").lower() == "correction" else "context",
        note.text("skill"),
    )
