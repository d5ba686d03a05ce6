"""What holds for any order of events."""

import contextlib
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from gca.core.replay import replay
from gca.errors import DamagedStore
from gca.store.journal import Journal
from gca.store.layout import Store
from tests.unit.core.random_mission import RandomMission, check_request


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_any_order_of_events_keeps_calls_paired_stays_in_the_window_and_ends(seed):
    mission = RandomMission(seed)
    mission.run(check_request)
    assert replay(mission.entries).passed


def test_a_journal_cut_anywhere_loads_and_one_damaged_anywhere_never_rolls_back(tmp_path):
    mission, journal = RandomMission(3), Journal(Store(tmp_path))
    mission.run(check_request)
    for entry in mission.entries:
        journal.append(entry)
    journal.close()
    assert [entry for number in journal.generations() for entry in journal.read(number)] == mission.entries

    data, chance = journal.path(1).read_bytes(), random.Random(0)
    for _ in range(100):
        at = chance.randrange(data.index(b"\n") + 1, len(data) - 1)
        journal.path(1).write_bytes(data[:at])
        assert journal.load(1)
        assert journal.read(1) == mission.entries[: data.count(b"\n", 0, at)]
        journal.path(1).write_bytes(
            data[:at] + chance.choice([b"\0", b"\xff", b"}", b"7", b'"', b"\n"]) + data[at + 1 :]
        )
        with contextlib.suppress(DamagedStore):
            assert journal.load(1)
            assert len(journal.read(1)) == data.count(b"\n")
