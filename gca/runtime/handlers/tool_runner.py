"""Runs an agent's tool call, and undoes anything that it did to protected files."""

import dataclasses
import time
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from gca.core.policy.budget import max_step_seconds
from gca.core.schema import records as r
from gca.core.state.generation import State
from gca.core.templates import RenderResult
from gca.runtime.output_clipper import OutputClipper
from gca.runtime.seen_lines import SeenLines
from gca.tools.context import ToolContext
from gca.tools.toolbox import Toolbox
from gca.vault.knowledge import Knowledge
from gca.vault.layout import Vault
from gca.workspace.workspace import Workspace


@dataclass(frozen=True)
class ToolRunner:
    toolbox: Toolbox
    workspace: Workspace
    vault: Vault
    knowledge: Knowledge
    render_result: RenderResult
    clipper: OutputClipper
    seen_lines: SeenLines

    def run(self, decision: r.RunTool, state: State) -> r.ToolRan:
        workspace, vault, started = self.workspace, self.vault, time.monotonic()
        context = ToolContext(
            workspace,
            vault,
            self.knowledge,
            self.render_result,
            state.mission,
            decision.tokens,
            max_step_seconds(state),
        )
        changed = [] if workspace.sandbox.is_on else workspace.undo_tampering(quick=True)
        # A reviewer judges the work alone, so it cannot see the vault, which holds what the agents said about it.
        hidden = (vault.root, vault.scratch, vault.store.root) if state.helper_role == "review" else ()
        with workspace.access.hiding(*hidden):
            raw = self.toolbox.run(decision.call, context)
        if changed := changed + workspace.undo_tampering(after_command=True, quick=True):
            raw = dataclasses.replace(raw, text="\n".join([raw.text, *self._describe(changed)]))
        output = self.clipper.clip(raw, decision.tokens, started, state.mission.generation)
        if not state.assignment:
            output = replace(output, reading=self.seen_lines.measure(output, state.mission.generation))
        return r.ToolRan(output)

    def _describe(self, changed: list[str]) -> Iterator[str]:
        """Tell the agent which of the changed files were put back, and which could not be."""
        names, not_undone = dict.fromkeys(changed), self.workspace.guard.not_undone
        if paths := [name for name in names if name not in not_undone]:
            yield self.render_result("undone", paths=paths)
        if paths := [name for name in names if name in not_undone]:
            yield self.render_result("not_undone", paths=paths)
