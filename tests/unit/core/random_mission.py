"""A mission that is driven by random events."""

import random

from gca.commands.preflight.prompts import load_templates
from gca.core.policy.decide import decide
from gca.core.reducer import apply
from gca.core.schema import records as r
from gca.core.schema.fingerprints import checksum
from gca.core.schema.handoff import OperatorNote
from gca.core.schema.messages import Fault, Reply, ToolCall, ToolSpec, Usage
from gca.core.schema.mission import Mission, Objective
from gca.core.schema.results import CheckResult, Output, Verdict
from gca.core.schema.settings import Settings
from gca.core.schema.setup import ModelInfo, Setup
from gca.core.state.generation import State
from gca.core.text import estimate

TEMPLATES = load_templates()
TOOLS = tuple(ToolSpec(name, {"properties": {}}) for name in ("bash", "finish", "ask_operator"))
TEXTS = ["", "ok", "word " * 90, "<state>a</state><next_steps>b</next_steps>", "<gaps>Why?</gaps>", "<questions>How?"]
FAULTS = ["busy", "broken", "unreachable", "overflow", "key", "rejected"]


class RandomMission:
    """A world in which anything that can happen does, but whose token counts are honest."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        model = ModelInfo("mission", self.chance.choice([8_000, 12_000, 30_000]))
        options = Settings(lifespan=8_000, max_generations=4, shadow=self.chance.random() < 0.8)
        self.setup = Setup("0", options, model, model, TOOLS, TEMPLATES, "/work", "/vault")
        self.entries = [r.Entry("", 0, r.OpenGeneration(Mission(Objective("Work.", ("check",))), self.setup))]
        self.state, self.shadow = State.open(self.entries[0]), None

    def record(self, record):
        self.entries.append(r.Entry("", len(self.entries), record, checksum(record)))
        self.state = apply(self.state, self.entries[-1])

    def run(self, on_ask):
        while not (self.state.run.end and self.state.run.end.reason in ("finished", "max_generations")):
            assert len(self.entries) < 5_000, "it does not end"
            luck = self.chance.random()
            if self.state.run.end or luck < 0.01:
                self.record(r.RunStarted(self.setup))
            elif luck < 0.02:
                self.record(self.chance.choice([r.StopRequested(), r.NoteReceived(OperatorNote("Mind.", "note"))]))
            self.record(decision := decide(self.state))
            if isinstance(decision, r.CallModel):
                on_ask(decision, self.state)
            if event := self.outcome(decision):
                self.record(r.RunStarted(self.setup) if self.chance.random() < 0.02 else event)

    def outcome(self, decision):
        chance = self.chance
        match decision:
            case r.CallModel("shadow"):
                self.shadow = self.answer(decision)
            case r.CallModel():
                return self.answer(decision)
            case r.AwaitShadow():
                return self.shadow if chance.random() < 0.8 else r.ModelFailed("shadow", Fault("late", ""))
            case r.RunTool(_, tokens):
                text = "abc " * chance.randint(0, tokens)
                return r.ToolRan(Output(text, tokens=estimate(text), exit_code=chance.choice([0, 1])))
            case r.RunChecks(_, baseline):
                result = CheckResult("check", Output(exit_code=int(chance.random() < 0.9)))
                return r.ChecksRan(Verdict((result,), generation=0 if baseline else self.state.mission.generation))
            case r.ReadPlan():
                return r.PlanRead()
            case r.LoadVault():
                return r.VaultLoaded()
            case r.DiffWorkspace():
                return r.WorkspaceDiffed(changes=chance.choice([None, ()]))
            case r.PublishHandoff():
                return r.HandoffPublished()
        return None

    def answer(self, ask):
        chance = self.chance
        if chance.random() < 0.12:
            return r.ModelFailed(ask.agent, Fault(chance.choice(FAULTS), "failed"))
        names = chance.choices(
            ["bash", "finish", "ask_operator", "other"], [20, 1, 1, 1], k=chance.choice([0, 1, 1, 1, 5])
        )
        arguments = {"summary": "s", "question": "q"}
        calls = tuple(ToolCall(name, arguments, f"{len(self.entries)}-{n}") for n, name in enumerate(names))
        usage = Usage(ask.size, chance.randint(1, min(ask.max_output, chance.choice([100, 100, 5_000]))))
        stop = chance.choices(["end", "cut", "refusal"], [12, 1, 1])[0]
        return r.ModelReplied(ask.agent, Reply(chance.choice(TEXTS), calls, stop, usage))


def check_request(ask, state):
    waiting = []
    for message in state.request(ask).messages:
        assert message.text.strip() or message.calls
        if message.sender == "tool":
            assert message.call_id == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call.id for call in message.calls]
    assert not waiting
    assert message.sender != "assistant"
    assert ask.size + ask.max_output <= state.window
    assert ask.purpose != "work" or ask.size < 0.85 * state.lifespan
