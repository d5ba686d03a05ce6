"""Sets a mission's access rules, and turns the sandbox on if the settings ask for it and the machine allows it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gca.core.schema.settings import Settings
from gca.errors import BadInput
from gca.sandbox.access import SYSTEM_TEMP, Access, cache_folder, credential_paths
from gca.sandbox.operator_code import protect_operator_code, replacement_caches
from gca.sandbox.programs import NoSandbox, enable_sandbox
from gca.sandbox.protected import Protected
from gca.shell.runner import Shell
from gca.shell.secrets import Secrets
from gca.store.layout import Store
from gca.store.temp_folder import temp_folder
from gca.util.git import git_path
from gca.vault.layout import Vault
from gca.vault.settings import hidden_paths


class SandboxStatus(NamedTuple):
    is_on: bool
    description: str
    """This text is shown to the operator, and the journal keeps it as `Setup.sandbox`."""


def mission_access(vault: Vault, store: Store, settings: Settings, protected: Protected) -> Access:
    workspace = protected.workspace
    access = Access(workspace, vault.root, temp_folder(store), protected)
    with contextlib.suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
    access.set_rule("read", *_needed_folders_in_system_temp(workspace))
    access.set_rule("hide", *credential_paths(), *hidden_paths(vault, settings))
    writable = [vault.resolve(path) for path in settings.writable]
    access.set_rule("write", workspace, access.temp, cache_folder(), *writable)
    access.set_rule("read", vault.root, store.root)
    access.set_rule("read", *(vault.resolve(path) for path in (settings.mcp, settings.prompts) if path))
    if not vault.scratch.is_symlink():
        access.set_rule("write", vault.scratch)
    protect_operator_code(access, settings)
    return access


def _needed_folders_in_system_temp(workspace: Path) -> list[Path]:
    """List the folders under /tmp that commands need: the home folder, programs on the PATH and git's directory.

    The sandbox has a /tmp of its own, so these would be missing from it unless they had a rule.
    """
    folders = [Path.home(), *(Path(folder).parent for folder in os.get_exec_path())]
    if git_folder := git_path(workspace, "--git-common-dir"):
        folders.append(git_folder)
    return [folder for folder in folders if SYSTEM_TEMP in folder.parents and workspace not in folder.parents]


def sandbox_warnings(access: Access) -> Iterator[str]:
    """Yield a warning for each kind of ordinary work that the sandbox would prevent."""
    yield from dict.fromkeys(access.warnings)
    needed_folders = {"git cannot stage or commit": git_path(access.workspace, "--git-common-dir")}
    if (access.workspace / "Cargo.toml").exists():
        needed_folders["cargo cannot fetch crates"] = Path(
            os.environ.get("CARGO_HOME") or Path.home() / ".cargo"
        ).resolve()
    for problem, folder in needed_folders.items():
        if folder and access.rule(folder) != "write":
            yield f'In the sandbox, {problem}. To allow it, add writable = ["{folder}"] to System/gca.toml.'


def command_environment(vault: Vault, access: Access, secrets: Secrets) -> dict[str, str]:
    """Return the environment variables for an agent's commands, and for checks."""
    # npm would keep its cache in the home folder, which the sandbox makes read-only.
    environment = {"npm_config_cache": str(cache_folder() / "npm")} | secrets.environment_without_keys()
    if access.workspace in vault.root.parents and not (access.workspace / ".git").exists():
        # If an agent runs `git init`, the new repository has to ignore the vault from the start.
        template = vault.store.git_template
        vault.exclude_in(template / "info" / "exclude", access.workspace)
        environment["GIT_TEMPLATE_DIR"] = str(template)
    return environment | replacement_caches(access) | {"TMPDIR": str(access.temp)}


def start_sandbox(shell: Shell, access: Access, store: Store, settings: Settings) -> SandboxStatus:
    """Put the shell's commands in the sandbox if that is wanted and possible. Raise if it is required and is not."""
    try:
        if settings.sandbox == "off":
            raise NoSandbox("by your choice")
        name = enable_sandbox(shell, access, store.root, network=settings.network)
    except NoSandbox as reason:
        if settings.sandbox == "required" or not settings.network:
            if settings.network:
                required_by, flag_to_use = "The mission", "--sandbox auto"
            else:
                required_by, flag_to_use = "--no-network", "--network"
            raise BadInput(
                f"{required_by} needs the sandbox, which is off: {reason}. "
                f"On Linux it needs bubblewrap and user namespaces. To run without it, use {flag_to_use}."
            ) from reason
        return SandboxStatus(False, f"off: {reason}")
    return SandboxStatus(True, f"{name}, network {'on' if settings.network else 'off'}")
