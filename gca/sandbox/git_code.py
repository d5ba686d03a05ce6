"""Finds the files that tell git what to run: hooks, config, and the files that say where those are.

The repositories are read as plain files, so one that git refuses to open is covered too.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from gca.util.files import unused_path
from gca.util.git import GitFailed, git

_PATH_SETTINGS = r"^(include\.path|includeif\..*\.path|core\.hookspath)$"


def find_work_trees(workspace: Path) -> list[Path]:
    """List the top folder of the workspace's repository, and then that of each repository in the workspace."""
    around = [folder for folder in (workspace, *workspace.parents) if os.path.lexists(folder / ".git")][:1]
    inside = []
    for folder, subfolders, files in os.walk(workspace):
        if ".git" in subfolders or ".git" in files:
            inside.append(Path(folder))
            subfolders[:] = [name for name in subfolders if name != ".git"]
    inside.sort(key=lambda folder: (len(folder.parts), folder))
    return [top for top in dict.fromkeys([*around, *inside]) if os.path.isdir(git_folders(top)[0])]  # noqa: PTH112


def git_folders(top: Path) -> list[Path]:
    """List a work tree's git folder and the one that it shares, with those of their submodules and linked worktrees."""
    own = Path(os.path.realpath(_path_in(top / ".git", "gitdir: ") or top / ".git"))
    shared = Path(os.path.realpath((_is_linked(own) and _path_in(own / "commondir")) or own))
    return list(dict.fromkeys([own, *_git_folders_from(shared)]))


def linked_work_tree(folder: Path) -> Path | None:
    """If a git folder is a linked worktree's, return the top folder of that worktree."""
    git_file = _path_in(folder / "gitdir") if _is_linked(folder) else None
    return git_file and Path(os.path.realpath(git_file.parent))


def code_paths(top: Path) -> tuple[list[Path], list[Path]]:
    """Return the files, and the hook folders, from which git takes code or settings in a work tree.

    Some of them may not exist.
    """
    files = [top / ".git"] if os.path.isfile(top / ".git") else []  # noqa: PTH113
    configs, hook_folders = _personal_configs(), []
    for folder in git_folders(top):
        if _is_linked(folder):
            files += [folder / "commondir", folder / "gitdir"]
        else:
            configs.append(folder / "config")
            hook_folders.append(folder / "hooks")
        shared = folder.parent.parent if _is_linked(folder) else folder
        if "worktreeconfig" in _text_of(shared / "config").lower():
            configs.append(folder / "config.worktree")
    seen = set()
    for config in configs:  # The list grows as includes are found.
        if (real := os.path.realpath(config)) not in seen:
            seen.add(real)
            files.append(config)
            for name, path in _path_settings(config):
                if name == "core.hookspath":
                    hook_folders.append(top / path)
                else:
                    configs.append(config.parent / path)
    for folder in hook_folders:
        with contextlib.suppress(OSError):
            files += [hook for hook in folder.iterdir() if hook.is_symlink()]
    return files, [folder for folder in hook_folders if not top.is_relative_to(os.path.realpath(folder))]


def set_aside_redirects(folders: Iterable[Path]) -> list[Path]:
    """Rename each `commondir` file that was added to one of these git folders, and return the new paths.

    Such a file makes git take its hooks and config from another folder. Only a linked worktree has one. The sandbox
    cannot forbid it, because only a path that exists can be made read-only.
    """
    moved = []
    for folder in folders:
        if os.path.lexists(folder / "commondir") and not _is_linked(folder):
            with contextlib.suppress(OSError):
                moved.append((folder / "commondir").rename(unused_path(folder / "commondir.set-aside")))
    return moved


def _git_folders_from(folder: Path) -> Iterator[Path]:
    yield folder
    for kind in ("modules", "worktrees"):
        for path, subfolders, files in os.walk(folder / kind):  # A submodule's name can have slashes in it.
            if "HEAD" in files:
                subfolders.clear()
                yield from _git_folders_from(Path(path))


def _is_linked(folder: Path) -> bool:
    """Tell whether a git folder is a linked worktree's. This goes by its path, which agents cannot change."""
    return folder.parent.name == "worktrees" and folder.name != ".git" and folder.parent.parent.name != "modules"


def _personal_configs() -> list[Path]:
    settings_folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    named = [Path(path).absolute() for name in ("GLOBAL", "SYSTEM") if (path := os.environ.get(f"GIT_CONFIG_{name}"))]
    usual = (Path("/etc/gitconfig"), Path.home() / ".gitconfig", settings_folder / "git" / "config")
    return [*named, *filter(os.path.lexists, usual)]


def _path_settings(config: Path) -> list[tuple[str, str]]:
    """Return a config file's includes and hook folders. An include counts even if its condition is false for now."""
    if not re.search("include|hookspath", _text_of(config), re.IGNORECASE):
        return []
    try:
        listing = git("config", "--file", config, "-z", "--path", "--get-regexp", _PATH_SETTINGS, cwd=Path("/"))
    except GitFailed:  # It has no such setting, or git cannot read it.
        return []
    entries = (os.fsdecode(entry).partition("\n") for entry in listing.split(b"\0"))
    return [(name, path) for name, _, path in entries if path]


def _path_in(file: Path, prefix: str = "") -> Path | None:
    """Return the path that a file such as `.git` or `commondir` holds."""
    text = _text_of(file).rstrip("\r\n")
    return file.parent / text.removeprefix(prefix) if text and text.startswith(prefix) and "\0" not in text else None


def _text_of(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes()) if file.is_file() else ""
    except OSError:
        return ""
