"""Folds records into a state.

This is bookkeeping only. Policy lives in `decide` and the modules it calls, so resuming never decides anything anew.
"""

from msgspec.structs import replace

from gca.core.schema import records as r
from gca.core.schema.messages import Reply, Usage
from gca.core.schema.mission import BudgetStart, OperatorNote, Output, Spend, Step
from gca.core.schema.setup import Setup
from gca.core.seats import helper_knowledge, helper_mission, helper_setup
from gca.core.state.context import Context, fingerprint, reply_tokens
from gca.core.state.generation import ChartPoint, Curation, State


def apply(state: State, entry: r.Entry) -> State:
    """Take in one record. The result is this state, or a new one when the record opens a generation."""
    if isinstance(entry.record, r.OpenGeneration):
        return State.open(entry)
    state.seconds = entry.seconds
    state.mission = state.board.apply(entry.record, state.mission)
    if isinstance(entry.record, r.StartHelper | r.HelperDecision | r.HelperEvent):
        _helped(state, entry.record, entry)
    elif isinstance(entry.record, r.Decision):
        _decided(state, entry.record)
    elif isinstance(entry.record, r.CurationRequested | r.FactPageLoaded | r.MemoryEdited):
        _curated(state, entry.record)
    else:
        _happened(state, entry.record)
    if isinstance(entry.record, r.CallModel | r.SaveHandoff | r.EndRun) and "primary" in state.contexts:
        size = state.retired.size if state.retired else state.size
        state.trace.append(ChartPoint(state.seconds, size, state.mission.spend.cost))
    for helper in state.helpers.values():  # they share the mission's limits
        helper.seconds = state.seconds
        _update(helper, spend=state.mission.spend, budget_from=state.mission.budget_from)
    return state


def _helped(state: State, record: r.StartHelper | r.HelperDecision | r.HelperEvent, entry: r.Entry) -> None:
    name = record.helper
    if isinstance(record, r.StartHelper):
        gathered = helper_knowledge(state.gathered or r.VaultLoaded(), record)
        mission, setup = helper_mission(state.mission), helper_setup(state.setup, record)
        state.helpers[name] = State(mission, setup, entry, gathered=gathered, seat=record)
        return
    helper, inner = state.helpers[name], record.decision if isinstance(record, r.HelperDecision) else record.event
    apply(helper, replace(entry, record=inner))
    _update(state, spend=helper.mission.spend)
    assert helper.seat and helper.gathered
    match inner:
        case r.CallModel():
            state.awaited.add(name)
        case r.ModelReplied() | r.ModelFailed():
            state.awaited.discard(name)
            state.helper_turns[helper.seat.role] += isinstance(inner, r.ModelReplied)
        case r.RunTool() | r.ToolRan():
            state.exposed = helper.exposed or isinstance(inner, r.RunTool)
        case r.RestartHelper() if helper.handoff:
            facts = {fact.name: fact for fact in (*helper.gathered.facts, *helper.handoff.facts)}
            gathered = replace(helper.gathered, facts=tuple(reversed(facts.values())))
            mission, count = replace(helper.mission, handoff=helper.handoff), helper.handoffs + 1
            state.helpers[name] = State(
                mission, helper.setup, entry, gathered=gathered, seat=helper.seat, handoffs=count
            )


def _decided(state: State, decision: r.Decision) -> None:
    match decision:
        case r.StartContext():
            _begin(state, decision)
        case r.AppendMessage():
            _tell(state, decision)
        case r.CallModel():
            _ask(state, decision)
        case r.WaitToRetry():
            state.contexts[decision.agent].fault = None
        case r.RunTool():
            state.running = True
        case r.RunChecks():
            state.exposed = True
        case r.StartHandoff():
            state.retired = decision
            state.worked = len(state.primary.messages) if "primary" in state.contexts else 0
            _take_back_unread(state)
        case r.CloseOrder(closing):
            state.helpers.pop(closing.order.reviewer, None)
        case r.SaveHandoff():
            state.handoff = decision.handoff
        case r.EndRun():
            state.end, state.exposed = decision, False
            state.asked |= decision.reason == "question"


def _happened(state: State, event: r.Event) -> None:
    match event:
        case r.RunStarted():
            _resume(state, event.setup)
        case r.VaultLoaded():
            state.gathered = event
            _update(state, origin=state.mission.origin or event.checkpoint)
        case r.ModelReplied():
            _hear(state, event.agent, event.reply)
        case r.ModelFailed():
            _fail(state, event)
        case r.ToolRan():
            state.output, state.exposed = event.output, event.output.jobs > 0
        case r.ChecksRan():
            if not event.order:
                state.verdict = event.verdict if event.verdict.generation else None
                _update(state, verdict=event.verdict)
            state.exposed = any(result.output.jobs for result in event.verdict.results)
        case r.WorkspaceDiffed() if state.retired:
            state.final_survey = event
        case r.WorkspaceDiffed():
            state.surveys[len(state.steps)] = event
        case r.HandoffPublished():
            _publish(state, event)
        case r.NoteReceived():
            _steer(state, event.note)
        case r.ObjectiveAmended():
            _amend(state, event)
        case r.WorkspaceRestored():
            _restore(state, event)
        case r.StopRequested():
            state.interrupted, state.exposed = event, False


def _curated(state: State, event: r.CurationRequested | r.FactPageLoaded | r.MemoryEdited) -> None:
    curator = state.contexts.pop("curator", None)
    state.curator_fault = curator.fault if curator else None
    curation = state.curation = state.curation or Curation()
    match event:
        case r.CurationRequested():
            _adopt(state, event.setup)
            state.curation, state.interrupted = Curation(asked=True, dry_run=event.dry_run), None
            state.awaited, state.in_flight = set(), False  # they died with the last run
        case r.FactPageLoaded():
            curation.page = event
        case r.MemoryEdited() if curation.page and curation.page.more and not state.curator_fault:
            curation.after, curation.page = curation.page.facts[-1].name, None
        case r.MemoryEdited():
            state.curation = None
            if not curation.dry_run:
                _update(state, curated=event.fact_count)
            if "primary" not in state.contexts and not state.retired:
                state.gathered = None


def _update(state: State, **changes: object) -> None:
    state.mission = replace(state.mission, **changes)


def _begin(state: State, begin: r.StartContext) -> None:
    state.contexts[begin.agent] = Context.begin(begin, state.mission.density)
    if begin.agent == "primary":
        _deliver(state)
    elif begin.agent == "shadow":
        state.looks += begin.purpose == "look"
        state.shown = len(state.primary.messages)


def _ask(state: State, ask: r.CallModel) -> None:
    context = state.contexts[ask.agent]
    context.max_output = ask.max_output
    state.in_flight |= ask.agent == "shadow"
    if ask.agent == "primary" and context.heard_at is not None and not context.failures:
        state.gap = max(state.gap, round(state.seconds - context.heard_at))


def _deliver(state: State) -> None:
    state.unread += state.mission.inbox
    _update(state, inbox=())


def _take_back_unread(state: State) -> None:
    """A note that this agent had no turn to act on is new to the next."""
    _update(state, inbox=(*state.unread, *state.mission.inbox))
    state.unread = []


def _steer(state: State, note: OperatorNote) -> None:
    _update(state, inbox=state.mission.inbox + (note,) * bool(note.text))
    state.dismissed |= note.handoff and "primary" in state.contexts
    if note.rule and state.gathered:  # helpers are born from this
        state.gathered = replace(state.gathered, rules=f"{state.gathered.rules}\n\n{note.text}".strip())


def _tell(state: State, tell: r.AppendMessage) -> None:
    primary, message = state.primary, tell.message
    if message.sender == "tool":
        if not state.retired:
            call, output = primary.open_calls[0], state.output or Output(fingerprint=message.text)
            waited = output.jobs > 0 and (call.name == "job" or "sleep" in str(call.arguments.get("command")))
            same = fingerprint(call.name, call.arguments, output.fingerprint, output.exit_code)
            state.steps.append(Step(call, tell.whole or message.text, output.exit_code, message.failed, same, waited))
        state.helpers.pop(message.call_id, None)
        state.running, state.output, state.verdict, state.asked = False, None, None, False
    if tell.delivers:
        _deliver(state)
    primary.purpose = tell.purpose or primary.purpose
    primary.tell(message, tell.tokens)


def _hear(state: State, agent: r.Agent, reply: Reply) -> None:
    context = state.contexts[agent]
    reported = reply.usage is not None and reply.usage.input > 0
    guess = Usage(context.meter.size, reply_tokens(reply))
    _charge(state, agent, reply.usage if reply.usage and reported else guess, guessed=not reported)
    context.hear(reply, state.seconds)
    state.answers[context.purpose].append(reply)
    if agent == "shadow":
        state.in_flight, state.read = False, state.shown
    elif agent == "primary":
        state.delivered += [note for note in state.unread if not note.rule]
        state.unread = []
        turns = state.mission.turns + (context.purpose == "work")
        _update(state, answered=True, density=context.meter.density, turns=turns)
        if context.meter.truncated:
            _update(state, window=context.meter.last_input)


def _fail(state: State, failed: r.ModelFailed) -> None:
    context, fault = state.contexts[failed.agent], failed.fault
    context.fail(fault, state.seconds)
    if failed.agent == "shadow":
        state.in_flight = False
    if fault.billed:
        _charge(state, failed.agent, Usage(context.meter.size, cache_read=context.meter.last_input), guessed=True)
    if failed.agent == "primary" and fault.limit:
        _update(state, window=fault.limit)


def _charge(state: State, agent: r.Agent, usage: Usage, *, guessed: bool) -> None:
    spend, model = state.mission.spend, state.model(agent)
    cost = model.cost(usage)
    _update(
        state,
        spend=Spend(
            spend.input + usage.input,
            spend.output + usage.output,
            spend.cached + usage.cache_read,
            round(spend.cost + cost, 8),
            spend.estimated or (cost > 0 and (guessed or model.price_estimated)),
        ),
    )


def _publish(state: State, published: r.HandoffPublished) -> None:
    assert state.handoff
    state.published = published
    born, survey, handoff = state.gathered or r.VaultLoaded(), state.final_survey or r.WorkspaceDiffed(), state.handoff
    waiting = any(step.waited for step in state.steps)
    # With no checkpoint there is no telling, and the limits have to end a mission that goes nowhere.
    unchanged = handoff.ledger.changes == () and (published.memory, survey.unseen) == (born.memory, born.unseen)
    idle = (
        unchanged
        and not waiting
        and not state.board.orders
        and handoff.cause not in ("finished", "reset", "amended", "restored")
    )
    _update(state, idle=state.mission.idle + 1 if idle else 0, committed=published.committed or state.mission.committed)


def _adopt(state: State, setup: Setup) -> None:
    if setup.primary.name != state.setup.primary.name:
        moved = setup.primary.name.rpartition("/")[2] == state.setup.primary.name.rpartition("/")[2]
        _update(state, answered=False, density=1.0, turns=state.mission.turns if moved else 0)  # a script goes on
        if "primary" in state.contexts:
            state.primary.meter.last_input = 0
    if len({(s.primary, s.settings.base_url, s.lifespan) for s in (setup, state.setup)}) > 1:
        _update(state, window=None)
    state.setup = setup


def _resume(state: State, setup: Setup) -> None:
    _adopt(state, setup)
    if state.curation and state.curation.asked:
        state.curation = None
        state.contexts.pop("curator", None)
    # The operator may have changed what stopped the run, so nothing learnt from that is held against the next.
    if state.end and state.end.reason in ("overflow", "too_large", "stuck", "refused"):
        _update(state, window=None, idle=0)
        if "primary" in state.contexts:
            state.primary.meter.stalls = 0
    if state.end and state.end.reason == "conflict":
        _update(state, verdict=None)
    if state.end and not state.answers["work"] and not state.retired:
        _unbirth(state)
    for agent, context in state.contexts.items():
        if agent != "shadow" or (context.fault and context.fault.kind == "abandoned"):
            context.recover()
    if state.end and state.end.reason == "order":
        _update(state, unmet={})
    for helper in state.helpers.values():
        if helper.seat and not helper.end:
            _resume(helper, helper_setup(setup, helper.seat))
    state.end, state.interrupted, state.awaited = None, None, set()
    state.in_flight, state.verdict, state.directed = False, None, False


def _unbirth(state: State) -> None:
    """Drop a context that no model has answered, so that it is built again from today's settings."""
    _take_back_unread(state)
    state.dismissed = False
    state.contexts, state.gathered, state.looks = {}, None, 0


def _amend(state: State, amended: r.ObjectiveAmended) -> None:
    mission = state.mission
    start = BudgetStart(mission.spend.cost, state.seconds, mission.generation - (state.handoff is None))
    _update(state, objective=amended.objective, verdict=None, idle=0, unmet={})
    if amended.fresh_budget:
        _update(state, budget_from=start)
    state.end, state.verdict, state.helpers, state.awaited = None, None, {}, set()
    state.directed = True
    if state.answers["work"] or state.retired:
        state.amended = True
    else:
        _unbirth(state)


def _restore(state: State, restored: r.WorkspaceRestored) -> None:
    state.rewind, state.end, state.directed = None if restored.undo else restored, None, True
    _update(state, verdict=None, idle=0, unmet={})
    if not state.handoff and not (state.retired and state.retired.cause == "restored"):
        _decided(state, r.StartHandoff("restored", state.size))
        state.final_survey = restored.survey
