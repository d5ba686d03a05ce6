"""Kills gca's commands at seeded moments. `scripts/crash-test` does it many times, and the test suite a few."""

from tests.support.crashes.over_http import crash_mission

__all__ = ["crash_mission"]
