"""Checks all that can be refused about a launch, and writes nothing."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from gca.commands.preflight.prompts import load_templates
from gca.core.schema.mission import Objective
from gca.core.schema.settings import MIN_LIFESPAN, MIN_LIFESPAN_ALL_TOOLS, SCRIPT_PREFIX, Settings
from gca.core.schema.setup import ModelInfo, lifespan_of
from gca.core.state.generation import State
from gca.errors import BadInput
from gca.models import Model
from gca.models.connect import connect, settings_for_role
from gca.models.endpoint import default_model
from gca.models.providers import small_window_advice
from gca.runtime.config import Models, RunConfig, RunRequest
from gca.runtime.model_calls import require_storable
from gca.store.lock import locked
from gca.tools import Tool
from gca.tools.mcp_config import read_servers
from gca.util.git import git_path
from gca.vault.layout import Vault
from gca.vault.notes import read_text
from gca.vault.plan import Plan
from gca.vault.settings import read_settings, with_absolute_paths
from gca.workspace.location import find_workspace, require_same_workspace


def validate(request: RunRequest, objective: Objective, state: State | None, held: ExitStack) -> RunConfig:
    """The workspace stays locked for as long as `held` is open."""
    vault, flags = request.vault, with_absolute_paths(request.flags)
    settings = read_settings(vault.settings, flags)
    workspace = find_workspace(vault, settings, named="workspace" in flags)
    if state and state.work_has_begun:
        require_same_workspace(vault, workspace)
    held.enter_context(locked(workspace, "workspace"))
    if not shutil.which("git"):
        raise BadInput("gca needs git, which is not on the PATH. Install it.")
    templates = load_templates(vault.resolve(settings.prompts) if settings.prompts else None)
    servers = read_servers(read_text(path := vault.resolve(settings.mcp)), path) if settings.mcp else []
    if request.model:
        require_storable(request.model.info, ModelInfo)
    elif state and state.setup.model_given_in_python and "model" not in flags:
        raise BadInput(
            "This mission ran on a model given in Python. Pass it to gca.run again, or name another --model."
        )
    if not settings.model and not request.model:
        flags = {**flags, "model": default_model()}
        settings = read_settings(vault.settings, flags)
    primary = request.model or connect_in_vault(vault, settings, state)
    others = (settings_for_role(settings, seat) for seat in ("shadow", "delegate"))
    models = Models(primary, *(connect_in_vault(vault, own, state) if own else primary for own in others))
    check_window(settings, primary)
    _check_planning(vault, settings, workspace, primary)
    _check_tools(request.tools, templates)
    return RunConfig(flags, settings, workspace, objective, templates, models, request.tools, servers)


def connect_in_vault(vault: Vault, settings: Settings, state: State | None) -> Model:
    assert settings.model
    if settings.model.startswith(SCRIPT_PREFIX) and (path := settings.model.removeprefix(SCRIPT_PREFIX)):
        return connect(replace(settings, model=f"{SCRIPT_PREFIX}{vault.resolve(path)}"))
    known = None
    if state and state.mission.model_has_replied:
        before = state.setup.settings
        seats = {"shadow": state.setup.shadow, "delegate": state.setup.delegate}
        for info, used in (
            (state.setup.primary, before),
            *((i, settings_for_role(before, s)) for s, i in seats.items()),
        ):
            if used and (used.model, used.base_url) == (settings.model, settings.base_url):
                known = info
    return connect(settings, known)


def check_window(settings: Settings, model: Model) -> None:
    name, window = model.info.name, model.info.window
    if window and window < MIN_LIFESPAN:
        fix = small_window_advice(name)
        raise BadInput(f"{name} takes {window:,} tokens, and gca needs {MIN_LIFESPAN:,}. {fix}, or use another model.")
    if window and settings.lifespan and settings.lifespan > window:
        raise BadInput(f"The lifespan is {settings.lifespan:,} tokens, but {name} takes {window:,}. Lower --lifespan.")


def _check_planning(vault: Vault, settings: Settings, workspace: Path, model: Model) -> None:
    Plan(vault.plan)
    if settings.mode != "relay" and lifespan_of(settings, model.info) < MIN_LIFESPAN_ALL_TOOLS:
        raise BadInput(
            f"The tools of {settings.mode} mode need a lifespan of {MIN_LIFESPAN_ALL_TOOLS:,}. "
            "Raise --lifespan, or use --mode relay."
        )
    if settings.commit and not git_path(workspace, "--show-toplevel"):
        raise BadInput(
            f"--commit needs a git repository, and {workspace} is in none. Run `git init`, or use --no-commit."
        )


def _check_tools(tools: tuple[Tool, ...], templates: dict[str, str]) -> None:
    names = [tool.spec.name for tool in tools]
    for name in names:
        if f"tools.{name}" in templates or names.count(name) > 1 or not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
            raise BadInput(f"A tool cannot be named {name!r}: the name is taken, or is not plain ASCII. Rename it.")
