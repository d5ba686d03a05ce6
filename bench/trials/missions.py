"""The missions that can be made, by name."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.trials import TrialError, repairs, research, values

MISSIONS: dict[str, Callable[[Path], None]] = {
    **{repair.package: partial(repairs.make_one, repair) for repair in repairs.REPAIRS},
    "libraries": partial(repairs.make_several, repairs.SIDE_BY_SIDE),
    "values": values.make,
    "long-values": partial(values.make, steps=76),
    "research": research.make,
}


def make(mission: str, folder: Path) -> None:
    if folder.exists():
        raise TrialError(f"{folder} exists already. Each trial needs a new folder.")
    folder.mkdir(parents=True)
    try:
        MISSIONS[mission](folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
