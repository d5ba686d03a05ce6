"""`search`. It runs `git grep`, which knows the ignore rules, and which can be timed out because it is a process."""

import re
import shlex
from pathlib import Path

from gca.core.schema.setup import ToolRule
from gca.errors import ToolError
from gca.sandbox.access import Access
from gca.shell.output import RawOutput
from gca.tools.builtin import EVERY_AGENT, builtin
from gca.tools.context import ToolContext

TIMEOUT = 60
MAX_LINE = 300
NO_MATCH = 1  # This is the exit code of `git grep` when no line matches.


@builtin(ToolRule(EVERY_AGENT))
def search(context: ToolContext, pattern: str, path: str = ".", glob: str = "") -> RawOutput:
    access = context.workspace.access
    target = access.for_reading(path)
    if not target.exists():
        raise ToolError("no_such_file", path=path)
    in_workspace = target.is_relative_to(access.workspace) and not target.is_relative_to(access.vault)
    folder = access.workspace if in_workspace else target if target.is_dir() else target.parent
    paths = _pathspecs(access, folder, target, glob)
    found = _grep(context, folder, "--exclude-standard", "-e", pattern, "--", *paths)
    if found.exit_code == NO_MATCH and target != access.workspace:  # The agent may have named an ignored path.
        found = _grep(context, folder, "-e", pattern, "--", *paths)
    if found.exit_code == NO_MATCH:
        return RawOutput(context.render_result("no_lines_match"))
    if found.exit_code != 0:
        return found
    prefix = "" if in_workspace or target.is_file() else f"{folder}/"
    lines = (prefix + line.rstrip("\r") for line in found.text.rstrip("\n").split("\n"))
    return RawOutput("\n".join(line if len(line) <= MAX_LINE else line[:MAX_LINE] + "…" for line in lines))


def _pathspecs(access: Access, folder: Path, target: Path, glob: str) -> list[str]:
    """What git is to search under `folder`: `target`, without the vault and hidden paths inside it."""
    name = target.relative_to(folder)
    globs = _expand_braces(glob) if glob and target.is_dir() else []
    wanted = [f":(glob){name / '**' / each.lstrip('/')}" for each in globs] or [f":(literal){name}"]
    skipped = [path for path in (access.vault, *access.hidden) if target in path.parents]
    return [*wanted, *(f":(exclude,literal){path.relative_to(folder)}" for path in skipped)]


def _grep(context: ToolContext, folder: Path, *arguments: str) -> RawOutput:
    command = ["git", "-C", str(folder), "-c", "core.quotePath=false", "grep", "--no-index", "--no-color", "-nI"]
    found = context.run_command(shlex.join([*command, "-P", *arguments]), TIMEOUT)
    if found.exit_code == 128 and "USE_LIBPCRE" in found.text:  # This git was built without Perl's expressions.
        return context.run_command(shlex.join([*command, "-E", *arguments]), TIMEOUT)
    return found


def _expand_braces(glob: str) -> list[str]:
    """Turn `*.{js,ts}` into two globs. git does not know braces, and would silently match nothing."""
    if not (braces := re.search(r"\{([^{}]*)\}", glob)):
        return [glob]
    return [each for choice in braces[1].split(",") for each in _expand_braces(glob.replace(braces[0], choice, 1))]
