"""Remembers how the workspace stood when the mission began, so that no agent can change what checkpoints cover."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from gca.util.files import write_atomically
from gca.util.git import GitFailed
from gca.workspace.ignore_rules import IgnoreRules, read_rules


@dataclass
class MissionStart:
    rules: IgnoreRules
    """The ignore rules from the start, with the changes that the operator has made during pauses."""
    rules_at_pause: IgnoreRules | None = None
    """The workspace's own rules when the last run ended. It is None during a run, and after one that was killed."""
    checkpoint: str | None = None
    """The mission's first checkpoint."""
    ignored_files: list[int] = field(default_factory=list)
    """The identities of files that were ignored then. They stay out of checkpoints even if they are moved."""

    @classmethod
    def load(cls, path: Path) -> "MissionStart | None":
        """Return None if the file is missing or damaged."""
        try:
            data = json.loads(path.read_bytes())
            at_pause = data["rules_at_pause"] and IgnoreRules(**data["rules_at_pause"])
            return cls(IgnoreRules(**data["rules"]), at_pause, data["checkpoint"], data["ignored_files"])
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(asdict(self)))


class RuleKeeper:
    """Decides which ignore rules hold. A change to them counts only if it was made while gca was not at work."""

    def __init__(self, path: Path, workspace: Path, excluded: set[str]) -> None:
        self.path, self.workspace, self.excluded = path, workspace, excluded
        self.is_read_only = False
        self._is_frozen = False
        self._start: MissionStart | None = None

    def current(self) -> MissionStart:
        """Return the rules that hold now. The mission's first call reads them from the workspace."""
        if self._start and self._is_frozen:
            return self._start
        start = MissionStart.load(self.path)
        if not start:
            start = MissionStart(read_rules(self.workspace, self.excluded))
        elif start.rules_at_pause:
            now = read_rules(self.workspace, self.excluded)
            start.rules, start.rules_at_pause = start.rules.with_changes(start.rules_at_pause, now), now
        if self._is_frozen:
            start.rules_at_pause = None
        self._save(start)
        return start

    def latest(self) -> MissionStart:
        """Return what `current` last returned, without another look at the workspace."""
        return self._start or self.current()

    def record_first(self, checkpoint: str, ignored_files: list[int]) -> None:
        self._save(replace(self.latest(), checkpoint=checkpoint, ignored_files=ignored_files))

    @contextlib.contextmanager
    def frozen(self, *, accept_changes: bool = True) -> Iterator[None]:
        """Mark the time in which agents or a restore change the workspace. No change to the rules in it is accepted.

        `accept_changes` is False for a new, empty workspace, whose lack of rules is not the operator's doing.
        """
        if self._is_frozen:
            yield
            return
        self._is_frozen, self._start = True, None
        if not accept_changes and (start := MissionStart.load(self.path)):
            self._save(replace(start, rules_at_pause=None))
        with contextlib.suppress(GitFailed, OSError):  # The next checkpoint tries again, and reports the error.
            self.current()
        try:
            yield
        finally:
            self._is_frozen = False
            with contextlib.suppress(GitFailed, OSError):
                if self._start:
                    self._save(replace(self._start, rules_at_pause=read_rules(self.workspace, self.excluded)))

    def _save(self, start: MissionStart) -> None:
        if not self.is_read_only and start != MissionStart.load(self.path):
            start.save(self.path)
        self._start = start
