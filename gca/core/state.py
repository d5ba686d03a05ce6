"""The state of one generation, folded from its records.

This is bookkeeping only. Policy lives in `decide` and the modules it calls, so resuming never decides anything anew.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from gca.core import records as r
from gca.core.board import Board
from gca.core.context import Context, fingerprint, reply_tokens
from gca.core.messages import Fault, Reply, Request, Usage
from gca.core.mission import Handoff, Mark, Mission, OperatorNote, Output, Spend, Step, Verdict
from gca.core.seats import helper_knowledge, helper_mission, helper_setup
from gca.core.setup import ModelInfo, Setup


class Point(NamedTuple):
    seconds: float
    size: int
    cost: float


@dataclass
class Curation:
    asked: bool = False
    """By the operator, rather than by the size of memory."""
    dry_run: bool = False
    after: str = ""
    page: r.Rechecked | None = None


@dataclass
class State:
    mission: Mission
    setup: Setup
    opening: r.Entry
    seconds: float = 0
    contexts: dict[r.Agent, Context] = field(default_factory=dict)
    answers: dict[r.Purpose, list[Reply]] = field(default_factory=lambda: defaultdict(list))
    gathered: r.Gathered | None = None
    curation: Curation | None = None
    curator_fault: Fault | None = None
    gap: float = 0

    # The Primary's work
    steps: list[Step] = field(default_factory=list)
    delivered: list[OperatorNote] = field(default_factory=list)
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
    trace: list[Point] = field(default_factory=list)
    surveys: dict[int, r.Surveyed] = field(default_factory=dict)
    """By the number of steps made at the time."""

    # The plan, and helpers
    board: Board = field(default_factory=Board)
    helpers: dict[str, "State"] = field(default_factory=dict)
    awaited: set[str] = field(default_factory=set)
    """Helpers with a request in flight."""
    helper_turns: Counter[str] = field(default_factory=Counter)
    seat: r.Assign | None = None
    """Set when this is a helper's state. Its own agent is its `primary`."""
    handoffs: int = 0

    # The Shadow
    looks: int = 0
    in_flight: bool = False
    shown: int = 0
    read: int = 0
    """How many of the Primary's messages the Shadow was last sent, and how many its notes cover."""

    # The end
    retired: r.Retire | None = None
    worked: int | None = None
    """How many of the Primary's messages came before the handoff."""
    final_survey: r.Surveyed | None = None
    handoff: Handoff | None = None
    published: r.Published | None = None
    rewind: r.Restored | None = None
    interrupted: r.Interrupted | None = None
    end: r.End | None = None

    @classmethod
    def open(cls, entry: r.Entry) -> "State":
        assert isinstance(entry.record, r.Open)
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
        return "finished" if self.done else self.end.reason if self.end else "interrupted"

    def model(self, agent: r.Agent) -> ModelInfo:
        return self.setup.shadow if agent == "shadow" else self.setup.primary

    def request(self, ask: r.Ask) -> Request:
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

    def helper_request(self, name: str, ask: r.Ask) -> Request:
        helper = self.helpers[name]
        assert helper.seat
        turn = self.helper_turns[helper.seat.role] + len(self.awaited) - 1
        return replace(helper.request(ask), role=helper.seat.role, turn=turn)

    def apply(self, entry: r.Entry) -> "State":
        """Take in one record. The result is this state, or a new one when the record opens a generation."""
        if isinstance(entry.record, r.Open):
            return State.open(entry)
        self.seconds = entry.seconds
        self.mission = self.board.apply(entry.record, self.mission)
        if isinstance(entry.record, r.Assign | r.Direct | r.Reported):
            self._helped(entry.record, entry)
        elif isinstance(entry.record, r.Decision):
            self._decided(entry.record)
        elif isinstance(entry.record, r.Commissioned | r.Rechecked | r.Reshelved):
            self._curated(entry.record)
        else:
            self._happened(entry.record)
        if isinstance(entry.record, r.Ask | r.Commit | r.End) and "primary" in self.contexts:
            size = self.retired.size if self.retired else self.size
            self.trace.append(Point(self.seconds, size, self.mission.spend.cost))
        for helper in self.helpers.values():  # they share the mission's limits
            helper.seconds = self.seconds
            helper._update(spend=self.mission.spend, budget_from=self.mission.budget_from)
        return self

    def _helped(self, record: r.Assign | r.Direct | r.Reported, entry: r.Entry) -> None:
        name = record.helper
        if isinstance(record, r.Assign):
            gathered = helper_knowledge(self.gathered or r.Gathered(), record)
            mission, setup = helper_mission(self.mission), helper_setup(self.setup, record)
            self.helpers[name] = State(mission, setup, entry, gathered=gathered, seat=record)
            return
        helper, inner = self.helpers[name], record.decision if isinstance(record, r.Direct) else record.event
        helper.apply(replace(entry, record=inner))
        self._update(spend=helper.mission.spend)
        assert helper.seat and helper.gathered
        match inner:
            case r.Ask():
                self.awaited.add(name)
            case r.Replied() | r.Failed():
                self.awaited.discard(name)
                self.helper_turns[helper.seat.role] += isinstance(inner, r.Replied)
            case r.Run() | r.Ran():
                self.exposed = helper.exposed or isinstance(inner, r.Run)
            case r.Succeed() if helper.handoff:
                facts = {fact.name: fact for fact in (*helper.gathered.facts, *helper.handoff.facts)}
                gathered = replace(helper.gathered, facts=tuple(reversed(facts.values())))
                mission, count = replace(helper.mission, handoff=helper.handoff), helper.handoffs + 1
                self.helpers[name] = State(
                    mission, helper.setup, entry, gathered=gathered, seat=helper.seat, handoffs=count
                )

    def _decided(self, decision: r.Decision) -> None:
        match decision:
            case r.Begin():
                self._begin(decision)
            case r.Tell():
                self._tell(decision)
            case r.Ask(agent="shadow"):
                self.in_flight = True
            case r.Wait():
                self.contexts[decision.agent].fault = None
            case r.Run():
                self.running = True
            case r.Check():
                self.exposed = True
            case r.Retire():
                self.retired = decision
                self.worked = len(self.primary.messages) if "primary" in self.contexts else 0
            case r.Commit():
                self.handoff = decision.handoff
            case r.End():
                self.end, self.exposed = decision, False
                self.asked |= decision.reason == "question"

    def _happened(self, event: r.Event) -> None:
        match event:
            case r.Resumed():
                self._resume(event.setup)
            case r.Gathered():
                self.gathered = event
                self._update(origin=self.mission.origin or event.checkpoint)
            case r.Replied():
                self._hear(event.agent, event.reply)
            case r.Failed():
                self._fail(event)
            case r.Ran():
                self.output, self.exposed = event.output, event.output.jobs > 0
                self.gap = max(self.gap, event.output.seconds)
            case r.Checked():
                if not event.order:
                    self.verdict = event.verdict if event.verdict.generation else None
                    self._update(verdict=event.verdict)
                self.exposed = any(result.output.jobs for result in event.verdict.results)
            case r.Surveyed() if self.retired:
                self.final_survey = event
            case r.Surveyed():
                self.surveys[len(self.steps)] = event
            case r.Published():
                self._publish(event)
            case r.Steered():
                self._update(inbox=self.mission.inbox + (event.note,) * bool(event.note.text))
                self.dismissed |= event.note.handoff and "primary" in self.contexts
            case r.Amended():
                self._amend(event)
            case r.Restored():
                self._restore(event)
            case r.Interrupted():
                self.interrupted, self.exposed = event, False

    def _curated(self, event: r.Commissioned | r.Rechecked | r.Reshelved) -> None:
        curator = self.contexts.pop("curator", None)
        self.curator_fault = curator.fault if curator else None
        curation = self.curation = self.curation or Curation()
        match event:
            case r.Commissioned():
                self._adopt(event.setup)
                self.curation, self.interrupted = Curation(asked=True, dry_run=event.dry_run), None
            case r.Rechecked():
                curation.page = event
            case r.Reshelved() if curation.page and curation.page.more and not self.curator_fault:
                curation.after, curation.page = curation.page.facts[-1].name, None
            case r.Reshelved():
                self.curation = None
                if not curation.dry_run:
                    self._update(curated=event.fact_count)
                if "primary" not in self.contexts and not self.retired:
                    self.gathered = None

    def _update(self, **changes: object) -> None:
        self.mission = replace(self.mission, **changes)

    def _begin(self, begin: r.Begin) -> None:
        self.contexts[begin.agent] = Context.begin(begin, self.mission.density)
        if begin.agent == "primary":
            self._deliver()
        elif begin.agent == "shadow":
            self.looks += begin.purpose == "look"
            self.shown = len(self.primary.messages)

    def _deliver(self) -> None:
        self.delivered += [note for note in self.mission.inbox if not note.rule]
        self._update(inbox=())

    def _tell(self, tell: r.Tell) -> None:
        primary, message = self.primary, tell.message
        if message.sender == "tool":
            if not self.retired:
                call, output = primary.open_calls[0], self.output or Output(fingerprint=message.text)
                waited = output.jobs > 0 and (call.name == "job" or "sleep" in str(call.arguments.get("command")))
                same = fingerprint(call.name, call.arguments, output.fingerprint, output.exit_code)
                self.steps.append(
                    Step(call, tell.whole or message.text, output.exit_code, message.failed, same, waited)
                )
            self.helpers.pop(message.call_id, None)
            self.running, self.output, self.verdict, self.asked = False, None, None, False
        if tell.delivers:
            self._deliver()
        primary.purpose = tell.purpose or primary.purpose
        primary.tell(message, tell.tokens)

    def _hear(self, agent: r.Agent, reply: Reply) -> None:
        context = self.contexts[agent]
        reported = reply.usage is not None and reply.usage.input > 0
        guess = Usage(context.meter.size, reply_tokens(reply))
        self._charge(agent, reply.usage if reply.usage and reported else guess, guessed=not reported)
        context.hear(reply)
        self.answers[context.purpose].append(reply)
        if agent == "shadow":
            self.in_flight, self.read = False, self.shown
        elif agent == "primary":
            turns = self.mission.turns + (context.purpose == "work")
            self._update(answered=True, density=context.meter.density, turns=turns)
            if context.meter.truncated:
                self._update(window=context.meter.last_input)

    def _fail(self, failed: r.Failed) -> None:
        context, fault = self.contexts[failed.agent], failed.fault
        context.fail(fault, self.seconds)
        if failed.agent == "shadow":
            self.in_flight = False
        if fault.billed:
            self._charge(failed.agent, Usage(context.meter.size, cache_read=context.meter.last_input), guessed=True)
        if failed.agent == "primary" and fault.limit:
            self._update(window=fault.limit)

    def _charge(self, agent: r.Agent, usage: Usage, *, guessed: bool) -> None:
        spend, model = self.mission.spend, self.model(agent)
        cost = model.cost(usage)
        self._update(
            spend=Spend(
                spend.input + usage.input,
                spend.output + usage.output,
                spend.cached + usage.cache_read,
                round(spend.cost + cost, 8),
                spend.estimated or (cost > 0 and (guessed or model.price_estimated)),
            )
        )

    def _publish(self, published: r.Published) -> None:
        assert self.handoff
        self.published = published
        born, survey, handoff = self.gathered or r.Gathered(), self.final_survey or r.Surveyed(), self.handoff
        waiting = any(step.waited for step in self.steps)
        # With no checkpoint there is no telling, and the limits have to end a mission that goes nowhere.
        unchanged = handoff.ledger.changes == () and (published.memory, survey.unseen) == (born.memory, born.unseen)
        idle = (
            unchanged
            and not waiting
            and not self.board.orders
            and handoff.cause not in ("finished", "reset", "amended", "restored")
        )
        self._update(idle=self.mission.idle + 1 if idle else 0)

    def _adopt(self, setup: Setup) -> None:
        if setup.primary.name != self.setup.primary.name:
            moved = setup.primary.name.rpartition("/")[2] == self.setup.primary.name.rpartition("/")[2]
            self._update(answered=False, density=1.0, turns=self.mission.turns if moved else 0)  # a script goes on
            if "primary" in self.contexts:
                self.primary.meter.last_input = 0
        if len({(s.primary, s.settings.base_url, s.lifespan) for s in (setup, self.setup)}) > 1:
            self._update(window=None)
        self.setup = setup

    def _resume(self, setup: Setup) -> None:
        self._adopt(setup)
        if self.curation and self.curation.asked:
            self.curation = None
            self.contexts.pop("curator", None)
        # The operator may have changed what stopped the run, so nothing learnt from that is held against the next.
        if self.end and self.end.reason in ("overflow", "too_large", "stuck"):
            self._update(window=None, idle=0)
            if "primary" in self.contexts:
                self.primary.meter.stalls = 0
        if self.end and self.end.reason == "conflict":
            self._update(verdict=None)
        if self.end and not self.answers["work"] and not self.retired:
            self._unbirth()
        for agent, context in self.contexts.items():
            if agent != "shadow" or (context.fault and context.fault.kind == "abandoned"):
                context.recover()
        if self.end and self.end.reason == "order":
            self._update(unmet={})
        for helper in self.helpers.values():
            if helper.seat and not helper.end:
                helper._resume(helper_setup(setup, helper.seat))
        self.end, self.interrupted, self.awaited = None, None, set()
        self.in_flight, self.verdict = False, None

    def _unbirth(self) -> None:
        """Drop a context that no model has answered, so that it is built again from today's settings."""
        self._update(inbox=(*self.delivered, *self.mission.inbox))
        self.dismissed = False
        self.contexts, self.delivered, self.gathered, self.looks = {}, [], None, 0

    def _amend(self, amended: r.Amended) -> None:
        mission = self.mission
        start = Mark(mission.spend.cost, self.seconds, mission.generation - (self.handoff is None))
        self._update(objective=amended.objective, verdict=None, idle=0)
        if amended.fresh_budget:
            self._update(budget_from=start)
        self.end, self.verdict, self.helpers, self.awaited = None, None, {}, set()
        if self.answers["work"] or self.retired:
            self.amended = True
        else:
            self._unbirth()

    def _restore(self, restored: r.Restored) -> None:
        self.rewind, self.end = None if restored.undo else restored, None
        self._update(verdict=None, idle=0)
        if not self.handoff and not (self.retired and self.retired.cause == "restored"):
            self._decided(r.Retire("restored", self.size))
            self.final_survey = restored.survey
