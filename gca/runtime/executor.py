"""Carries out the core's decisions, and reports each outcome as an event."""

import math
import threading
from dataclasses import dataclass, field

from msgspec.structs import replace

from gca.core.policy.budget import time_left
from gca.core.schema import records as r
from gca.core.schema.messages import Fault, Reply
from gca.core.schema.mission import Verdict
from gca.core.state.generation import State
from gca.core.text import one_line
from gca.runtime.config import Models
from gca.runtime.handlers.curation import recheck, reshelve
from gca.runtime.handlers.handoff import Scribe
from gca.runtime.handlers.tools import Workbench
from gca.runtime.model_calls import Call

CANNOT_RUN = (126, 127)
UNCACHED_TOKENS = 300_000
ABANDONED = Fault("abandoned", "the run was stopped", billed=True)


@dataclass
class World:
    models: Models
    bench: Workbench
    scribe: Scribe
    stop: threading.Event
    shadow_call: Call | None = None
    helper_calls: dict[str, Call] = field(default_factory=dict)

    def perform(self, decision: r.Decision, state: State) -> r.Event | None:
        self.bench.knowledge.generation = state.mission.generation
        self.bench.shell.time_left = time_left(state)
        return self._call_model(decision, state) or self._act(decision, state)

    def _call_model(self, decision: r.Decision, state: State) -> r.Event | None:
        match decision:
            case r.CallModel("shadow"):
                self.shadow_call = Call(self.models.shadow, state.request(decision))
            case r.CallModel(agent):
                result = Call(self.models.primary, state.request(decision)).result(self.stop, self._patience)
                self._warn_if_uncached(state)
                return _outcome(agent, result or ABANDONED)
            case r.AwaitShadow(seconds):
                return self._join(seconds)
            case r.HelperDecision(name, r.CallModel() as ask):
                request = state.helper_request(name, ask)
                model = self.models.delegate if request.role == "delegate" else self.models.primary
                self.helper_calls[name] = Call(model, request)
            case r.AwaitHelper():
                name = Call.first_done(self.helper_calls, self.stop, self._patience)
                return r.HelperEvent(
                    name, _outcome("primary", self.helper_calls.pop(name).result(self.stop, 0) or ABANDONED)
                )
        return None

    def _act(self, decision: r.Decision, state: State) -> r.Event | None:
        match decision:
            case r.HelperDecision(name, step):
                return r.HelperEvent(name, event) if (event := self._act(step, state.helpers[name])) else None
            case r.WaitToRetry(_, seconds):
                self.stop.wait(seconds)
            case r.RunTool(call, tokens):
                return r.ToolRan(self.bench.run(call, tokens, cold=bool(state.seat and state.seat.role == "review")))
            case r.RunChecks():
                return self._check(decision, state)
            case r.LoadVault(tokens):
                return self.scribe.gather(tokens)
            case r.DiffWorkspace():
                return self.scribe.survey(state)
            case r.PublishHandoff():
                return self.scribe.publish(state)
            case r.ReadPlan(current):
                self.bench.settle()
                return self.bench.planning.read(state, current)
            case r.CloseOrder(closing):
                self.bench.settle()
                return self.bench.planning.close(closing, state, self.scribe.committer)
            case r.LoadFactPage():
                return recheck(decision, state, self.bench, self.scribe.recorder.journal)
            case r.EditMemory():
                return reshelve(decision, state, self.bench, self.scribe.vault)
        return None

    @property
    def _patience(self) -> float:
        return self.bench.shell.within_limit(math.inf)

    def _join(self, seconds: float) -> r.Event:
        assert self.shadow_call
        try:
            result = self.shadow_call.result(self.stop, seconds)
        except Exception as error:  # whatever is wrong with the Shadow, the mission goes on
            result = Fault("broken", repr(error))
        if result is None and self.stop.is_set():
            return _outcome("shadow", ABANDONED)
        return _outcome("shadow", result or Fault("late", f"no answer within {seconds:g} s", billed=True))

    def _check(self, check: r.RunChecks, state: State) -> r.Event:
        commands = tuple(check.order.split("\n")) if check.order else state.mission.objective.verify
        verdict = self.bench.check(commands, check.tokens, state.setup.settings.verify_timeout)
        if verdict.passed and not (check.baseline or check.order):
            self.scribe.desk.await_typing()
        if self.stop.is_set():
            return r.StopRequested()
        if not check.baseline:
            return r.ChecksRan(replace(verdict, generation=state.mission.generation), bool(check.order))
        self._warn_of_baseline(verdict)
        return r.ChecksRan(verdict)

    def _warn_if_uncached(self, state: State) -> None:
        spend, model = state.mission.spend, state.setup.primary
        discounted = any(rates.cache_read < rates.input for rates in model.rates)
        if discounted and spend.input > UNCACHED_TOKENS and not spend.cached:
            self.scribe.recorder.warn_once(
                f"{model.name} has read nothing from its cache, so each step costs several times what it should. "
                "Turn on prompt caching in the gateway, or use the provider's own prefix, such as anthropic:."
            )

    def _warn_of_baseline(self, verdict: Verdict) -> None:
        if verdict.results and verdict.passed:
            self.bench.warn("`verify` passes before any work, so it cannot show that the work was done.")
        for result in verdict.results:
            if result.output.stopped:
                self.bench.warn(f"`{result.command}` timed out. If it needs longer, raise --verify-timeout.")
            elif result.output.exit_code in CANNOT_RUN:
                self.bench.warn(f"`{result.command}` cannot run yet: {one_line(result.output.head, 200)}")


def _outcome(agent: r.Agent, result: Reply | Fault) -> r.Event:
    return r.ModelReplied(agent, result) if isinstance(result, Reply) else r.ModelFailed(agent, result)
