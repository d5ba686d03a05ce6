"""The chart's points for past generations. They are cached, so that drawing it never reads the whole journal again."""

import msgspec

from gca.core.state.parts import ChartPoint
from gca.errors import DamagedStore
from gca.store.journal import Journal
from gca.store.layout import Store

POINTS_PER_GENERATION = 16


class Timeline:
    def __init__(self, store: Store) -> None:
        self._path, self._journal = store.timeline, Journal(store)
        try:
            self._generations = msgspec.json.Decoder(list[ChartPoint]).decode_lines(self._path.read_bytes())
        except (OSError, ValueError):
            self._path.unlink(missing_ok=True)
            self._generations = []

    def before(self, generation: int) -> list[list[ChartPoint]]:
        """The points of each generation before this one."""
        for number in range(len(self._generations) + 1, generation):
            try:
                points = state.chart_points if (state := self._journal.load(number)) else []
            except DamagedStore:
                points = []
            stride = len(points) // POINTS_PER_GENERATION + 1
            self._generations.append([*points[:-1:stride], *points[-1:]])
            with self._path.open("ab") as file:
                file.write(msgspec.json.encode(self._generations[-1]) + b"\n")
        return self._generations[: generation - 1]
