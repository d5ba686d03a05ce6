"""`search`, on `git grep`: it knows ignore rules, and as a process it can be timed out."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from gca.sandbox.access import Access
from gca.shell.runner import Shell
from gca.tools import RawOutput, ToolError

TIMEOUT = 60
MAX_LINE = 300


@dataclass
class Search:
    access: Access
    shell: Shell

    def search(self, pattern: str, path: str = ".", glob: str = "") -> RawOutput:
        target, workspace = self.access.for_reading(path), self.access.workspace
        if not target.exists():
            raise ToolError("no_such_file", path=path)
        inside = target.is_relative_to(workspace) and not target.is_relative_to(self.access.vault)
        folder = workspace if inside else target if target.is_dir() else target.parent
        paths = self._pathspecs(folder, target, glob)
        found = self._grep(folder, "--exclude-standard", "-e", pattern, "--", *paths)
        if found.exit_code == 1 and target != workspace:  # an ignored path that was asked for by name
            found = self._grep(folder, "-e", pattern, "--", *paths)
        if found.exit_code == 1:
            return RawOutput(self.shell.say("no_lines_match"))
        if found.exit_code != 0:
            return found
        prefix = "" if inside or target.is_file() else f"{folder}/"
        lines = (prefix + line.rstrip("\r") for line in found.text.rstrip("\n").split("\n"))
        return RawOutput("\n".join(line if len(line) <= MAX_LINE else line[:MAX_LINE] + "…" for line in lines))

    def _pathspecs(self, folder: Path, target: Path, glob: str) -> list[str]:
        name = target.relative_to(folder)
        globs = _expand(glob) if glob and target.is_dir() else []
        wanted = [f":(glob){name / '**' / each.lstrip('/')}" for each in globs] or [f":(literal){name}"]
        skipped = [p for p in (self.access.vault, *self.access.hidden) if p.is_relative_to(target) and p != target]
        return [*wanted, *(f":(exclude,literal){path.relative_to(folder)}" for path in skipped)]

    def _grep(self, folder: Path, *arguments: str) -> RawOutput:
        command = ["git", "-C", str(folder), "-c", "core.quotePath=false", "grep", "--no-index", "--no-color", "-nI"]
        found = self.shell.run(shlex.join([*command, "-P", *arguments]), TIMEOUT)
        if found.exit_code == 128 and "USE_LIBPCRE" in found.text:
            return self.shell.run(shlex.join([*command, "-E", *arguments]), TIMEOUT)
        return found


def _expand(glob: str) -> list[str]:
    """git has no braces, and would silently match nothing."""
    if not (braces := re.search(r"\{([^{}]*)\}", glob)):
        return [glob]
    return [each for choice in braces[1].split(",") for each in _expand(glob.replace(braces[0], choice, 1))]
