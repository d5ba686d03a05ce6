"""The chart's points for past generations, cached so that drawing it never reads the whole journal again."""

from pathlib import Path

import msgspec

from gca.core.state.generation import ChartPoint
from gca.errors import DamagedStore
from gca.store.journal import Journal

POINTS = 16


class Timeline:
    def __init__(self, store: Path) -> None:
        self.path, self.journal = store / "timeline.jsonl", Journal(store)
        try:
            self.traces = msgspec.json.Decoder(list[ChartPoint]).decode_lines(self.path.read_bytes())
        except (OSError, ValueError):
            self.path.unlink(missing_ok=True)
            self.traces = []

    def before(self, generation: int) -> list[list[ChartPoint]]:
        for number in range(len(self.traces) + 1, generation):
            try:
                trace = state.trace if (state := self.journal.load(number)) else []
            except DamagedStore:
                trace = []
            self.traces.append([*trace[: -1 : len(trace) // POINTS + 1], *trace[-1:]])
            with self.path.open("ab") as file:
                file.write(msgspec.json.encode(self.traces[-1]) + b"\n")
        return self.traces[: generation - 1]
