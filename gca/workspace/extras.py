"""Keeps what a checkpoint's tree cannot say: which paths it lacks, and any unusual file modes."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from gca.util.files import write_atomically
from gca.workspace.ignore_rules import folders_above


@dataclass
class Extras:
    left_out: list[str] = field(default_factory=list)
    """The paths that existed, but were ignored."""
    modes: dict[str, int] = field(default_factory=dict)
    unsaved: dict[str, str] = field(default_factory=dict)
    """A fingerprint of each path that was not ignored, and yet is not held. A diff names it if that changes."""

    @classmethod
    def load(cls, path: Path) -> "Extras":
        return cls(**json.loads(path.read_bytes())) if path.is_file() else cls()

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(vars(self)))

    def lacking(self) -> set[str]:
        return {*self.left_out, *self.unsaved}


def covering(name: str, paths: Collection[str]) -> str | None:
    """Return the one of `paths` that is `name`, or a folder above it. Older checkpoints name a folder with no slash."""
    for folder in folders_above(name):
        if folder in paths or folder[:-1] in paths:
            return folder
    return name if name in paths else None
