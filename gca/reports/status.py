"""Where a mission stands. It only reads, so it works while a run is live."""

import shlex
from dataclasses import dataclass
from typing import Literal

from gca.core.state.generation import State
from gca.errors import NeedsPerson
from gca.reports.outcomes import OUTCOMES, advise, explain, is_verified
from gca.store.journal import Journal
from gca.store.lock import is_locked
from gca.vault.layout import Vault
from gca.workspace.location import last_workspace

WAITING = "gca is waiting. A note in Runtime/Inbox, or `gca steer`, resumes it."


@dataclass(frozen=True)
class Status:
    """docs/output.md describes each field."""

    state: Literal["new", "running", "paused", "done"]
    vault: str
    reason: str | None = None
    message: str = ""
    advice: str = ""
    generation: int = 0
    tokens: int = 0
    cached_tokens: int = 0
    cost: float = 0.0
    cost_estimated: bool = False
    verified: bool = False
    seconds: float = 0.0
    context: int = 0
    lifespan: int = 0
    model: str | None = None
    workspace: str | None = None
    waiting: bool = False

    @property
    def exit_status(self) -> int:
        return next((outcome.exit_status for reason, outcome in OUTCOMES.items() if reason == self.reason), 0)


def read_status(vault: Vault) -> Status:
    running = is_locked(vault.require().root)
    return status_of(vault, Journal(vault.store).load(), running=running)


def status_of(vault: Vault, state: State | None, *, running: bool = False) -> Status:
    run = "gca run" if Vault.find().root == vault.root else f"gca run --vault {shlex.quote(str(vault.root))}"
    if state is None:
        return Status("running" if running else "new", str(vault.root), advice="" if running else f"To start: {run}")
    spend = state.mission.spend
    waiting = (
        running and state.run.end is not None and OUTCOMES[state.stop_reason].exit_status == NeedsPerson.exit_status
    )
    running = running and not state.done and not state.run.end
    return Status(
        state="running" if running else "done" if state.done else "paused",
        vault=str(vault.root),
        reason=None if running else state.stop_reason,
        message="" if running else explain(state),
        advice="" if running else WAITING if waiting else advise(state, vault, run),
        generation=state.mission.generation,
        tokens=spend.input + spend.output,
        cached_tokens=spend.cached,
        cost=spend.cost,
        cost_estimated=spend.estimated,
        verified=is_verified(state),
        seconds=state.seconds,
        context=state.size,
        lifespan=state.lifespan,
        model=state.setup.primary.name,
        workspace=last_workspace(vault) or state.setup.workspace,
        waiting=waiting,
    )
