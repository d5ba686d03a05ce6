"""Finds the skills in the vault, and in the folders where other agent programs keep them. gca only reads those."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from gca.core.schema.memory import Skill
from gca.core.text import clean, one_line
from gca.errors import BadInput
from gca.vault.note_folder import NoteFolder
from gca.vault.notes import Note

# A workspace and the home folder can each have these.
SHARED_FOLDERS = (".agents/skills", ".claude/skills")
# The Agent Skills format sets this limit, in characters.
MAX_DESCRIPTION = 1024
# The search ends after this many folders, because a link can lead it into a tree of any size.
MAX_FOLDERS = 2000

CanRead = Callable[[Path], bool]


class _Properties(NamedTuple):
    description: str
    is_for_people_only: bool


class SkillFolder:
    """A folder of skills, which may be grouped in subfolders. A skill's name is its path from this folder."""

    def __init__(
        self, root: Path, shown_as: Callable[[Path], str], can_read: CanRead, warn: Callable[[str], None]
    ) -> None:
        """`shown_as` gives the path at which an agent is told to read a `SKILL.md`."""
        self._root, self._shown_as, self._can_read, self._warn = root, shown_as, can_read, warn
        self._notes = NoteFolder(self._skill_files, _read_properties, warn)
        self._warned: set[str] = set()

    def read(self) -> Iterator[tuple[Skill, bool]]:
        """Yield each skill, and whether it is meant only for a person to invoke."""
        for path, found in self._notes.read().items():
            name = clean(str(path.parent.relative_to(self._root)))
            yield Skill(name, found.description, clean(self._shown_as(path))), found.is_for_people_only

    def _skill_files(self) -> Iterator[Path]:
        waiting, seen = deque([self._root]), set[str]()
        while waiting:
            folder = waiting.popleft()
            if (real := os.path.realpath(folder)) in seen or not self._is_readable(folder):
                continue
            if len(seen) == MAX_FOLDERS:
                self._warn_once(f"{self._root} holds over {MAX_FOLDERS:,} folders. Skills in the rest are left out.")
                return
            seen.add(real)
            paths = _visible_paths(folder)
            file = next((path for path in paths if path.name.lower() == "skill.md"), None)
            if not file or folder == self._root:
                waiting += filter(os.path.isdir, paths)
            elif self._is_readable(file):
                yield file

    def _is_readable(self, path: Path) -> bool:
        if not (is_readable := self._can_read(path)) and os.path.islink(path):  # noqa: PTH114  (pathlib's can raise)
            self._warn_once(f"{path} is a link to a hidden path, so no skill is read from it. Put a copy there.")
        return is_readable

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(text)


def vault_folder(root: Path, warn: Callable[[str], None]) -> SkillFolder:
    """The birth says where the vault's skills are, so a skill needs a path only if its file is spelt in another way."""
    return SkillFolder(root, lambda path: "" if path.name == "SKILL.md" else str(path), lambda path: True, warn)


def shared_folders(workspace: Path, can_read: CanRead, warn: Callable[[str], None]) -> list[SkillFolder]:
    """Return the workspace's folders, and then those of the home folder."""

    def shown_as(path: Path) -> str:
        # Links are resolved, because the sandbox does not show a link that is in a hidden folder.
        real = Path(os.path.realpath(path.parent), path.name)
        return str(real.relative_to(workspace) if real.is_relative_to(workspace) else real)

    roots = dict.fromkeys(base / name for base in (workspace, Path.home()) for name in SHARED_FOLDERS)
    return [SkillFolder(root, shown_as, can_read, warn) for root in roots]


def offered_skills(folders: Iterable[SkillFolder]) -> list[Skill]:
    """Return the skills that agents are told of. Of two with one name, the one in the earlier folder counts."""
    by_name: dict[str, Skill | None] = {}
    for folder in folders:
        for skill, is_for_people_only in folder.read():
            by_name.setdefault(skill.name, None if is_for_people_only else skill)
    return [skill for skill in by_name.values() if skill]


def _visible_paths(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.name[0] != "." and path.name != "node_modules")
    except OSError:
        return []


def _read_properties(path: Path, note: Note) -> _Properties:
    found = _Properties(one_line(note.text("description"), MAX_DESCRIPTION), note.flag("disable-model-invocation"))
    if not found.description and not found.is_for_people_only:
        raise BadInput(f"{path} has no `description` in its frontmatter. Add one.")
    return found
