"""`System/gca.toml`, and the flags that override it."""

import difflib
import math
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gca.core.schema.setup import MIN_LIFESPAN, Settings
from gca.errors import BadInput
from gca.util.files import write_atomically
from gca.vault.notes import read_text

# Each of these describes one model or server, and goes when that changes.
BELONGS_TO = {
    "model": ("base_url", "api_key_env", "price", "effort", "max_output"),
    "delegate_model": ("delegate_base_url", "delegate_api_key_env"),
    "delegate_base_url": ("delegate_api_key_env",),
    "base_url": ("api_key_env",),
    "shadow_base_url": ("shadow_api_key_env",),
    "shadow_model": ("shadow_base_url", "shadow_api_key_env"),
}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SCALE = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise ValueError("give a string, in quotes")
    return value.strip()


def _texts(value: object) -> tuple[str, ...]:
    return tuple(map(_text, value if isinstance(value, list | tuple) else [value]))


def _variable(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w{0,63}", name := str(value)):
        raise ValueError("give the name of an environment variable, not the key")
    return name


def _switch(value: object) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise ValueError("give true or false")
    return str(value).lower() == "true"


def _number(value: object, advice: str, *, zero: bool = False) -> float:
    try:
        number = float(str(value).strip().removeprefix("$"))
    except ValueError:
        number = math.nan
    if not (0 <= number < 1e15) or not (number or zero):
        raise ValueError(advice)
    return number


def _count(value: object) -> int:
    match = re.fullmatch(r"(\d{1,3}(?:[,_]\d{3})+|\d{1,15}(?:\.\d+)?) ?([kmg]?)b?", str(value).strip().lower())
    number = float(re.sub("[,_]", "", match[1])) * _SCALE[match[2]] if match else 0
    if number < 1 or abs(number - round(number)) > 1e-6:
        raise ValueError("give a whole number above zero, such as 50 or 64k")
    return round(number)


def _lifespan(value: object) -> int:
    if (tokens := _count(value)) < MIN_LIFESPAN:
        raise ValueError(f"give at least {MIN_LIFESPAN:,} tokens, such as 64k")
    return tokens


def _fraction(value: object) -> float:
    text, advice = str(value).strip(), "give a share of the lifespan between 0 and 1, such as 0.85"
    if (share := _number(text.removesuffix("%"), advice) / (100 if text.endswith("%") else 1)) >= 1:
        raise ValueError(advice)
    return share


def _duration(value: object) -> float:
    text, advice = str(value).strip().lower(), "give a time such as 90s, 45m or 1h30m"
    if not re.fullmatch(r"\d+(\.\d+)?|(\d+(\.\d+)? ?[smhd] ?)+", text):
        raise ValueError(advice)
    return _number(sum(float(n) * _SECONDS[unit] for n, unit in re.findall(r"([\d.]+) ?([smhd]?)", text)), advice)


def _price(value: object) -> tuple[float, ...]:
    advice = "give dollars per million tokens as INPUT,OUTPUT or INPUT,OUTPUT,CACHED"
    parts = value if isinstance(value, list | tuple) else re.split("[,/]", str(value))
    if len(parts) not in (2, 3):
        raise ValueError(advice)
    return tuple(_number(part, advice, zero=True) for part in parts)


def _choice(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if str(value).lower() not in choices:
            raise ValueError(f"give one of {', '.join(choices)}")
        return str(value).lower()

    return parse


PARSERS: dict[str, Callable[[object], object]] = {
    **dict.fromkeys(("model", "base_url", "effort", "shadow_model", "shadow_base_url"), _text),
    **dict.fromkeys(("delegate_model", "delegate_base_url", "workspace", "store", "prompts", "mcp", "notify"), _text),
    **dict.fromkeys(("api_key_env", "shadow_api_key_env", "delegate_api_key_env"), _variable),
    **dict.fromkeys(("shadow", "network", "commit"), _switch),
    **dict.fromkeys(("shadow_at", "soft_at", "handoff_at"), _fraction),
    **dict.fromkeys(("max_output", "max_generations", "output_quota"), _count),
    **dict.fromkeys(
        ("shadow_timeout", "verify_timeout", "stall_timeout", "retry_for", "mcp_timeout", "max_time"), _duration
    ),
    **dict.fromkeys(("writable", "hidden"), _texts),
    "price": _price,
    "lifespan": _lifespan,
    "max_cost": lambda value: _number(value, "give dollars above zero, such as 25, or none"),
    "mode": _choice("relay", "clean-slate", "orchestrator"),
    "sandbox": _choice("auto", "required", "off"),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_settings(path: Path, flags: Mapping[str, object] | None = None) -> Settings:
    """The file's settings, with `flags` over them."""
    text, flags = read_text(path) if path.exists() else "", flags or {}
    values = {}
    for key, value in _load(text, path).items():
        line = next((n for n, line in enumerate(text.split("\n"), 1) if re.match(rf"\W*{re.escape(key)}\b", line)
                     and not line.lstrip().startswith("#")), 1)  # fmt: skip
        if (name := _name(key)) in values:
            raise BadInput(f"{path}, line {line}: `{key}` is given twice. Remove one.")
        values[name] = parse_setting(name, value, f"{path}, line {line}: `{key}`")
    for name in _orphans(values, flags):
        values.pop(name, None)
    return over(Settings(**_stated(values)), flags)


def over(settings: Settings, flags: Mapping[str, object]) -> Settings:
    settings = replace(
        settings, **_stated({name: parse_setting(name, value, flag(name)) for name, value in flags.items()})
    )
    if settings.shadow and settings.shadow_at >= settings.handoff_at:
        raise BadInput(
            f"shadow-at ({settings.shadow_at}) must be below handoff-at ({settings.handoff_at}). "
            "Lower --shadow-at, or use --no-shadow."
        )
    return settings


def remember(path: Path, flags: Mapping[str, object]) -> None:
    """Write `flags` into the file, keeping its comments."""
    if str(flags.get("sandbox")).lower() == "off":
        flags = {name: value for name, value in flags.items() if name != "sandbox"}
    if not flags:
        return
    import tomlkit

    text = read_text(path) if path.exists() else ""
    document = tomlkit.parse(text)
    keys = {_name(key): key for key in document}
    for name in _orphans({name: document[key] for name, key in keys.items()}, flags):
        document.pop(keys.pop(name, ""), None)
    for name, value in flags.items():
        key = keys.get(name, name.replace("_", "-"))
        if parse_setting(name, value, flag(name)) is None and name != "max_cost":
            document.pop(key, None)
        else:
            document[key] = _typed(value)
    if (changed := tomlkit.dumps(document)) != text:
        write_atomically(path, changed)


def _stated(values: Mapping[str, Any]) -> dict[str, Any]:
    """`none` lifts the cost limit, and returns any other setting to its default."""
    defaults = replace(Settings(), max_cost=None)
    return {name: getattr(defaults, name) if value is None else value for name, value in values.items()}


def _typed(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"(0|[1-9]\d*)(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    return "none" if value is None else list(value) if isinstance(value, tuple) else value


def _orphans(saved: Mapping[str, object], flags: Mapping[str, object]) -> list[str]:
    changed = [model for model in BELONGS_TO if model in flags and saved.get(model) not in (None, flags[model])]
    return [name for model in changed for name in BELONGS_TO[model]]


def _name(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def _load(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        problem = "it nests too deep" if isinstance(error, RecursionError) else error
        raise BadInput(f'{path} is not valid TOML: {problem}. Write each setting as name = "value".') from error


def parse_setting(name: str, value: object, place: str) -> Any:
    if name in ("verify", "protect"):
        raise BadInput(f"{place} would be ignored here. Move it to the frontmatter of Objective.md.")
    if name not in PARSERS:
        near = difflib.get_close_matches(name, PARSERS, 1)
        advice = "Settings are in no [section]." if isinstance(value, dict) else "Remove it."
        advice = f"Did you mean `{near[0].replace('_', '-')}`?" if near else advice
        raise BadInput(f"{place} is not a setting. {advice}")
    # `none` is also a real level of effort.
    if value is None or (isinstance(value, str) and value.lower() == ("default" if name == "effort" else "none")):
        return None
    try:
        return PARSERS[name](value)
    except ValueError as error:
        shown = "" if name.endswith("key_env") else f" {value!r}"
        raise BadInput(f"{place} cannot be{shown or ' that'}: {error}.") from error
