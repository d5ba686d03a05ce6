"""Runs the checks of the objective, of an order, or of facts in memory."""

import threading
import time
from dataclasses import dataclass

from msgspec.structs import replace

from gca.core.policy.budget import max_step_seconds
from gca.core.schema import records as r
from gca.core.schema.results import CheckResult, Verdict
from gca.core.state.generation import State
from gca.core.text import one_line
from gca.runtime.operator.inbox_reader import InboxReader
from gca.runtime.output_clipper import OutputClipper
from gca.runtime.recorder import Recorder
from gca.workspace.workspace import Workspace

CANNOT_RUN = (126, 127)  # A shell exits with these for a command that is not executable, or not found.


@dataclass(frozen=True)
class CheckRunner:
    workspace: Workspace
    clipper: OutputClipper
    inbox: InboxReader
    recorder: Recorder
    stop: threading.Event

    def run(self, decision: r.RunChecks, state: State) -> r.ChecksRan | r.StopRequested:
        for_order = bool(decision.order_commands)
        commands = tuple(decision.order_commands.split("\n")) if for_order else state.mission.objective.verify
        verdict = self.run_commands(commands, decision.tokens, state.setup.settings.verify_timeout, state)
        if verdict.passed and not (decision.baseline or for_order):
            self.inbox.wait_while_operator_types()  # The mission is about to finish, so this is a note's last chance.
        if self.stop.is_set():
            return r.StopRequested()
        if decision.baseline:
            self._warn_about_baseline(verdict)
            return r.ChecksRan(verdict)
        return r.ChecksRan(replace(verdict, generation=state.mission.generation), for_order)

    def run_commands(self, commands: tuple[str, ...], tokens: int, timeout: float, state: State) -> Verdict:
        """Run each command, and confirm before and after that the protected files are unchanged."""
        workspace, generation = self.workspace, state.mission.generation
        tampered, results = workspace.undo_tampering(), []
        for command in commands:
            started = time.monotonic()
            script = f"set -e; {command}" if "\n" in command else command  # Every line of a command has to pass.
            raw = workspace.shell.run(script, min(timeout, max_step_seconds(state)))
            results.append(CheckResult(command, self.clipper.clip(raw, tokens // len(commands), started, generation)))
            if self.stop.is_set():
                break
        # A test suite may leave new files among the protected ones. They are removed, but do not fail the check.
        tampered += filter(workspace.guard.has_pinned, workspace.undo_tampering(after_command=True))
        return Verdict(tuple(results), tuple(dict.fromkeys(tampered)))

    def _warn_about_baseline(self, verdict: Verdict) -> None:
        if verdict.results and verdict.passed:
            self.recorder.warn("`verify` passes before any work, so it cannot show that the work was done.")
        for result in verdict.results:
            if result.output.stopped:
                self.recorder.warn(f"`{result.command}` timed out. If it needs longer, raise --verify-timeout.")
            elif result.output.exit_code in CANNOT_RUN:
                self.recorder.warn(f"`{result.command}` cannot run yet: {one_line(result.output.head, 200)}")
