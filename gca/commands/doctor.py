"""Checks a set-up as a run would find it, and spends nothing."""

import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from gca.commands.preflight.objective import choose_objective, given_objective, require_objective
from gca.commands.preflight.validate import check_window, connect_in_vault
from gca.core.schema.settings import MIN_LIFESPAN_ALL_TOOLS, SCRIPT_PREFIX, Settings
from gca.core.schema.setup import lifespan_of
from gca.errors import GcaError
from gca.models import Model
from gca.models.connect import settings_for_role
from gca.models.endpoint import default_model, resolve_endpoint
from gca.sandbox.mission_rules import mission_access, sandbox_warnings, start_sandbox
from gca.sandbox.protected import Protected
from gca.shell.runner import Shell
from gca.shell.secrets import Secrets
from gca.store.journal import Journal
from gca.store.layout import Store
from gca.tools.mcp_config import read_servers
from gca.vault.layout import Vault
from gca.vault.memory import Memory
from gca.vault.notes import read_text
from gca.vault.plan import Plan
from gca.vault.settings import read_settings, with_absolute_paths
from gca.vault.skills import Skills
from gca.workspace.location import find_workspace, remove_temp_folder


class Finding(NamedTuple):
    topic: str
    level: Literal["ok", "warning", "problem"]
    text: str


def examine(vault: Vault, flags: Mapping[str, object]) -> Iterator[Finding]:
    try:
        settings = read_settings(vault.settings, with_absolute_paths(flags))
    except GcaError as error:
        yield Finding("Settings", "problem", str(error))
        settings = Settings()
    yield Finding("git", "ok", "found") if shutil.which("git") else Finding("git", "problem", "Not found. Install it.")
    for topic, check in (("Model", _model), ("Sandbox", _sandbox), ("Vault", _vault)):
        try:
            yield from check(vault, settings)
        except GcaError as error:
            yield Finding(topic, "problem", str(error))


def _model(vault: Vault, settings: Settings) -> Iterator[Finding]:
    name = settings.model or default_model()
    model = connect_in_vault(vault, replace(settings, model=name), None)
    if not name.startswith(SCRIPT_PREFIX):
        endpoint = resolve_endpoint(name, settings.base_url, settings.api_key_env)
        yield Finding("Key", "ok", f"from {endpoint.key_variable}" if endpoint.key_variable else "none is sent")
        name += f" at {endpoint.url}"
    yield Finding("Model", "ok", name)
    for seat in ("shadow", "delegate"):
        if own := settings_for_role(replace(settings, model=model.info.name), seat):
            try:
                yield Finding("Model", "ok", f"{connect_in_vault(vault, own, None).info.name}, for the {seat}")
            except GcaError as error:
                yield Finding("Model", "problem", f"--{seat}-model: {error}")
    yield _window(settings, model)
    if model.info.price_estimated:
        yield Finding("Price", "warning", "Not known, so it is costed at a flagship's. Set it with --price.")
    elif rates := next(iter(model.info.rates), None):
        yield Finding("Price", "ok", f"${rates.input:g} in and ${rates.output:g} out, per million tokens")
    else:
        yield Finding("Price", "ok", "taken to be free; --price sets one")


def _window(settings: Settings, model: Model) -> Finding:
    try:
        check_window(settings, model)
    except GcaError as error:
        return Finding("Window", "problem", str(error))
    if not (window := model.info.window):
        return Finding("Window", "warning", "The server does not say. Set --lifespan to no more than it takes.")
    if window < MIN_LIFESPAN_ALL_TOOLS:
        return Finding(
            "Window",
            "warning",
            f"{window:,} tokens allows only the standing tools. Give it {MIN_LIFESPAN_ALL_TOOLS:,} or more.",
        )
    return Finding("Window", "ok", f"{window:,} tokens, for a lifespan of {lifespan_of(settings, model.info):,}")


def _sandbox(vault: Vault, settings: Settings) -> Iterator[Finding]:
    workspace = find_workspace(vault, settings)
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder).resolve())
        try:
            access = mission_access(vault, store, settings, Protected(workspace, (), vault.root))
            environment = Secrets().environment_without_keys() | {"TMPDIR": str(access.temp)}
            shell = Shell(workspace, environment, lambda name, /, **values: name, str, threading.Event())
            sandbox = start_sandbox(shell, access, store, settings)
        finally:
            remove_temp_folder(store)
    if not sandbox.is_on:
        yield Finding(
            "Sandbox",
            "warning",
            f"It is {sandbox.description}. On Linux, install bubblewrap and allow user namespaces.",
        )
    else:
        yield Finding("Sandbox", "ok", f"{sandbox.description}; it passed its self-test")
        yield from (Finding("Sandbox", "warning", text) for text in sandbox_warnings(access))


def _vault(vault: Vault, settings: Settings) -> Iterator[Finding]:
    if not vault.exists:
        yield Finding("Vault", "ok", f"none yet; `gca run` will make {vault.root}")
        return
    journal, state, warnings = Journal(vault.store), None, list[str]()
    for generation in range(1, max(journal.generations(), default=0) + 1):
        state = journal.load(generation)
    objective = require_objective(choose_objective(vault, given_objective(None, (), ()), state), vault)
    Plan(vault.plan)
    if settings.mcp:
        for server in read_servers(read_text(path := vault.resolve(settings.mcp)), path):
            if server.command and "/" not in server.command and not shutil.which(server.command):
                warnings.append(
                    f"The MCP server {server.name} runs {server.command}, which is not on the PATH. Install it."
                )
    facts, skills = Memory(vault, warnings.append).facts(), Skills(vault, None, warnings.append).list_all()
    if not objective.verify:
        warnings.append(
            "The objective has no `verify`, so the mission cannot end verified. Add a command that proves it."
        )
    yield Finding(
        "Vault",
        "ok",
        f"{len(journal.generations())} generations, {len(facts)} facts and {len(skills)} skills are readable",
    )
    yield from (Finding("Vault", "warning", text) for text in warnings)
