"""Expands the variables that MCP clients allow in a server's entry."""

import os
import re
from pathlib import Path

_REFERENCE = re.compile(
    r"""
    \$\{ (?:env:)? (?P<name>\w+|/) (?: :- (?P<default>[^}]*) )? \}
    | \{env: (?P<opencode>\w+) \}
    | (?P<unsupported> \$\{ (?:input:|command:|config:|file:|workspaceFolder:|user_config\.) [^}]* \} | \{file:[^}]*\} )
    """,
    re.VERBOSE,
)
# Gemini CLI needs no braces. Only a whole word in capitals counts, so that a `$` in a password is left alone.
_BARE_REFERENCE = re.compile(r"(?<!\S)\$([A-Z_][A-Z0-9_]*)(?!\S)")


class Variables:
    """The environment's variables, and those that the clients define themselves."""

    def __init__(self, file: Path, workspace: Path) -> None:
        plugin = file.parent.parent if file.parent.name == ".claude-plugin" else file.parent
        defined = {
            "workspaceFolder workspaceRoot workspacePath cwd CLAUDE_PROJECT_DIR": workspace,
            "workspaceFolderBasename": workspace.name,
            "CLAUDE_PLUGIN_ROOT extensionPath": plugin,
            "userHome": Path.home(),
            "pathSeparator /": "/",
        }
        self._values = {name: str(value) for names, value in defined.items() for name in names.split()} | os.environ

    def get(self, name: str) -> str | None:
        return self._values.get(name)

    def require(self, name: str) -> str:
        if name not in self._values:
            raise ValueError(f"It uses ${{{name}}}, which is not set. Export it")
        return self._values[name]

    def expand(self, text: str) -> str:
        return _REFERENCE.sub(self._value_of, text)

    def expand_value(self, text: str) -> str:
        """Expand the value of a variable or a header. Unlike an argument, it is no shell's code, so `$NAME` counts.

        A `$NAME` that is not set stays as it is, because it may be a password or a price.
        """
        braced = _BARE_REFERENCE.sub(lambda bare: f"${{{bare[1]}}}" if bare[1] in self._values else bare[0], text)
        return self.expand(braced)

    def _value_of(self, reference: re.Match[str]) -> str:
        if reference["unsupported"]:
            raise ValueError(f"It uses {reference[0]}, which only its own client can fill in. Write ${{NAME}} there")
        name, default = reference["name"] or reference["opencode"], reference["default"]
        return self.require(name) if default is None else self.get(name) or default
