"""Runs an agent's tool call, and undoes anything that it did to protected files."""

import dataclasses
import time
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
        undone = [] if workspace.sandbox.is_on else workspace.undo_tampering()
        # A reviewer judges the work alone, so it cannot see the vault, which holds what the agents said about it.
        hidden = (vault.root, vault.scratch, vault.store.root) if state.helper_role == "review" else ()
        with workspace.access.hiding(*hidden):
            raw = self.toolbox.run(decision.call, context)
        if undone := undone + workspace.undo_tampering(after_command=True):
            raw = dataclasses.replace(raw, text=f"{raw.text}\n{self.render_result('undone', paths=undone)}")
        output = self.clipper.clip(raw, decision.tokens, started, state.mission.generation)
        if not state.assignment:
            output = replace(output, reading=self.seen_lines.measure(output, state.mission.generation))
        return r.ToolRan(output)
