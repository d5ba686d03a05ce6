"""The workspace files that the objective's `protect` globs cover. Globs read as in `.gitignore`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pathspec

from gca.util.files import CACHES

# Entered only when a glob starts inside them.
FOREIGN = {".git", "node_modules", ".venv", ".tox"}


class Protected:
    def __init__(self, workspace: Path, globs: tuple[str, ...], vault: Path) -> None:
        self.workspace, self.vault = workspace, vault
        self.globs = [re.sub(r"^\./", "/", glob).replace(f"{workspace}/", "/", 1) for glob in globs]
        self.spec = pathspec.GitIgnoreSpec.from_lines(self.globs)
        self.roots = sorted({self._root(glob) for glob in self.globs if not glob.startswith("!")})
        self.linked: set[Path] = set()
        """What protected links lead to in the workspace, as `files` last found. It is protected too."""
        self.covering: list[Path] = []
        """The fewest folders and files that hold every protected file, for the sandbox to make read-only."""

    def covers(self, path: Path) -> bool:
        if not self.globs or not path.is_relative_to(self.workspace) or path.is_relative_to(self.vault):
            return False
        relative = path.relative_to(self.workspace)
        if any(path.is_relative_to(target) for target in self.linked) and not CACHES & {*relative.parts}:
            return True
        reached = any(path.is_relative_to(r) and not FOREIGN & {*path.relative_to(r).parts} for r in self.roots)
        return reached and not CACHES & {*relative.parts} and self.spec.match_file(relative)

    def files(self) -> set[Path]:
        """A link is followed only within the workspace."""
        files, start = set(), len(str(self.workspace)) + 1
        for root in self.roots:
            if link := first_link(root, self.workspace):
                files.add(link)
            else:
                files |= {Path(path) for path in self._walk(str(root)) if self.spec.match_file(path[start:])}
        targets = {Path(os.path.realpath(path)) for path in files if path.is_symlink()}
        self.linked = {t for t in targets if self.workspace in t.parents and not t.is_relative_to(self.vault)}
        return files | {Path(path) for target in self.linked for path in self._walk(str(target))}

    def find_covering(self) -> None:
        tops = set()
        for file in (file for file in self.files() if not file.is_symlink()):
            folders = [f for f in reversed(file.parents) if self.workspace in f.parents and self._is_whole(f)]
            tops.add(folders[0] if folders else file)
        self.covering = sorted(tops, key=lambda path: (len(path.parts), path))

    def _is_whole(self, folder: Path) -> bool:
        """Whether any file that could be made in it would be protected."""
        exceptions = any(glob.startswith("!") for glob in self.globs)
        return not exceptions and all(self.covers(folder / name) for name in ("x", "_/y.z"))

    def _is_environment(self, folder: Path) -> bool:
        return folder.parent == self.workspace and (folder / "pyvenv.cfg").exists()

    def _root(self, glob: str) -> Path:
        """The deepest path that holds every match."""
        if "/" not in glob.rstrip("/"):
            return self.workspace / glob if glob.rstrip("/") in FOREIGN else self.workspace
        fixed = re.split(r"[^/]*[*?\[\\]", glob.strip("/"))[0]
        return self.workspace / fixed

    def _walk(self, path: str) -> Iterator[str]:
        try:
            with os.scandir(path) as listing:
                entries = [entry for entry in listing if entry.name not in CACHES and entry.name not in FOREIGN]
        except NotADirectoryError:
            yield path
            return
        except OSError:
            return
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry.path
            elif entry.path != str(self.vault) and not self._is_environment(Path(entry.path)):
                yield from self._walk(entry.path)


def first_link(path: Path, top: Path) -> Path | None:
    """The first symbolic link on the way from `top` down to `path`."""
    return next((p for p in (*reversed(path.parents), path) if top in p.parents and p.is_symlink()), None)
