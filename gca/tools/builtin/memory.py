"""`remember`, `recall` and `save_skill`."""

import dataclasses
import shlex
import tempfile
from pathlib import Path
from typing import Literal

from gca.core.policy.reply_parser import fact_name
from gca.core.schema.memory import Fact
from gca.core.schema.setup import ToolRule
from gca.core.text import clean
from gca.errors import ToolError
from gca.shell.output import RawOutput
from gca.tools.builtin import WRITERS, builtin
from gca.tools.context import ToolContext
from gca.vault.skills import Draft, legal_name
from gca.workspace.workspace import Workspace

MAX_TEXT_BYTES = 100_000
MAX_SCRIPT_BYTES = 1_000_000
MAX_HITS = 6
SKILL_CHECK_SECONDS = 600


@builtin(ToolRule(("primary", "orchestrator", "delegate"), "withheld"))
def remember(
    context: ToolContext,
    name: str,
    value: str,
    basis: Literal["observed", "inferred"] = "inferred",
    check: str = "",
    kind: Literal["context", "correction"] = "context",
    skill: str = "",
) -> str:
    _require_texts(name=name, value=value)
    fact = Fact(fact_name(clean(name), value), value, basis, check, context.mission.generation, kind=kind, skill=skill)
    context.knowledge.save_facts(fact)
    return context.render_result("remembered", kind=kind)


@builtin(ToolRule(("primary", "orchestrator", "delegate", "read_only_delegate"), "withheld"))
def recall(context: ToolContext, query: str) -> str:
    fact = context.knowledge.find_fact(query.strip())
    hits = [] if fact else context.knowledge.search(query, MAX_HITS)
    return context.render_result("recalled", fact=fact, hits=hits)


@builtin(ToolRule(WRITERS, "withheld"))
def save_skill(
    context: ToolContext, name: str, description: str, instructions: str, check: str, scripts: tuple[str, ...] = ()
) -> RawOutput:
    """The skill is saved only if its check passes on a copy of it."""
    _require_texts(name=name, description=description, instructions=instructions, check=check)
    workspace = context.workspace
    files = dict(_read_script(workspace, script) for script in scripts)
    draft = Draft(legal_name(name), description, instructions, check, files)
    with tempfile.TemporaryDirectory(dir=workspace.access.temp, ignore_cleanup_errors=True) as folder:
        draft.write(Path(folder))
        result = context.run_command(f"set -e; export SKILL_DIR={shlex.quote(folder)}\n{check}", SKILL_CHECK_SECONDS)
    if result.exit_code != 0:
        text = context.render_result("skill_refused", stopped=result.stopped, output=result.text)
        return dataclasses.replace(result, text=text)
    return RawOutput(context.render_result("skill_saved", folder=context.knowledge.save_skill(draft)))


def _read_script(workspace: Workspace, name: str) -> tuple[str, bytes]:
    """The file's name, and its bytes with any secret masked. Latin-1 carries every other byte through unchanged."""
    if not (path := workspace.access.for_reading(name)).is_file():
        raise ToolError("no_such_file", path=name)
    if path.stat().st_size > MAX_SCRIPT_BYTES:
        raise ToolError("too_long", name=name, limit=MAX_SCRIPT_BYTES)
    return path.name, workspace.secrets.mask(path.read_bytes().decode("latin-1")).encode("latin-1")


def _require_texts(**arguments: str) -> None:
    for name, value in arguments.items():
        if not value.strip():
            raise ToolError("missing_argument", name=name)
        if len(value.encode()) > MAX_TEXT_BYTES:
            raise ToolError("too_long", name=name, limit=MAX_TEXT_BYTES)
