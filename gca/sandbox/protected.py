"""Finds the workspace files that match the objective's `protect` globs, which are read as in `.gitignore`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pathspec

from gca.util.files import CACHES

# These folders are searched only if a glob starts inside them.
TOOL_FOLDERS = {".git", "node_modules", ".venv", ".tox"}


class Protected:
    def __init__(self, workspace: Path, globs: tuple[str, ...], vault: Path) -> None:
        self.workspace, self.vault = workspace, vault
        self.globs = [re.sub(r"^\./", "/", glob).replace(f"{workspace}/", "/", 1) for glob in globs]
        self.spec = pathspec.GitIgnoreSpec.from_lines(self.globs)
        self.roots = sorted({self._root(glob) for glob in self.globs if not glob.startswith("!")})
        self.link_targets: set[Path] = set()
        """Protected links lead to these paths in the workspace, which are protected too. `files` updates them."""
        self.read_only_paths: list[Path] = []
        """The sandbox makes these read-only. They are the fewest folders and files that hold every protected file."""

    def covers(self, path: Path) -> bool:
        """Tell whether `path` is protected. It does not have to exist."""
        if not self.globs or not path.is_relative_to(self.workspace) or path.is_relative_to(self.vault):
            return False
        relative = path.relative_to(self.workspace)
        if CACHES.intersection(relative.parts):
            return False
        if any(path.is_relative_to(target) for target in self.link_targets):
            return True
        for root in self.roots:
            if path.is_relative_to(root) and not TOOL_FOLDERS.intersection(path.relative_to(root).parts):
                return self.spec.match_file(relative)
        return False

    def files(self) -> set[Path]:
        """Find the protected files that exist now. A link is followed only if its target is in the workspace."""
        files = set()
        prefix_length = len(str(self.workspace)) + 1
        for root in self.roots:
            if link := first_link(root, self.workspace):
                files.add(link)
            else:
                files |= {Path(path) for path in self._walk(str(root)) if self.spec.match_file(path[prefix_length:])}
        targets = {Path(os.path.realpath(path)) for path in files if path.is_symlink()}
        self.link_targets = {t for t in targets if self.workspace in t.parents and not t.is_relative_to(self.vault)}
        return files | {Path(path) for target in self.link_targets for path in self._walk(str(target))}

    def find_read_only_paths(self) -> None:
        """Set `read_only_paths`. A folder stands for its files if everything in it is protected."""
        paths = set()
        for file in self.files():
            if file.is_symlink():
                continue
            outermost_first = [folder for folder in reversed(file.parents) if self.workspace in folder.parents]
            paths.add(next(filter(self._is_fully_protected, outermost_first), file))
        self.read_only_paths = sorted(paths, key=lambda path: (len(path.parts), path))

    def _is_fully_protected(self, folder: Path) -> bool:
        """Tell whether any file that could be made in `folder` would be protected, by trying two made-up names."""
        has_exceptions = any(glob.startswith("!") for glob in self.globs)
        return not has_exceptions and all(self.covers(folder / name) for name in ("x", "_/y.z"))

    def _is_virtual_environment(self, folder: Path) -> bool:
        return folder.parent == self.workspace and (folder / "pyvenv.cfg").exists()

    def _root(self, glob: str) -> Path:
        """Return the deepest path that holds every match of `glob`."""
        if "/" not in glob.rstrip("/"):
            return self.workspace / glob if glob.rstrip("/") in TOOL_FOLDERS else self.workspace
        before_wildcard = re.split(r"[^/]*[*?\[\\]", glob.strip("/"))[0]
        return self.workspace / before_wildcard

    def _walk(self, path: str) -> Iterator[str]:
        try:
            with os.scandir(path) as listing:
                entries = [entry for entry in listing if entry.name not in CACHES and entry.name not in TOOL_FOLDERS]
        except NotADirectoryError:
            yield path
            return
        except OSError:
            return
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry.path
            elif entry.path != str(self.vault) and not self._is_virtual_environment(Path(entry.path)):
                yield from self._walk(entry.path)


def first_link(path: Path, top: Path) -> Path | None:
    """Return the first symbolic link on the way from `top` down to `path`, if there is one."""
    for candidate in (*reversed(path.parents), path):
        if top in candidate.parents and candidate.is_symlink():
            return candidate
    return None
