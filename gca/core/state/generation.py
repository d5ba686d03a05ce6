"""The state of one generation. `fold` changes it, and `decide` only reads it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from gca.core.board import Board
from gca.core.schema import records as r
from gca.core.schema.messages import Fault, Reply, Request
from gca.core.schema.mission import Handoff, Mission, OperatorNote, Output, Step, Verdict
from gca.core.schema.setup import ModelInfo, Setup
from gca.core.state.context import Context


class ChartPoint(NamedTuple):
    seconds: float
    size: int
    cost: float


@dataclass
class Curation:
    asked: bool = False
    """By the operator, rather than by the size of memory."""
    dry_run: bool = False
    after: str = ""
    page: r.FactPageLoaded | None = None


@dataclass
class State:
    mission: Mission
    setup: Setup
    opening: r.Entry
    seconds: float = 0
    contexts: dict[r.Agent, Context] = field(default_factory=dict)
    answers: dict[r.Purpose, list[Reply]] = field(default_factory=lambda: defaultdict(list))
    gathered: r.VaultLoaded | None = None
    curation: Curation | None = None
    curator_fault: Fault | None = None
    gap: float = 0

    # The Primary's work
    steps: list[Step] = field(default_factory=list)
    delivered: list[OperatorNote] = field(default_factory=list)
    unread: list[OperatorNote] = field(default_factory=list)
    """In the context, but with no reply since."""
    running: bool = False
    """The first open call has started. If it has no `output` when a decision is due, a crash came between."""
    output: Output | None = None
    verdict: Verdict | None = None
    """Of the open `finish` call."""
    asked: bool = False
    """The open `ask_operator` call has been put to the operator."""
    exposed: bool = False
    """A check or a job may be running, unseen by the guard if the supervisor dies now."""
    amended: bool = False
    dismissed: bool = False
    trace: list[ChartPoint] = field(default_factory=list)
    surveys: dict[int, r.WorkspaceDiffed] = field(default_factory=dict)
    """By the number of steps made at the time."""

    # The plan, and helpers
    board: Board = field(default_factory=Board)
    helpers: dict[str, "State"] = field(default_factory=dict)
    awaited: set[str] = field(default_factory=set)
    """Helpers with a request in flight."""
    helper_turns: Counter[str] = field(default_factory=Counter)
    seat: r.StartHelper | None = None
    """Set when this is a helper's state. Its own agent is its `primary`."""
    handoffs: int = 0

    # The Shadow
    looks: int = 0
    in_flight: bool = False
    shown: int = 0
    read: int = 0
    """How many of the Primary's messages the Shadow was last sent, and how many its notes cover."""

    # The end
    retired: r.StartHandoff | None = None
    worked: int | None = None
    """How many of the Primary's messages came before the handoff."""
    final_survey: r.WorkspaceDiffed | None = None
    handoff: Handoff | None = None
    published: r.HandoffPublished | None = None
    rewind: r.WorkspaceRestored | None = None
    interrupted: r.StopRequested | None = None
    end: r.EndRun | None = None
    directed: bool = False
    """The operator has amended or rewound it since the last run."""

    @classmethod
    def open(cls, entry: r.Entry) -> "State":
        assert isinstance(entry.record, r.OpenGeneration)
        mission = entry.record.mission
        jobs = bool(mission.handoff and mission.handoff.ledger.jobs)
        return cls(mission, entry.record.setup, entry, entry.seconds, exposed=jobs)

    @property
    def primary(self) -> Context:
        return self.contexts["primary"]

    @property
    def size(self) -> int:
        return self.primary.meter.size if "primary" in self.contexts else 0

    @property
    def lifespan(self) -> int:
        return min(self.setup.lifespan, self.mission.window or self.setup.lifespan)

    @property
    def window(self) -> int:
        return self.mission.window or self.setup.primary.window or self.lifespan

    @property
    def done(self) -> bool:
        finished = self.handoff is not None and self.handoff.cause == "finished" and self.published is not None
        return finished and not (self.amended or self.rewind)

    @property
    def reason(self) -> r.Reason:
        """Why the mission stands still, if it does. A crash leaves no `End`."""
        if self.done:
            return "finished"
        if self.end:
            return self.end.reason
        return "ready" if self.directed else "interrupted" if self.interrupted else "crashed"

    def model(self, agent: r.Agent) -> ModelInfo:
        return self.setup.shadow if agent == "shadow" else self.setup.primary

    def request(self, ask: r.CallModel) -> Request:
        context, role = self.contexts[ask.agent], r.ROLES[ask.purpose]
        turn = sum(len(replies) for purpose, replies in self.answers.items() if r.ROLES[purpose] == role)
        return Request(
            role,
            self.mission.generation,
            context.system,
            context.tools,
            tuple(context.messages),
            ask.max_output,
            self.mission.turns if role == "primary" else turn,
            max(self.gap, self.mission.gap),
        )

    def helper_request(self, name: str, ask: r.CallModel) -> Request:
        helper = self.helpers[name]
        assert helper.seat
        turn = self.helper_turns[helper.seat.role] + len(self.awaited) - 1
        return replace(helper.request(ask), role=helper.seat.role, turn=turn)
