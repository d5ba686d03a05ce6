"""Seeded property tests of the core and the readers."""

import contextlib
import random
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from gca.commands.preflight.prompts import load_templates
from gca.core.policy.decide import decide
from gca.core.policy.reply_parser import read_facts, read_final_thought
from gca.core.reducer import apply
from gca.core.replay import replay
from gca.core.schema import records as r
from gca.core.schema.fingerprints import checksum
from gca.core.schema.handoff import FinalThought, OperatorNote
from gca.core.schema.messages import Fault, Reply, ToolCall, ToolSpec, Usage
from gca.core.schema.mission import Mission, Objective
from gca.core.schema.results import CheckResult, Output, Verdict
from gca.core.schema.settings import Settings
from gca.core.schema.setup import ModelInfo, Setup
from gca.core.state.generation import State
from gca.core.text import estimate, head_and_tail
from gca.errors import BadInput, DamagedStore
from gca.store.journal import Journal
from gca.store.layout import Store
from gca.vault.objective import format_objective, parse_objective

TEMPLATES = load_templates()
TOOLS = tuple(ToolSpec(name, {"properties": {}}) for name in ("bash", "finish", "ask_operator"))
TEXTS = ["", "ok", "word " * 90, "<state>a</state><next_steps>b</next_steps>", "<gaps>Why?</gaps>", "<questions>How?"]
FAULTS = ["busy", "broken", "unreachable", "overflow", "key", "rejected"]


class Chaos:
    """A world in which anything that can happen does, but whose token counts are honest."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        model = ModelInfo("chaos", self.chance.choice([8_000, 12_000, 30_000]))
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


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_any_order_of_events_keeps_calls_paired_stays_in_the_window_and_ends(seed):
    chaos = Chaos(seed)
    chaos.run(check_request)
    assert replay(chaos.entries).passed


def soup(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=4), max_size=25).map("".join)


@given(
    soup(
        "<final_thought>",
        "</final_thought>",
        "<state>",
        "</state>",
        "<next_steps>",
        "</next_steps>",
        "<fact name='",
        "'>",
        "</fact>",
    )
)
def test_any_text_is_a_real_final_thought_or_is_rejected(text):
    result = read_final_thought(Reply(text), 1, TEMPLATES["final_thought_form"])
    assert isinstance(result, str) or (result.state.strip() and result.next_steps.strip())
    assert all(fact.value in text for fact in read_facts(text, 1)[0])


@given(st.text().map(lambda text: f"<[{text}]&>"))
def test_any_content_survives_a_final_thought(content):
    text = f'<state>1{content}</state><next_steps>2{content}</next_steps><fact name="n">{content}</fact>'
    assert read_final_thought(Reply(text), 1, "") == FinalThought(f"1{content}", "", f"2{content}", 1)
    assert read_facts(text, 1)[0][0].value == content


@settings(max_examples=400)
@given(
    soup(
        "---\n",
        "\n",
        "verify:",
        "protect: ",
        "- ",
        "  ",
        '"',
        "'",
        "[",
        "]",
        "{",
        "*a",
        "&a",
        "!!",
        "|",
        ": ",
        " #",
        "\\",
    )
)
def test_any_frontmatter_is_read_or_refused(text):
    with contextlib.suppress(BadInput):
        assert isinstance(parse_objective("---\n" + text + "\n---\nWork.", Path("o.md")), Objective)


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")).map(lambda text: f"a{text}b")))
def test_any_command_survives_the_objective_file(commands):
    objective = Objective("Work.", tuple(commands))
    assert parse_objective(format_objective(objective), Path("o.md")) == objective


@given(st.text(), st.integers(0, 40))
def test_clipping_keeps_a_head_and_a_tail_that_fit(text, tokens):
    head, tail = head_and_tail(text * 5, tokens)
    assert (text * 5).startswith(head)
    assert (text * 5).endswith(tail)
    assert estimate(head) + estimate(tail) <= tokens


def test_a_journal_cut_anywhere_loads_and_one_damaged_anywhere_never_rolls_back(tmp_path):
    chaos, journal = Chaos(3), Journal(Store(tmp_path))
    chaos.run(check_request)
    for entry in chaos.entries:
        journal.append(entry)
    journal.close()
    assert [entry for number in journal.generations() for entry in journal.read(number)] == chaos.entries

    data, chance = journal.path(1).read_bytes(), random.Random(0)
    for _ in range(100):
        at = chance.randrange(data.index(b"\n") + 1, len(data) - 1)
        journal.path(1).write_bytes(data[:at])
        assert journal.load(1)
        assert journal.read(1) == chaos.entries[: data.count(b"\n", 0, at)]
        journal.path(1).write_bytes(
            data[:at] + chance.choice([b"\0", b"\xff", b"}", b"7", b'"', b"\n"]) + data[at + 1 :]
        )
        with contextlib.suppress(DamagedStore):
            assert journal.load(1)
            assert len(journal.read(1)) == data.count(b"\n")
