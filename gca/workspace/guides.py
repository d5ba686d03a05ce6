"""Finds and reads guides: files such as AGENTS.md and CLAUDE.md, and the files that they import with `@path`."""

# The functions of `os.path` are used because, unlike those of Path, they do not raise for a name that cannot exist.
# ruff: noqa: PTH110, PTH111, PTH112, PTH113

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from gca.core.schema.briefing import Guide
from gca.core.text import clean, clip, estimate
from gca.errors import BadInput
from gca.util.git import folders_up_to_repository
from gca.vault.prose import prose_of
from gca.workspace.named_files import locate, read_masked
from gca.workspace.workspace import Workspace

GUIDE_NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
RULES_FOLDER = ".claude/rules"  # Each Markdown file under it is a guide too.
MAX_IMPORT_DEPTH = 5
# These two limits are for all that is read at one time.
MAX_FILES = 50
MAX_TOKENS = 30_000
# A guide under one of these was written for another project.
DEPENDENCY_FOLDERS = frozenset((".git", "node_modules", "site-packages", "vendor"))

_IMPORT = re.compile(
    r"""
    (?<![^\W_\u2e80-\uffff]) (?<![/\\])     # It follows no letter, as an e-mail's @ does, unless an East Asian one.
    @ (?= ( (?: \\\ | (?!\]\()[^\s\#\\] ){1,300} ) )    # A space in its path has a backslash.
    """,
    re.VERBOSE,
)
# Prose can go on after a path with no space, from one of these characters. A path can also hold them.
_POSSIBLE_END = re.compile(r"[\])>,;:|\u2000-\uffff]|$")
_CLOSING_PUNCTUATION = ".,;:!?)\"'*_"
# A name that is no file is reported only if it matches this, since `@alice` and `@scope/package` are not imports.
_SURELY_A_PATH = re.compile(r"^(\.\.?|~)/|\.(md|mdc|mdx|markdown|txt|rst|json|toml|ya?ml)$", re.IGNORECASE)


def workspace_guides(workspace: Workspace) -> tuple[Guide, ...]:
    """Read the guides of the workspace, and of each folder above it in its repository, nearest first."""
    return _Reader(workspace, ()).read(folders_up_to_repository(workspace.root))


def nested_guides(workspace: Workspace, touched: Iterable[Path], given: Iterable[str]) -> tuple[Guide, ...]:
    """Read the guides of the other folders that hold the `touched` paths, deepest first, apart from those `given`."""
    outer = folders_up_to_repository(workspace.root)
    folders = {folder for path in touched for folder in (path, *path.parents)}.difference(outer)
    nested = [
        folder
        for folder in folders
        if os.path.isdir(folder)
        and folder.is_relative_to(outer[-1])
        and not folder.is_relative_to(workspace.access.vault)
        and DEPENDENCY_FOLDERS.isdisjoint(Path(os.path.relpath(folder, workspace.root)).parts)
    ]
    if not nested:
        return ()
    return _Reader(workspace, given).read(sorted(nested, key=lambda folder: (-len(folder.parts), folder)))


def imports_in(text: str, folder: Path) -> list[Path]:
    """List the files that a text in `folder` imports."""
    paths = []
    for written in _IMPORT.findall(prose_of(text) if "@" in text else ""):
        word = written.replace("\\ ", " ")
        names = [word[: end.start()].rstrip(_CLOSING_PUNCTUATION) for end in _POSSIBLE_END.finditer(word)][::-1]
        files = [name for name in names if os.path.isfile(folder / os.path.expanduser(name))]
        if likely := files or list(filter(_SURELY_A_PATH.search, names)):
            paths.append(folder / os.path.expanduser(likely[0]))
    return paths


class _Reader:
    """Reads each file once, within the limits, and warns the operator of any that it leaves out."""

    def __init__(self, workspace: Workspace, given: Iterable[str]) -> None:
        self._workspace, self._seen = workspace, set(given)
        self._root = folders_up_to_repository(workspace.root)[-1]
        self._first_with_text: dict[tuple[str, str], str] = {}
        self._files_left, self._tokens_left = MAX_FILES, MAX_TOKENS

    def read(self, folders: Iterable[Path]) -> tuple[Guide, ...]:
        guides: list[Guide] = []
        for folder in folders:
            for path in self._guides_of(folder):
                guides += self._with_imports(path, self._name_of(folder), ())
        return tuple(guides)

    def _guides_of(self, folder: Path) -> list[Path]:
        rules = folder / RULES_FOLDER
        paths = [folder / name for name in GUIDE_NAMES if os.path.exists(folder / name)]
        # A warning must not give away the names in a hidden folder.
        found = rules.rglob("*.md") if os.path.isdir(rules) else ()
        return paths + sorted(path for path in found if self._workspace.access.can_read(path.parent))

    def _with_imports(self, path: Path, folder: str, importers: tuple[str, ...]) -> Iterator[Guide]:
        try:
            file = locate(self._workspace, path, self._root)
            name, text = self._name_of(file), read_masked(self._workspace, file)
            is_copy = not importers and self._first_with_text.setdefault((folder, text), name) != name
            if is_copy or name in self._seen:
                return
            self._require_room(len(importers))
            self._seen.add(name)
        except BadInput as error:
            imported = f", which {importers[-1]} imports," if importers else ""
            self._warn(f"{self._name_of(path)}{imported} is left out: {error}")
            return
        if text:
            yield Guide(name, self._take_room_for(name, text), folder)
        for each in imports_in(text, file.parent):
            yield from self._with_imports(each, folder, (*importers, name))

    def _require_room(self, depth: int) -> None:
        if depth > MAX_IMPORT_DEPTH:
            raise BadInput(f"imports are followed {MAX_IMPORT_DEPTH} deep. Import it from the guide itself.")
        if self._files_left <= 0 or self._tokens_left <= 0:
            raise BadInput(f"guides are limited to {MAX_FILES} files and {MAX_TOKENS:,} tokens. Shorten them.")

    def _take_room_for(self, name: str, text: str) -> str:
        kept = clip(text, self._tokens_left)
        if kept != text:
            self._warn(f"The middle of {name} is left out: guides are limited to {MAX_TOKENS:,} tokens. Shorten it.")
        self._files_left -= 1
        self._tokens_left -= estimate(text)
        return kept

    def _name_of(self, path: Path) -> str:
        name = os.path.relpath(path, self._workspace.root) if path.is_relative_to(self._root) else str(path)
        return self._workspace.secrets.mask(clean(name))

    def _warn(self, text: str) -> None:
        self._workspace.warn_once(self._workspace.secrets.mask(text))
