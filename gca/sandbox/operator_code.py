"""Finds the paths that hold code which runs as the operator. Agents may only read them."""

from collections.abc import Iterator
from pathlib import Path

from gca.util.git import git_path


def hook_and_config_paths(workspace: Path) -> Iterator[Path]:
    """Yield the paths that can hold code which git or Obsidian would later run as the operator.

    A missing hooks folder in the workspace is created, because only a path that exists can be made read-only.
    """
    yield workspace / ".obsidian"
    git_folder = git_path(workspace, "--git-common-dir")
    if not git_folder:
        return
    if (workspace / ".git").is_file():
        yield workspace / ".git"
    submodules = [config.parent for config in git_folder.glob("modules/**/config")]
    for repository in (git_folder, *submodules):
        if repository.is_relative_to(workspace):
            (repository / "hooks").mkdir(exist_ok=True)
        yield from (repository / name for name in ("hooks", "config", "config.worktree"))
    hooks = git_path(workspace, "--git-path", "hooks")
    if hooks and not workspace.is_relative_to(hooks):
        if hooks.is_relative_to(workspace) and not hooks.exists():
            hooks.mkdir(parents=True)
        yield hooks
