"""The journal's vocabulary.

A decision is an imperative, made by the core. An event is in the past tense, and comes from outside.
"""

from typing import Literal

from gca.core.schema.messages import Fault, Message, Reply, Role, ToolCall, ToolSpec, Value
from gca.core.schema.mission import (
    Cause,
    Change,
    CheckResult,
    Fact,
    Handoff,
    MemoryEdit,
    Mission,
    Objective,
    OperatorNote,
    Output,
    Skill,
    Verdict,
)
from gca.core.schema.plan import Item, Order, OrderResult
from gca.core.schema.setup import Setup

Agent = Literal["primary", "shadow", "curator"]
Purpose = Literal["work", "final_thought", "answer", "look", "audit", "rescue", "curate"]
ROLES: dict[Purpose, Role] = {
    "work": "primary",
    "final_thought": "handoff",
    "answer": "handoff",
    "look": "shadow",
    "audit": "shadow",
    "rescue": "shadow",
    "curate": "curate",
}
Reason = Literal[
    "finished",
    "max_cost",
    "max_time",
    "max_generations",
    "question",
    "stuck",
    "order",
    "disapproved",
    "key",
    "billing",
    "disk",
    "outage",
    "rejected",
    "refused",
    "overflow",
    "misconfigured",
    "too_large",
    "conflict",
    "interrupted",
    "crashed",
    "ready",
]
"""Why a run ended, or for the last two, which no `End` holds, why the mission stands still."""


class Tagged(Value, tag_field="type"):
    """A record. Its tag is what the journal stores, so a class may be renamed but its tag never changes."""


class OpenGeneration(Tagged, tag="open"):
    """Start a generation, and its journal file, with all that is needed to run it."""

    mission: Mission
    setup: Setup


class LoadVault(Tagged, tag="gather"):
    """Read what a birth needs, with about `tokens` of memory, and checkpoint the workspace."""

    tokens: int


class StartContext(Tagged, tag="begin"):
    """Give an agent a fresh context."""

    agent: Agent
    purpose: Purpose
    system: str
    text: str
    tokens: int
    tools: tuple[ToolSpec, ...] = ()


class AppendMessage(Tagged, tag="tell"):
    """Append a message to the Primary's context. `purpose` says what the next request is for, if that changes."""

    message: Message
    tokens: int
    purpose: Purpose | None = None
    delivers: bool = False
    """It holds the operator's waiting notes."""
    whole: str = ""
    """The result for the ledger, when the message had room for only a part."""
    order: str | None = None
    """The order that it dispatches. This record is the acknowledgment."""
    evidence: str | None = None
    """What it acknowledges, as the receipt for a `complete`."""


class CallModel(Tagged, tag="ask"):
    """Send an agent's context to its model. The Shadow's answer waits for a `Join`."""

    agent: Agent
    purpose: Purpose
    size: int
    max_output: int
    fingerprint: str


class AwaitShadow(Tagged, tag="join"):
    """Take the Shadow's answer, or give up on it after `seconds`."""

    seconds: float


class WaitToRetry(Tagged, tag="wait"):
    agent: Agent
    seconds: float


class RunTool(Tagged, tag="run"):
    """Run a tool, and clip its output to `tokens`."""

    call: ToolCall
    tokens: int


class RunChecks(Tagged, tag="check"):
    tokens: int
    baseline: bool = False
    order: str = ""
    """An order's checks, a line each, in place of the objective's."""


class StartHandoff(Tagged, tag="retire"):
    """End the Primary's work and start the handoff."""

    cause: Cause
    size: int


class DiffWorkspace(Tagged, tag="survey"):
    """Checkpoint the workspace and see what has changed since the birth."""


class SaveHandoff(Tagged, tag="commit"):
    handoff: Handoff


class PublishHandoff(Tagged, tag="publish"):
    """Write the committed handoff into the vault."""


class LoadFactPage(Tagged, tag="recheck"):
    """Read about `tokens` of the facts whose names sort after `after`, and run their checks."""

    after: str
    tokens: int


class EditMemory(Tagged, tag="reshelve"):
    moves: tuple[MemoryEdit, ...]
    dry_run: bool = False


class ReadPlan(Tagged, tag="readplan"):
    current: str = ""
    """The item that the open order is for."""


class OpenOrder(Tagged, tag="dispatch"):
    order: Order


class CloseOrder(Tagged, tag="close"):
    """Write the order's note. If it passed, tick its box, and commit if that is asked for."""

    closing: OrderResult


class StartHelper(Tagged, tag="assign"):
    """Start a helper."""

    helper: str
    role: Literal["delegate", "review"]
    task: str
    read_only: bool = True


class HelperDecision(Tagged, tag="direct"):
    """A decision in a helper's own mission. Its `Ask` is answered at an `Attend`."""

    helper: str
    decision: "Decision"


class AwaitHelper(Tagged, tag="attend"):
    """Wait until any helper's model answers."""


class RestartHelper(Tagged, tag="succeed"):
    """Replace a helper that has handed off."""


class EndRun(Tagged, tag="end"):
    reason: Reason
    detail: str = ""
    fingerprint: str = ""


class RunStarted(Tagged, tag="resumed"):
    setup: Setup


class VaultLoaded(Tagged, tag="gathered"):
    rules: str = ""
    guide: str = ""
    guide_name: str = "AGENTS.md"
    facts: tuple[Fact, ...] = ()
    fact_names: tuple[str, ...] = ()
    """Facts that are too long, or too many, to be given whole."""
    fact_count: int = 0
    overflow: bool = False
    """Warm memory has outgrown its share."""
    skills: tuple[Skill, ...] = ()
    skill_count: int = 0
    memory: str = ""
    """A fingerprint of every fact and skill."""
    unseen: str = ""
    checkpoint: str | None = None
    notes: str | None = None
    """A snapshot of the notes that were read."""


class ModelReplied(Tagged, tag="replied"):
    agent: Agent
    reply: Reply


class ModelFailed(Tagged, tag="failed"):
    agent: Agent
    fault: Fault


class ToolRan(Tagged, tag="ran"):
    output: Output


class ChecksRan(Tagged, tag="checked"):
    verdict: Verdict
    order: bool = False


class WorkspaceDiffed(Tagged, tag="surveyed"):
    checkpoint: str | None = None
    changes: tuple[Change, ...] | None = None
    unseen: str = ""
    """A fingerprint of the files that checkpoints leave out."""
    scratch: str = ""
    jobs: tuple[str, ...] = ()


class HandoffPublished(Tagged, tag="published"):
    memory: str = ""
    links: tuple[str, ...] = ()
    """To the facts and skills that the generation wrote."""
    committed: str | None = None
    """The checkpoint that `--commit` committed at the finish."""


class PlanRead(Tagged, tag="planned"):
    next: Item | None = None
    items: tuple[Item, ...] = ()
    """The first of the open ones."""
    open: int = 0
    total: int = 0


class OrderClosed(Tagged, tag="closed"):
    checkpoint: str | None = None
    """What has now been committed."""


class HelperEvent(Tagged, tag="reported"):
    """An event in a helper's own mission."""

    helper: str
    event: "Event"


class NoteReceived(Tagged, tag="steered"):
    note: OperatorNote


class ObjectiveAmended(Tagged, tag="amended"):
    objective: Objective
    fresh_budget: bool = False


class WorkspaceRestored(Tagged, tag="restored"):
    """The operator rewound the workspace to `label`. `survey` is of how it stood just before."""

    label: str
    handoff: Handoff | None = None
    """What the next generation is born from."""
    undo: bool = False
    """It only took back an earlier rewind, from which nothing had been born."""
    survey: WorkspaceDiffed = WorkspaceDiffed()


class CurationRequested(Tagged, tag="commissioned"):
    """The operator asked for a curation."""

    setup: Setup
    dry_run: bool = False


class FactPageLoaded(Tagged, tag="rechecked"):
    facts: tuple[Fact, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    history: str = ""
    more: bool = False


class MemoryEdited(Tagged, tag="reshelved"):
    fact_count: int


class StopRequested(Tagged, tag="interrupted"):
    reason: Literal["interrupted", "disk"] = "interrupted"


class WarningIssued(Tagged, tag="warned"):
    """Something for the operator. It changes no decision."""

    text: str


Decision = (
    OpenGeneration
    | LoadVault
    | StartContext
    | AppendMessage
    | CallModel
    | AwaitShadow
    | WaitToRetry
    | RunTool
    | RunChecks
    | StartHandoff
    | DiffWorkspace
    | SaveHandoff
    | PublishHandoff
    | LoadFactPage
    | EditMemory
    | ReadPlan
    | OpenOrder
    | CloseOrder
    | StartHelper
    | HelperDecision
    | AwaitHelper
    | RestartHelper
    | EndRun
)
Event = (
    RunStarted
    | VaultLoaded
    | ModelReplied
    | ModelFailed
    | ToolRan
    | ChecksRan
    | WorkspaceDiffed
    | HandoffPublished
    | PlanRead
    | OrderClosed
    | HelperEvent
    | NoteReceived
    | ObjectiveAmended
    | WorkspaceRestored
    | CurationRequested
    | FactPageLoaded
    | MemoryEdited
    | StopRequested
    | WarningIssued
)
Record = Decision | Event


class Entry(Value):
    """One line of the journal. `seconds` is the mission's running time, which stands still between runs."""

    at: str
    seconds: float
    record: Record
    seal: str = ""
    """A fingerprint of a reply or a result, so that a change to it shows at its own line."""
