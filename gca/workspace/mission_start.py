"""Remembers how the workspace stood when the mission began, so that no agent can change what checkpoints cover."""

import contextlib
import json
import os
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path

from gca.store.stat_cache import Files
from gca.util.files import write_atomically
from gca.util.git import GitFailed
from gca.workspace.extras import covering
from gca.workspace.ignore_rules import IgnoreRules, Matcher, folders_above, read_rules, tracked_files
from gca.workspace.scan import scan_workspace
from gca.workspace.selection import MAX_FOLLOWED_FILES, folders_of, identity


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
    output_at_pause: list[int] = field(default_factory=list)
    """A stamp of each file that `rules_at_pause` ignored and `rules` did not, as the last run left it."""

    @classmethod
    def load(cls, path: Path) -> "MissionStart | None":
        """Return None if the file is missing or damaged."""
        try:
            data = json.loads(path.read_bytes())
            at_pause = data["rules_at_pause"] and IgnoreRules(**data["rules_at_pause"])
            return cls(**data | {"rules": IgnoreRules(**data["rules"]), "rules_at_pause": at_pause})
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(asdict(self)))


class RuleKeeper:
    """Decides which ignore rules hold. A change to them counts only if it was made while gca was not at work."""

    def __init__(self, path: Path, workspace: Path, always_ignored: set[str]) -> None:
        self.path, self.workspace, self.always_ignored = path, workspace, always_ignored
        self.is_read_only = False
        self._is_frozen = False
        self._start: MissionStart | None = None

    def current(self) -> MissionStart:
        """Return the rules that hold now. The mission's first call reads them from the workspace."""
        if self._start and self._is_frozen:
            return self._start
        start = MissionStart.load(self.path)
        if not start:
            start = MissionStart(read_rules(self.workspace, self.always_ignored))
        elif start.rules_at_pause:
            now = read_rules(self.workspace, self.always_ignored)
            if now != start.rules_at_pause:
                self._take_over_edit(start, start.rules_at_pause, now)
            self._ignore_operator_files(start, now)
        if self._is_frozen:
            start.rules_at_pause, start.output_at_pause = None, []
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
                    now = read_rules(self.workspace, self.always_ignored)
                    output, _ = self._split_files(self._start.rules, now)
                    stamps = [_stamp(name, info) for name, info in output.items()]
                    self._save(replace(self._start, rules_at_pause=now, output_at_pause=stamps))

    def _take_over_edit(self, start: MissionStart, before: IgnoreRules, after: IgnoreRules) -> None:
        """Make the operator's edit in `start`. It takes no file out of checkpoints while git tracks that file."""
        old, new = start.rules, start.rules.with_changes(before, after)
        tracked = {*tracked_files(self.workspace), *after.tracked}
        new.tracked = sorted({*new.tracked, *new.ignored(tracked) - old.ignored(tracked)})
        start.rules, start.rules_at_pause = new, after
        # A file that the edit lets in must not be taken for an ignored file that was moved.
        known = set(start.ignored_files)
        followed = {name: identity(info) for name, info in self._files(new).items() if identity(info) in known}
        let_in = old.ignored(followed).union(name for name in followed if covering(name, old.operator_paths))
        start.ignored_files = sorted(known.difference(followed[name] for name in let_in))

    def _ignore_operator_files(self, start: MissionStart, now: IgnoreRules) -> None:
        """Add to `start` the files that were written during the pause, and that only an agent's rule ignores."""
        output, others = self._split_files(start.rules, now)
        stamps = set(start.output_at_pause)
        written = {name: info for name, info in output.items() if _stamp(name, info) not in stamps}
        if written:
            folders = now.ignored(folders_of(written) - folders_of([*others, *output.keys() - written]) - {""})
            paths = {next((above for above in folders_above(name) if above in folders), name) for name in written}
            start.rules = replace(start.rules, operator_paths=sorted(paths.union(start.rules.operator_paths)))
            start.ignored_files += map(identity, islice(written.values(), MAX_FOLLOWED_FILES))

    def _split_files(self, rules: IgnoreRules, now: IgnoreRules) -> tuple[Files, set[str]]:
        """Of the files that `rules` let in, return those that `now` ignores, and the rest. Equal rules need no scan."""
        if now.patterns == rules.patterns:
            return {}, set()
        files = self._files(rules)
        ignored = now.ignored(files).difference(rules.tracked)
        return {name: info for name, info in files.items() if name in ignored}, files.keys() - ignored

    def _files(self, rules: IgnoreRules) -> Files:
        return scan_workspace(self.workspace, Matcher(rules), self.always_ignored.union(rules.vaults)).files

    def _save(self, start: MissionStart) -> None:
        if not self.is_read_only and start != MissionStart.load(self.path):
            start.save(self.path)
        self._start = start


def _stamp(name: str, info: os.stat_result) -> int:
    """Return a number that changes when the file is written, and not when the whole workspace is moved."""
    return zlib.crc32(os.fsencode(f"{name} {info.st_size} {info.st_mtime_ns}"))
