"""Puts the tools together for one run, and runs calls and checks under the guard."""

import dataclasses
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from msgspec.structs import replace

from gca.core.schema.messages import ToolCall
from gca.core.schema.mission import CheckResult, Output, Verdict
from gca.core.schema.setup import MIN_LIFESPAN_ALL_TOOLS
from gca.core.templates import render
from gca.models.tokens import token_counter
from gca.runtime.config import RunConfig
from gca.runtime.handlers.plan import Planning
from gca.sandbox.access import cache_folder
from gca.sandbox.guard import Guard
from gca.sandbox.mission_rules import OFF, confine, mission_access
from gca.sandbox.protected import Protected
from gca.shell.jobs import Jobs
from gca.shell.runner import Shell
from gca.shell.secrets import Secrets
from gca.store.outputs import Outputs
from gca.tools import RawOutput, Tool, ToolError
from gca.tools.files import Files
from gca.tools.function import FunctionTool
from gca.tools.knowledge import Knowledge
from gca.tools.search import Search
from gca.tools.toolbox import Toolbox
from gca.vault.layout import Vault

Warn = Callable[[str], None]


class Workbench:
    def __init__(
        self, vault: Vault, store: Path, cleared: RunConfig, stop: threading.Event, warn: Warn, held: ExitStack
    ) -> None:
        settings, workspace = cleared.settings, cleared.workspace
        self.templates, self.warn = cleared.templates, warn
        self.secrets = Secrets([settings.api_key_env, settings.shadow_api_key_env, settings.delegate_api_key_env])
        protected = Protected(workspace, cleared.objective.protect, vault.root)
        self.guard = Guard(vault, store, protected)
        self.access = mission_access(vault, store, settings, protected)
        # npm keeps its cache in the home folder, which is read-only.
        environment = (
            {"npm_config_cache": str(cache_folder() / "npm")}
            | self.secrets.environment()
            | _git_environment(vault, store, workspace)
        )
        self.shell = Shell(
            workspace, environment | {"TMPDIR": str(self.access.temp)}, self.say, self.secrets.mask, stop
        )
        self.sandbox = confine(self.shell, self.access, store, settings)
        protected.find_covering()
        self.jobs = Jobs(self.shell, store / "last-job")
        self.knowledge = knowledge = Knowledge(vault, store, self.access, self.shell, warn)
        files, outputs = Files(self.access, self.say, knowledge.present), Outputs(store, settings.output_quota)
        self.planning = Planning(vault, self.say, self.guard.accept_operator)
        self._vault_paths = (vault.root, vault.scratch, store)
        roomy = settings.lifespan_for(cleared.models.primary.info) >= MIN_LIFESPAN_ALL_TOOLS
        functions: list[Callable[..., object]] = [self.jobs.bash if roomy else self.shell.bash]
        functions += [files.read_file, files.write_file, files.edit_file, Search(self.access, self.shell).search]
        if roomy:
            functions += [self.jobs.job, knowledge.remember, knowledge.recall, knowledge.save_skill]
        functions.append(self.planning.plan)
        self.absent_servers: list[str] = []
        self.toolbox = Toolbox(
            [*map(FunctionTool, functions), *cleared.tools, *self._start_servers(cleared, store, stop, held)],
            self.say,
            self.secrets.mask,
            token_counter(),
            lambda data: outputs.put(knowledge.generation, data),
        )

    def _start_servers(self, cleared: RunConfig, store: Path, stop: threading.Event, held: ExitStack) -> Iterator[Tool]:
        for config in cleared.servers:
            from gca.tools.mcp import Server  # asyncio is slow to load

            server = Server(config, cleared.workspace, store / "mcp.log", cleared.settings.mcp_timeout, stop)
            try:
                yield from held.enter_context(closing(server)).tools()
            except ToolError as refusal:
                self.absent_servers.append(
                    f"The MCP server {config.name} did not start, so its tools are left out: "
                    f"{self.secrets.mask(str(refusal.values['error']))}. See {server.log}."
                )

    def say(self, name: str, /, **values: object) -> str:
        return render(self.templates, f"results.{name}", **values)

    def run(self, call: ToolCall, room: int, *, cold: bool = False) -> Output:
        """A `cold` call cannot see the vault, which holds the transcripts."""
        started = time.monotonic()
        undone = self.settle() if self.sandbox.startswith(OFF) else []
        with self.access.hiding(*self._vault_paths if cold else ()):
            printed = self.toolbox.run(call, room)
        if undone := undone + self.settle(after_command=True):
            printed = dataclasses.replace(printed, text=f"{printed.text}\n{self.say('undone', paths=undone)}")
        return self._fit(printed, room, started)

    def check(self, commands: tuple[str, ...], room: int, timeout: float) -> Verdict:
        """Run checks, with the protected files confirmed before and after."""
        tampered, results = self.settle(), []
        for command in commands:
            started = time.monotonic()
            printed = self.shell.run("set -e; " * ("\n" in command) + command, timeout)  # every line has to pass
            results.append(CheckResult(command, self._fit(printed, room // len(commands), started)))
            if self.shell.stop.is_set():
                break
        # A test suite may leave files of its own among the protected ones. They go, but fail nothing.
        tampered += [name for name in self.settle(after_command=True) if name in self.guard.protected.pins]
        return Verdict(tuple(results), tuple(dict.fromkeys(tampered)))

    def _fit(self, printed: RawOutput, room: int, started: float) -> Output:
        return replace(self.toolbox.fit(printed, room, started), jobs=self.jobs.running)

    def settle(self, *, after_command: bool = False) -> list[str]:
        """Undo changes to what is protected. Rules and settings may change, if only the operator can have done it."""
        if not self.sandbox.startswith(OFF) or not (after_command or self.jobs.jobs):
            self.guard.accept_operator()
        return self.guard.undo(self.warn)


def _git_environment(vault: Vault, store: Path, workspace: Path) -> dict[str, str]:
    """If the agent makes the workspace a repository, that must leave the vault out from its first command."""
    if workspace not in vault.root.parents or (workspace / ".git").exists():
        return {}
    vault.exclude_in(store / "git-template" / "info" / "exclude", workspace)
    return {"GIT_TEMPLATE_DIR": str(store / "git-template")}
