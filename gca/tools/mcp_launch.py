"""Chooses how to start an MCP server: outside the sandbox, or inside it if it would run an agent's code."""

import os
import shutil
from pathlib import Path

from gca.sandbox.access import Access
from gca.sandbox.operator_code import protect_uv_cache, replacement_caches
from gca.sandbox.operator_commands import agent_code_in, needs_safe_python_path, runs_uv
from gca.shell.process import sandboxed
from gca.shell.runner import Shell
from gca.tools.mcp_config import ServerConfig
from gca.util.trusted import trusted_path


class Launcher:
    def __init__(self, config: ServerConfig, shell: Shell, access: Access) -> None:
        self._config, self._shell, self._access = config, shell, access
        self.folder = shell.folder
        # The program is looked up once, so that a restart cannot find one that an agent has added since.
        found = shutil.which(config.command, path=config.env.get("PATH")) if "/" not in config.command else None
        self._argv = [found or config.command, *config.args]
        self._agent_code = self._find_agent_code()
        if runs_uv(self._argv) and shell.wrap_in_sandbox and not self._is_sandboxed():
            protect_uv_cache(access)
            shell.environment = {**shell.environment, **replacement_caches(access)}

    def warnings(self) -> list[str]:
        if self._config.sandbox is not None or not self._is_sandboxed():
            return []
        return [
            f"The MCP server {self._config.name} runs in the sandbox, because agents can write {self._agent_code}. "
            'Add "sandbox": true to its entry to accept that, or false to give it, and their code, your rights.'
        ]

    def command(self) -> tuple[list[str], dict[str, str]]:
        """Return the command line for one start, and the variables to add to the few that the SDK passes on."""
        self._agent_code = self._agent_code or self._find_agent_code()
        if self._shell.wrap_in_sandbox and self._is_sandboxed():
            return sandboxed(self._argv, {**self._shell.environment, **self._config.env}, self._shell.wrap_in_sandbox)
        if self._agent_code:  # It runs the project's code by the operator's choice, so it needs the project's PATH.
            return self._argv, self._config.env
        variables = {"PATH": trusted_path()}
        if needs_safe_python_path(self._argv, self.folder, self._access):
            variables["PYTHONSAFEPATH"] = "1"
        return self._argv, variables | self._access.without_agent_code(self._config.env)

    def _is_sandboxed(self) -> bool:
        wanted = bool(self._agent_code) if self._config.sandbox is None else self._config.sandbox
        return wanted and bool(self._config.command and self._shell.wrap_in_sandbox)

    def _find_agent_code(self) -> Path | None:
        if not self._config.command:
            return None
        kept = self._access.without_agent_code(self._config.env)
        for name, value in self._config.env.items():
            if name != "PATH" and (removed := set(value.split(os.pathsep)) - set(kept.get(name, "").split(os.pathsep))):
                return self.folder / min(removed)
        return agent_code_in(self._argv, self.folder, self._access)
