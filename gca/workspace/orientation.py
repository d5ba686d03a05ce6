"""Describes the machine, the repository and the top of the workspace, for an agent's first message."""

# The functions of `os.path` are used because, unlike those of Path, they do not raise for a folder that cannot be read.
# ruff: noqa: PTH110, PTH112, PTH113

import os
import platform
from contextlib import suppress
from datetime import date
from pathlib import Path

from gca.core.schema.briefing import Orientation, RepositorySummary
from gca.core.text import clean, one_line
from gca.util.files import CACHES
from gca.util.git import folders_up_to_repository, git_path
from gca.workspace.repository import Repository
from gca.workspace.workspace import Workspace

MAX_NAMES = 40
MAX_NAME_LENGTH = 80
ENVIRONMENT_NAMES = (".venv", "venv", "env", ".env")
PACKAGE_MANAGERS = {
    "uv.lock": "uv",
    "poetry.lock": "poetry",
    "pdm.lock": "pdm",
    "Pipfile.lock": "pipenv",
    "pixi.lock": "pixi",
    "environment.yml": "conda",
    "package-lock.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "deno.lock": "deno",
    "Cargo.toml": "cargo",
    "go.mod": "go",
    "Gemfile": "bundler",
    "composer.json": "composer",
    "pom.xml": "maven",
    "build.gradle": "gradle",
    "build.gradle.kts": "gradle",
    "mix.exs": "mix",
}
# git keeps each of these in its folder while the command is under way.
OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


def read_orientation(workspace: Workspace) -> Orientation:
    folders, names = folders_up_to_repository(workspace.root), _top_level_names(workspace)
    managers = (name for folder in folders for file, name in PACKAGE_MANAGERS.items() if os.path.isfile(folder / file))
    return Orientation(
        date=date.today().isoformat(),
        system=_system(),
        repository=_repository(workspace, folders[-1]),
        names=tuple(
            _tidied(workspace, name) + ("/" if os.path.isdir(workspace.root / name) else "")
            for name in names[:MAX_NAMES]
        ),
        name_count=len(names),
        environment=_environment(workspace, folders),
        package_managers=tuple(dict.fromkeys(managers)),
    )


def _system() -> str:
    name = f"macOS {platform.mac_ver()[0]}" if platform.system() == "Darwin" else platform.system()
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        name = f"{release['NAME']} {release.get('VERSION_ID', '')}"
    return f"{name.strip()}, {platform.machine()}"


def _top_level_names(workspace: Workspace) -> list[str]:
    """List the project's own names, with those that start with a dot last."""
    access = workspace.access
    not_own = {
        path.name for path in (access.vault, *access.hidden, *access.placeholders) if path.parent == workspace.root
    }
    try:
        names = set(os.listdir(workspace.root)) - not_own - CACHES - {".git"}  # noqa: PTH208
    except OSError:
        return []
    return sorted(names, key=lambda name: (name.startswith("."), name.lower(), name))


def _environment(workspace: Workspace, folders: list[Path]) -> str:
    for path in (folder / name for folder in folders for name in ENVIRONMENT_NAMES):
        if os.path.isfile(path / "pyvenv.cfg") and workspace.access.rule(path) != "hide":
            return os.path.relpath(path, workspace.root)
    return ""


def _repository(workspace: Workspace, root: Path) -> RepositorySummary | None:
    if not (git_folder := git_path(workspace.root, "--git-dir")):
        return None
    repository = Repository(workspace.root)
    return RepositorySummary(
        root=os.path.relpath(root, workspace.root),
        branch=_tidied(workspace, repository.branch()),
        operation=next((name for file, name in OPERATIONS.items() if os.path.exists(git_folder / file)), ""),
        uncommitted=_count_uncommitted(workspace, repository),
    )


def _count_uncommitted(workspace: Workspace, repository: Repository) -> int | None:
    """Ask `git status`, which must run no filter.

    `Repository` turns off the filters that the config names. So git stays out of submodules, which have configs of
    their own, and is not asked at all if a background job could add a filter to the config meanwhile.
    """
    config, vault = git_path(workspace.root, "--git-path", "config"), workspace.access.vault
    if not config or workspace.access.can_change(config):
        return None
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=all")
    without_vault = (
        [f":(exclude,literal){vault.relative_to(workspace.root)}"] if workspace.root in vault.parents else []
    )
    listing = repository.try_git("status", *options, "--", ".", *without_vault)
    return None if listing is None else listing.count("\0")


def _tidied(workspace: Workspace, name: str) -> str:
    return one_line(workspace.secrets.mask(clean(name)), MAX_NAME_LENGTH)
