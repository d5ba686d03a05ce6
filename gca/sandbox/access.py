"""Holds the rules for what an agent may read and write. The file tools and the sandbox both follow them."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gca.errors import ToolError
from gca.sandbox.protected import Protected

Rule = Literal["write", "read", "hide"]
SYSTEM_TEMP = Path("/tmp")
CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .docker .config/gcloud .config/gh .config/glab-cli .config/op .config/rclone
    .config/anthropic .claude .claude.json .codex .netrc .git-credentials .config/git/credentials .npmrc .pypirc .pgpass
    .cargo/credentials .cargo/credentials.toml .cache/huggingface/token .cache/huggingface/stored_tokens .vault-token
    .terraform.d .password-store .local/share/keyrings .mozilla .config/google-chrome .config/chromium Library/Keychains
"""
# These sockets are hidden, because a command that can reach one can run anything outside the sandbox.
SOCKETS = ("/run/user", "/run/dbus", "/run/systemd/private", "/run/docker.sock", "/run/containerd", "/run/podman")


@dataclass
class Access:
    """Maps resolved paths to rules. Of two rules that cover a path the deeper wins. A path with none can be read."""

    workspace: Path
    vault: Path
    temp: Path
    protected: Protected
    rules: dict[Path, Rule] = field(default_factory=dict)
    private_temp: bool = False
    """If this is true, commands see `temp` in place of /tmp."""
    git_folders: set[Path] = field(default_factory=set)
    """These are the writable git folders that existed when the run started."""
    warnings: list[str] = field(default_factory=list)
    """These say where the rules get in an agent's way, or cannot hold."""

    def set_rule(self, rule: Rule, *paths: Path | str) -> None:
        added = {Path(os.path.realpath(path)): rule for path in paths}
        self.rules = dict(sorted((self.rules | added).items(), key=lambda item: len(item[0].parts)))

    @contextmanager
    def temporarily(self, rule: Rule, *paths: Path) -> Iterator[None]:
        before = self.rules
        if paths:
            self.set_rule(rule, *paths)
        try:
            yield
        finally:
            self.rules = before

    def hiding(self, *paths: Path) -> AbstractContextManager[None]:
        return self.temporarily("hide", *paths)

    @property
    def hidden(self) -> list[Path]:
        return [path for path, rule in self.rules.items() if rule == "hide"]

    def rule(self, path: Path) -> Rule | None:
        """Return the deepest rule that covers `path`, if there is one."""
        for candidate in (path, *path.parents):
            if candidate in self.rules:
                return self.rules[candidate]
        return None

    def for_reading(self, name: str) -> Path:
        """Resolve a path that an agent gave, and raise if the agent may not read it."""
        given = Path(name).expanduser()
        if given.parts[:1] in (("$TMPDIR",), ("${TMPDIR}",)):  # The system prompt calls the temp folder this.
            given = self.temp.joinpath(*given.parts[1:])
        path = (self.workspace / given).resolve()
        if self.private_temp and path.is_relative_to(SYSTEM_TEMP) and self.rule(path) is None:
            path = (self.temp / path.relative_to(SYSTEM_TEMP)).resolve()
        if self.rule(path) == "hide":
            raise ToolError("hidden", path=name)
        return path

    def for_writing(self, name: str) -> Path:
        """Resolve a path that an agent gave, and raise if the agent may not write it."""
        path = self.for_reading(name)
        if self.protected.covers(path):
            raise ToolError("protected", path=name)
        if self.rule(path) != "write":
            raise ToolError("read_only", path=name, temp=self.temp)
        return path


def cache_folder() -> Path:
    usual = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    named = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return named if named.is_absolute() else usual


def credential_paths() -> list[Path]:
    return [*(Path.home() / name for name in CREDENTIALS.split()), *map(Path, SOCKETS)]
