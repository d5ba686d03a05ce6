"""Chooses how to start an MCP server: outside the sandbox, or inside it if it would run an agent's code."""

import io
import os
import re
import shlex
import shutil
from pathlib import Path

from gca.errors import BadInput
from gca.sandbox.access import Access
from gca.sandbox.operator_code import protect_uv_cache, replacement_caches
from gca.sandbox.operator_commands import agent_code_in, needs_safe_python_path, runs_uv
from gca.shell.process import sandboxed
from gca.shell.runner import Shell
from gca.tools.mcp_entry import ServerConfig
from gca.util.trusted import trusted_path
from gca.vault.notes import read_text

# A server needs these variables to get through a proxy, and the SDK passes none of them on.
_NETWORK_VARIABLE = re.compile(
    r"(?i:(https?|all|no)_proxy|npm_config_cafile)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|PIP_CERT|"
    r"GIT_SSL_CAINFO|NODE_(EXTRA_CA_CERTS|USE_ENV_PROXY|USE_SYSTEM_CA)|UV_(NATIVE_TLS|SYSTEM_CERTS)"
)
# This runs inside the sandbox. An agent may have written the variables of an `envFile`, so they stay packed in one
# variable until then, and cannot affect the programs that set up the sandbox.
_ENTER = 'cd "$0" && eval "unset GCA_EXPORTS; $GCA_EXPORTS" && exec "$@"'


class Launcher:
    def __init__(self, config: ServerConfig, shell: Shell, access: Access) -> None:
        """Raise `BadInput` if the server's `cwd` or `envFile` cannot be used."""
        self._config, self._shell, self._access = config, shell, access
        self.folder = self._path(config.cwd)
        if config.command and not os.path.isdir(self.folder):  # noqa: PTH112  (pathlib's can raise)
            raise BadInput(f"Its `cwd`, {self.folder}, is not a folder. Create it.")
        self._env_file = self._path(config.env_file) if config.env_file and config.command else None
        self._from_file = self._read_env_file(self._env_file) if self._env_file else {}
        self._env = self._from_file | config.env
        # The program is looked up once, so that a restart cannot find one that an agent has added since.
        program = os.path.expanduser(config.command)  # noqa: PTH111
        found = shutil.which(program, path=self._env.get("PATH")) if "/" not in program else None
        self._argv = [os.path.abspath(found) if found else program, *config.args]  # noqa: PTH100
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
        shell = self._shell
        if shell.wrap_in_sandbox and self._is_sandboxed():
            exports = "\n".join(f"export {name}={shlex.quote(value)}" for name, value in self._from_file.items())
            variables = {**shell.environment, **self._config.env, "GCA_EXPORTS": exports}
            return sandboxed(["/bin/sh", "-c", _ENTER, str(self.folder), *self._argv], variables, shell.wrap_in_sandbox)
        variables = {name: value for name, value in shell.environment.items() if _NETWORK_VARIABLE.fullmatch(name)}
        if self._agent_code:  # It runs the project's code by the operator's choice, so it needs the project's PATH.
            return self._argv, variables | self._env
        variables = {name: value for name, value in variables.items() if not self._names_agent_file(name, value)}
        variables["PATH"] = trusted_path()
        if needs_safe_python_path(self._argv, self.folder, self._access):
            variables["PYTHONSAFEPATH"] = "1"
        return self._argv, variables | self._access.without_agent_code(self._env)

    def _path(self, given: str) -> Path:
        """A relative path starts from the workspace. `..` is removed, because an agent could change where it leads."""
        return Path(os.path.normpath(self._shell.folder / os.path.expanduser(given)))  # noqa: PTH111

    def _names_agent_file(self, name: str, value: str) -> bool:
        """Tell whether a variable names certificates that agents can change, and so decide whom the server trusts."""
        is_path = re.search("FILE|DIR|BUNDLE|CAINFO|PIP_CERT|CA_CERTS", name.upper())
        return bool(is_path) and any(self._access.can_change(self.folder / part) for part in value.split(os.pathsep))

    def _read_env_file(self, path: Path) -> dict[str, str]:
        import dotenv

        if self._access.is_behind_agent_link(path) and not self._access.can_read(path):
            raise BadInput(f"Its `envFile`, {path}, is a link to a hidden file. Name that file itself.")
        # Nothing is interpolated, because an agent could then name a variable that holds a key.
        values = dotenv.dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
        return {
            name: value
            for name, value in values.items()
            if value is not None and name.isascii() and name.isidentifier() and name not in self._config.env
        }

    def _is_sandboxed(self) -> bool:
        wanted = bool(self._agent_code) if self._config.sandbox is None else self._config.sandbox
        return wanted and bool(self._config.command and self._shell.wrap_in_sandbox)

    def _find_agent_code(self) -> Path | None:
        access = self._access
        if not self._config.command:
            return None
        if self._env_file and access.can_change(self._env_file):  # A variable such as NODE_OPTIONS can load code.
            return self._env_file
        if self._config.cwd and access.is_behind_agent_link(self.folder):  # An agent could point it anywhere.
            return self.folder
        kept = access.without_agent_code(self._env)
        for name, value in self._env.items():
            if name != "PATH" and (removed := set(value.split(os.pathsep)) - set(kept.get(name, "").split(os.pathsep))):
                return self.folder / min(removed)
        return agent_code_in(self._argv, Path(os.path.realpath(self.folder)), access)
