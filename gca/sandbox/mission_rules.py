"""Sets a mission's access rules, and engages the sandbox as far as the settings ask and the machine allows."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gca.core.schema.settings import Settings
from gca.errors import BadInput
from gca.sandbox.access import SYSTEM_TEMP, Access, cache_folder, credentials, run_by_others
from gca.sandbox.programs import NoSandbox, engage
from gca.sandbox.protected import Protected
from gca.shell.runner import Shell
from gca.shell.secrets import Secrets
from gca.store.layout import Store
from gca.util.git import git_path
from gca.vault.layout import Vault
from gca.workspace.location import hidden_paths, temp_folder


class SandboxStatus(NamedTuple):
    is_on: bool
    description: str
    """The words for a person, which the journal keeps as `Setup.sandbox`."""


def mission_access(vault: Vault, store: Store, settings: Settings, protected: Protected) -> Access:
    workspace = protected.workspace
    access = Access(workspace, vault.root, temp_folder(store), protected)
    with contextlib.suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
    # The sandbox has a /tmp of its own, which must not take away the home folder or programs on the PATH.
    repository = filter(None, [git_path(workspace, "--git-common-dir")])
    programs = (Path(folder).parent for folder in os.get_exec_path())
    access.allow(
        "read",
        *(p for p in (Path.home(), *programs, *repository) if SYSTEM_TEMP in p.parents and workspace not in p.parents),
    )
    access.allow("hide", *credentials(), *hidden_paths(vault, settings))
    access.allow("write", workspace, access.temp, cache_folder(), *(vault.resolve(path) for path in settings.writable))
    access.allow("read", vault.root, store.root, *run_by_others(workspace))
    access.allow("read", *(vault.resolve(path) for path in (settings.mcp, settings.prompts) if path))
    if not vault.scratch.is_symlink():
        access.allow("write", vault.scratch)
    return access


def sandbox_warnings(access: Access) -> Iterator[str]:
    """Ordinary work that the sandbox would get in the way of."""
    needs = {"git cannot stage or commit": git_path(access.workspace, "--git-common-dir")}
    if (access.workspace / "Cargo.toml").exists():
        needs["cargo cannot fetch crates"] = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo").resolve()
    for what, folder in needs.items():
        if folder and access.rule(folder) != "write":
            yield f'In the sandbox, {what}. To allow it, add writable = ["{folder}"] to System/gca.toml.'


def command_environment(vault: Vault, access: Access, secrets: Secrets) -> dict[str, str]:
    """The environment variables for an agent's commands, and for checks."""
    # npm would keep its cache in the home folder, which the sandbox makes read-only.
    environment = {"npm_config_cache": str(cache_folder() / "npm")} | secrets.environment_without_keys()
    if access.workspace in vault.root.parents and not (access.workspace / ".git").exists():
        # If an agent runs `git init`, the new repository has to ignore the vault from the start.
        template = vault.store.git_template
        vault.exclude_in(template / "info" / "exclude", access.workspace)
        environment["GIT_TEMPLATE_DIR"] = str(template)
    return environment | {"TMPDIR": str(access.temp)}


def start_sandbox(shell: Shell, access: Access, store: Store, settings: Settings) -> SandboxStatus:
    """Put the shell's commands in the sandbox if that is wanted and possible. Raise if it is required and is not."""
    try:
        if settings.sandbox == "off":
            raise NoSandbox("by your choice")
        name = engage(shell, access, store.root, network=settings.network)
    except NoSandbox as reason:
        if settings.sandbox == "required" or not settings.network:
            wanted, way_out = ("The mission", "--sandbox auto") if settings.network else ("--no-network", "--network")
            raise BadInput(
                f"{wanted} needs the sandbox, which is off: {reason}. "
                f"On Linux it needs bubblewrap and user namespaces. To run without it, use {way_out}."
            ) from reason
        return SandboxStatus(False, f"off: {reason}")
    return SandboxStatus(True, f"{name}, network {'on' if settings.network else 'off'}")
