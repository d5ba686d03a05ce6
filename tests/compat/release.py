"""Reads the release's frozen samples, and compares them with what gca gives now."""

import json
import shutil
from pathlib import Path

DATA = Path(__file__).parent.parent / "data"
RELEASE = DATA / "release-0.1.0"
FIXTURES = ["orders", "provider"]


def expected(name):
    return json.loads((RELEASE / "expected" / f"{name}.json").read_bytes())


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def fixture_path(name):
    return RELEASE / "fixtures" / f"{name}.jsonl"


def copy_sample(gca, folder):
    """Fills the test's workspace with a copy of a frozen one, since opening a vault may write to it."""
    shutil.copytree(folder, gca.workspace, dirs_exist_ok=True)


def losses(released, now, place=""):
    """Lists each part of `released` that `now` has lost or changed. A key that only `now` has is no loss."""
    if isinstance(released, dict) and isinstance(now, dict):
        gone = [f"{place}/{key} is gone" for key in released if key not in now]
        pairs = [(key, value, now[key]) for key, value in released.items() if key in now]
    elif isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        gone, pairs = [], zip(range(len(now)), released, now, strict=True)
    else:
        same = released == now and isinstance(released, bool) == isinstance(now, bool)
        return [] if same else [f"{place} was {released!r}, and is now {now!r}"]
    return gone + [loss for key, before, after in pairs for loss in losses(before, after, f"{place}/{key}")]


def only(released, now):
    """Leaves out of `now` whatever the release did not have, so that the order of the rest can be compared."""
    return [item for item in now if item in released]
