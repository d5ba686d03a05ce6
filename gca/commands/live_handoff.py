"""Runs one generation's handoff again: on its recorded transcript, with a live model, and recording nothing."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from gca.commands.preflight.validate import absolute
from gca.commands.replay import Recording
from gca.core.policy.decide import decide
from gca.core.reducer import apply
from gca.core.replay import Adjust, adjusted
from gca.core.schema import records as r
from gca.core.schema.messages import Reply
from gca.core.schema.mission import Handoff
from gca.core.schema.setup import Settings
from gca.core.state.generation import State
from gca.core.text import one_line
from gca.errors import BadInput, NeedsPerson
from gca.models import Model
from gca.models.connect import connect
from gca.reports.outcomes import explain
from gca.runtime.model_calls import complete
from gca.vault.settings import over

PATIENCE = 60  # someone is watching


@dataclass(frozen=True)
class Rehearsal:
    recorded: Handoff
    live: Handoff
    cost: float
    trouble: list[str]
    """Each failed request, and each reply that had to be asked for again."""


def rehearse(recording: Recording, adjust: Adjust, model_flags: Mapping[str, object]) -> Rehearsal:
    if len(recording.files) > 1 or "model" not in model_flags:
        raise BadInput("--live-handoff needs --model, and --generation N or a fixture.")
    entries = [adjusted(entry, adjust) for entry in recording.entries()]
    past = _fold(entries)
    if not past.handoff or not past.final_survey or past.handoff.cause in ("finished", "reset", "restored"):
        raise BadInput(f"Generation {past.mission.generation} was not asked for a handoff. Choose another.")
    state = _fold(entries[: _start(entries)])
    recorded = next(recording.entries()).record
    assert isinstance(recorded, r.OpenGeneration)
    changed = [name for name, source in state.setup.templates.items() if recorded.setup.templates.get(name) != source]
    if frozen := [name for name in changed if name in ("system", "birth") or name.startswith("tools.")]:
        raise BadInput(
            f"The transcript is used as recorded, so {frozen[0]!r} would have no effect. To try it, use `gca fork`."
        )
    model = connect(over(Settings(), absolute(model_flags)))
    settings = replace(state.setup.settings, max_cost=None, max_time=None, retry_for=PATIENCE, lifespan=state.lifespan)
    setup = replace(state.setup, settings=settings, primary=model.info, shadow=model.info)
    spent, start = state.mission.spend.cost, time.monotonic() - state.seconds

    trouble: list[str] = []

    def record(record: r.Record) -> None:
        if isinstance(record, r.ModelFailed):
            trouble.append(f"The {record.agent.title()}'s request failed: {record.fault.message}")
        elif isinstance(record, r.CallModel) and record.purpose == "final_thought" and state.answers["final_thought"]:
            trouble.append(f"This was not usable: {one_line(state.answers['final_thought'][-1].text, 300)}")
        apply(state, r.Entry("", time.monotonic() - start, record))

    record(r.RunStarted(setup))
    while not state.handoff:
        record(decision := decide(state))
        match decision:
            case r.CallModel():
                record(_answer(model, state, decision))
            case r.DiffWorkspace():
                record(past.final_survey)
            case r.WaitToRetry(_, seconds):
                time.sleep(seconds)
            case r.EndRun():
                raise NeedsPerson(f"{explain(state)} Mend that, and try again.")
    if not state.answers["final_thought"]:
        raise NeedsPerson(
            f"No handoff came. {' '.join(trouble) or 'The transcript leaves no room.'} Try another --model."
        )
    return Rehearsal(past.handoff, state.handoff, state.mission.spend.cost - spent, trouble)


def _answer(model: Model, state: State, ask: r.CallModel) -> r.Event:
    result = complete(model, state.request(ask))
    return r.ModelReplied(ask.agent, result) if isinstance(result, Reply) else r.ModelFailed(ask.agent, result)


def _fold(entries: list[r.Entry]) -> State:
    state = State.open(entries[0])
    for entry in entries[1:]:
        apply(state, entry)
    return state


def _start(entries: list[r.Entry]) -> int:
    """The handoff's first step, once the Shadow's last look has come in."""
    retired = next(index for index, entry in enumerate(entries) if isinstance(entry.record, r.StartHandoff))
    steps = r.AppendMessage | r.DiffWorkspace
    return next(index for index in range(retired, len(entries)) if isinstance(entries[index].record, steps))
