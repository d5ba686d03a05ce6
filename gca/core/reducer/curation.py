"""Records of a curation's progress."""

from typing import assert_never

from gca.core.reducer.mission import update_mission
from gca.core.reducer.runs import adopt_setup, drop_requests_in_flight
from gca.core.schema import records as r
from gca.core.state.generation import State
from gca.core.state.parts import Curation


def apply_event(state: State, event: r.CurationRequested | r.FactPageLoaded | r.MemoryEdited) -> None:
    curator = state.contexts.pop("curator", None)  # Each page of facts gets a fresh context.
    state.run.curator_fault = curator.fault if curator else None
    curation = state.curation = state.curation or Curation()
    match event:
        case r.CurationRequested():
            adopt_setup(state, event.setup)
            drop_requests_in_flight(state)
            state.curation, state.run.stop_request = Curation(requested=True, dry_run=event.dry_run), None
        case r.FactPageLoaded():
            curation.page = event
        case r.MemoryEdited():
            if curation.page and curation.page.more and not state.run.curator_fault:
                curation.after, curation.page = curation.page.facts[-1].name, None
            else:
                _finish(state, curation, event.fact_count)
        case _:
            assert_never(event)


def _finish(state: State, curation: Curation, fact_count: int) -> None:
    state.curation = None
    if not curation.dry_run:
        update_mission(state, facts_after_curation=fact_count)
    if not state.is_born and not state.ending:
        state.loaded = None  # The coming birth reads the vault again, to get the curated memory.
