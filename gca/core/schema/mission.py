"""What outlives a generation."""

from typing import Literal

import msgspec

from gca.core.schema.messages import ToolCall, Value
from gca.core.schema.plan import Order, OrderResult

Cause = Literal[
    "lifespan",
    "overflow",
    "repeating",
    "silent",
    "refused",
    "stale",
    "script",
    "order",
    "reset",
    "operator",
    "amended",
    "restored",
    "finished",
]
"""Why a generation ended."""


class Objective(Value):
    text: str
    verify: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()


class Output(Value):
    """What a tool or a check printed. Clipped output is a head and a tail, with `missing` bytes between."""

    head: str = ""
    tail: str = ""
    missing: int = 0
    stored: str = ""
    """Where the whole of a clipped output can be read."""
    tokens: int = 0
    exit_code: int | None = None
    stopped: Literal["timeout", "interrupted", "unknown"] | None = None
    """`unknown`: the supervisor died while it ran."""
    failed: bool = False
    seconds: float = 0
    fingerprint: str = ""
    """Of the whole, however it was clipped."""
    jobs: int = 0
    """How many background jobs were running afterwards."""


class Step(Value):
    """A tool call and its result, as the agent saw it."""

    call: ToolCall
    result: str
    exit_code: int | None = None
    failed: bool = False
    fingerprint: str = ""
    """Equal for the same call with the same result."""
    waited: bool = False
    """On a job that was still running."""


class CheckResult(Value):
    command: str
    output: Output

    @property
    def passed(self) -> bool:
        return self.output.exit_code == 0 and not self.output.stopped


class Verdict(Value):
    """One run of the objective's checks."""

    results: tuple[CheckResult, ...] = ()
    tampered: tuple[str, ...] = ()
    generation: int = 0
    """When it was made; 0 is the baseline."""

    @property
    def passed(self) -> bool:
        return not self.tampered and all(result.passed for result in self.results)


class Fact(Value):
    name: str
    value: str
    basis: Literal["observed", "inferred"] = "inferred"
    check: str = ""
    generation: int = 0
    doubt: str = ""
    """Why curation flagged it."""
    promoted: bool = False
    kind: Literal["context", "correction"] = "context"
    """A correction is never loaded as memory. It is a bug report against `skill`."""
    skill: str = ""


MemoryEditKind = Literal["promote", "merge", "flag", "confirm", "correction", "archive", "add"]


class MemoryEdit(Value):
    """One change that curation makes to memory."""

    kind: MemoryEditKind
    name: str
    reason: str
    target: str = ""
    """The fact to merge into, the skill that a correction is about, or an added fact's value."""


class Skill(Value):
    name: str
    description: str
    path: str = ""
    """Of its SKILL.md, if that is not in the vault."""


class FinalThought(Value):
    state: str = ""
    roadblocks: str = ""
    next_steps: str = ""
    generation: int = 0


class Change(Value):
    path: str
    status: Literal["added", "changed", "removed"]
    added: int = 0
    removed: int = 0


class Action(Value):
    """A step in one line."""

    summary: str
    exit_code: int | None = None
    failed: bool = False


class Ledger(Value):
    """What the supervisor saw a generation do. No model writes it."""

    changes: tuple[Change, ...] | None = None
    """None when the workspace could not be checkpointed."""
    actions: tuple[Action, ...] = ()
    last_steps: tuple[Step, ...] = ()
    verdict: Verdict | None = None
    jobs: tuple[str, ...] = ()


class OperatorNote(Value):
    text: str
    source: str
    rule: bool = False
    """It is in the rules too, so no handoff has to carry it."""
    handoff: bool = False
    open: bool = False
    """The last agent said that it has not been dealt with."""
    replaces: str = ""
    """Its beginning, which was sent as a note of its own."""


class Handoff(Value):
    generation: int
    cause: Cause
    by: Literal["primary", "shadow", "supervisor"]
    thought: FinalThought
    """When the supervisor writes the handoff, this is the latest one that a model gave."""
    ledger: Ledger
    size: int
    lifespan: int
    facts: tuple[Fact, ...] = ()
    last_words: str = ""
    shadow_notes: str = ""
    gaps: str = ""
    """What the Shadow's audit found missing or contradicted."""
    answer: str = ""
    scratch: str = ""
    orders: tuple[str, ...] = ()
    """Those closed in this generation."""
    operator_notes: tuple[OperatorNote, ...] = ()
    checkpoint: str | None = None


class Spend(Value):
    input: int = 0
    output: int = 0
    cached: int = 0
    cost: float = 0
    estimated: bool = False


class BudgetStart(Value):
    """The point from which limits count."""

    cost: float = 0
    seconds: float = 0
    generation: int = 0


class Mission(Value):
    objective: Objective
    generation: int = 1
    spend: Spend = Spend()
    budget_from: BudgetStart = BudgetStart()
    turns: int = 0
    answered: bool = False
    """A model has replied, so its URL and key were right at least once."""
    density: float = 1.0
    window: int | None = None
    """The window that an overflow taught."""
    gap: float = 0
    verdict: Verdict | None = None
    handoff: Handoff | None = None
    restored: str = ""
    """What the operator rewound to, just before this generation."""
    inbox: tuple[OperatorNote, ...] = ()
    """Notes that no agent has seen yet."""
    origin: str | None = None
    """The checkpoint from before the first call."""
    idle: int = 0
    """Generations in a row that changed nothing."""
    curated: int = 0
    """How many facts the last curation left."""
    order: Order | None = None
    last_order: OrderResult | None = None
    issued: dict[str, int] = msgspec.field(default_factory=dict)
    """How many orders each item of the plan has had."""
    unmet: dict[str, int] = msgspec.field(default_factory=dict)
    """How many of each open item's were not met."""
    committed: str | None = None
    """The checkpoint up to which `--commit` has committed."""
