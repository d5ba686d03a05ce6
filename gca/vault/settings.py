"""Reads and writes `System/gca.toml`, and applies flags over it. `core/schema/settings.py` declares the settings."""

import difflib
import glob
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gca.core.schema import setting_parsers
from gca.core.schema.settings import SCRIPT_PREFIX, SETTINGS, Settings
from gca.errors import BadInput
from gca.util.files import write_atomically
from gca.vault.layout import Vault
from gca.vault.notes import read_text

Flags = Mapping[str, object]
"""Values of settings by the names of their fields, as a command or `gca.run` was given them. They are not parsed."""

_TEXT_PARSERS = (setting_parsers.text, setting_parsers.texts)


def key_of(name: str) -> str:
    """A setting's key in `gca.toml`, which is also its flag without the dashes."""
    return name.replace("_", "-")


def read_settings(path: Path, flags: Flags | None = None) -> Settings:
    """The settings in the file, with `flags` applied over them."""
    text, flags = read_text(path) if path.exists() else "", flags or {}
    values = {}
    for key, value in _load_toml(text, path).items():
        source = f"{path}, line {_line_of(key, text)}: `{key}`"
        if (name := _name_of(key)) in values:
            raise BadInput(f"{source} is given twice. Remove one.")
        values[name] = parse_setting(name, value, source)
    for name in _outdated_by(flags, values):
        values.pop(name, None)
    return with_flags(Settings(**_with_defaults_for_cleared(values)), flags)


def with_flags(settings: Settings, flags: Flags) -> Settings:
    parsed = {name: parse_setting(name, value, f"--{key_of(name)}") for name, value in flags.items()}
    settings = replace(settings, **_with_defaults_for_cleared(parsed))
    if settings.shadow and settings.shadow_at >= settings.handoff_at:
        raise BadInput(
            f"shadow-at ({settings.shadow_at}) must be below handoff-at ({settings.handoff_at}). "
            "Lower --shadow-at, or use --no-shadow."
        )
    return settings


def save_flags(path: Path, flags: Flags) -> None:
    """Write `flags` into the file, and keep its comments. `--sandbox off` is never saved."""
    if turns_sandbox_off(flags):
        flags = {name: value for name, value in flags.items() if name != "sandbox"}
    if not flags:
        return
    import tomlkit  # It is imported here so that the commands which only read start quickly.

    text = read_text(path) if path.exists() else ""
    document = tomlkit.parse(text)
    keys = {_name_of(key): key for key in document}
    for name in _outdated_by(flags, {name: document[key] for name, key in keys.items()}):
        document.pop(keys.pop(name, ""), None)
    for name, value in flags.items():
        key = keys.get(name, key_of(name))
        if parse_setting(name, value, f"--{key_of(name)}") is None and not SETTINGS[name].none_means_unlimited:
            document.pop(key, None)
        else:
            document[key] = _as_toml_value(value, is_text=SETTINGS[name].parse in _TEXT_PARSERS)
    if (changed := tomlkit.dumps(document)) != text:
        write_atomically(path, changed)


def turns_sandbox_off(flags: Flags) -> bool:
    return str(flags.get("sandbox")).lower() == "off"


def with_absolute_paths(flags: Flags) -> dict[str, object]:
    """Make the paths absolute, since a flag's path starts from the current folder and a saved one from the vault."""
    result = dict(flags)
    for name, value in flags.items():
        prefix = path_prefix(name)
        if prefix is not None and value not in (None, "none", prefix) and str(value).startswith(prefix):
            path = os.path.expanduser(str(value).removeprefix(prefix))  # noqa: PTH111  (pathlib's can raise)
            result[name] = prefix + os.path.realpath(path)
    return result


def hidden_paths(vault: Vault, settings: Settings) -> list[Path]:
    """Expand the patterns of the `hidden` setting. A pattern that matches nothing is taken as a plain path."""
    paths = []
    for setting in settings.hidden:
        pattern = os.path.expanduser(setting)  # noqa: PTH111
        matches = glob.glob(pattern, root_dir=vault.root, recursive=True, include_hidden=True)  # noqa: PTH207
        paths += [vault.resolve(path) for path in matches or [pattern]]
    return paths


def path_prefix(name: str) -> str | None:
    """The text that comes before the path in this setting's value, or None if the value never holds a single path."""
    kind = SETTINGS[name].path if name in SETTINGS else None
    return {"plain": "", "after_script_prefix": SCRIPT_PREFIX}.get(kind or "")


def parse_setting(name: str, value: object, source: str) -> Any:
    """The parsed value, or None if it clears the setting. An error message starts with `source`."""
    if name in ("verify", "protect", "protect_existing"):
        raise BadInput(f"{source} would be ignored here. Move it to the frontmatter of Objective.md.")
    if name not in SETTINGS:
        advice = "Settings are in no [section]." if isinstance(value, dict) else "Remove it."
        if similar := difflib.get_close_matches(name, SETTINGS, 1):
            advice = f"Did you mean `{key_of(similar[0])}`?"
        raise BadInput(f"{source} is not a setting. {advice}")
    setting = SETTINGS[name]
    if value is None or (isinstance(value, str) and value.lower() == setting.cleared_by):
        return None
    try:
        return setting.parse(value)
    except ValueError as error:
        # A person may paste a key where its variable's name belongs, and it must not be printed.
        shown = "that" if setting.parse is setting_parsers.variable_name else repr(value)
        raise BadInput(f"{source} cannot be {shown}: {error}.") from error


def _with_defaults_for_cleared(values: Mapping[str, Any]) -> dict[str, Any]:
    defaults = Settings()
    return {
        name: getattr(defaults, name) if value is None and not SETTINGS[name].none_means_unlimited else value
        for name, value in values.items()
    }


def _outdated_by(flags: Flags, saved: Mapping[str, object]) -> list[str]:
    """The settings that describe a saved model or server which `flags` replace, such as the price of the old model."""
    changed = {name for name, value in flags.items() if saved.get(name) not in (None, value)}
    return [name for name, setting in SETTINGS.items() if changed.intersection(setting.belongs_to)]


def _as_toml_value(value: object, *, is_text: bool) -> object:
    if isinstance(value, str) and not is_text and re.fullmatch(r"(0|[1-9]\d*)(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    if isinstance(value, tuple):
        return list(value)
    return "none" if value is None else value


def _name_of(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def _line_of(key: str, text: str) -> int:
    for number, line in enumerate(text.split("\n"), 1):
        if re.match(rf"\W*{re.escape(key)}\b", line) and not line.lstrip().startswith("#"):
            return number
    return 1


def _load_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        problem = "it nests too deep" if isinstance(error, RecursionError) else error
        raise BadInput(f'{path} is not valid TOML: {problem}. Write each setting as name = "value".') from error
