"""Keeps what a checkpoint's tree cannot say: which paths it does not hold, and any unusual file modes.

A path that exists, and that a checkpoint does not hold, is one of two kinds:

- An *ignored* path appears in no diff. The mission's ignore rules match it, or it is *always ignored*: a vault, the
  store or a hidden path. A restore never writes to those.
- An *unsaved* path is named in a diff when it changes. `Selection` lists the reasons why a file can be unsaved.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from gca.util.files import write_atomically
from gca.workspace.ignore_rules import folders_above


@dataclass
class Extras:
    ignored: list[str] = field(default_factory=list)
    modes: dict[str, int] = field(default_factory=dict)
    unsaved: dict[str, str] = field(default_factory=dict)
    """A fingerprint of each unsaved path."""

    @classmethod
    def load(cls, path: Path) -> "Extras":
        if not path.is_file():
            return cls()
        data = dict(json.loads(path.read_bytes()))
        return cls(data.pop("left_out", []), **data)

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps({"left_out": self.ignored, "modes": self.modes, "unsaved": self.unsaved}))

    def ignored_or_unsaved(self) -> set[str]:
        return {*self.ignored, *self.unsaved}


def covering(name: str, paths: Collection[str]) -> str | None:
    """Return the one of `paths` that is `name`, or a folder above it. Older checkpoints name a folder with no slash."""
    for folder in folders_above(name):
        if folder in paths or folder[:-1] in paths:
            return folder
    return name if name in paths else None
