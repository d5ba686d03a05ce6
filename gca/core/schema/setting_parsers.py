"""Parsers for the values of settings, as people type them in `gca.toml` or after a flag.

Each raises `ValueError` with advice that completes the sentence "`NAME` cannot be VALUE: ...".
"""

import math
import re
from collections.abc import Callable

Parser = Callable[[object], object]

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
# A number with thousands separators or a decimal point, then any of k, m or g, then any b: 64,000, 1.5k or 2 GB.
_COUNT = re.compile(r"(\d{1,3}(?:[,_]\d{3})+|\d{1,15}(?:\.\d+)?) ?([kmg]?)b?")
# A bare number of seconds, or a series of numbers with units: 90, 45m or 1h 30m.
_DURATION = re.compile(r"\d+(\.\d+)?|(\d+(\.\d+)? ?[smhd] ?)+")


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("give a string, in quotes")
    if re.search("[\0\ud800-\udfff]", value):  # No path or command can hold a NUL, and no TOML file a stray byte.
        raise ValueError("give UTF-8 text with no NUL character")
    return value.strip()


def texts(value: object) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list | tuple) else [value]))


def devices(value: object) -> tuple[str, ...]:
    paths = texts(value)
    if not all(re.fullmatch(r"/dev(/[^/.][^/]*)+/?", path) for path in paths):
        raise ValueError('give paths under /dev, such as ["/dev/nvidia*"]')
    return paths


def variable_name(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w{0,63}", name := str(value)):
        raise ValueError("give the name of an environment variable, not the key")
    return name


def boolean(value: object) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise ValueError("give true or false")
    return str(value).lower() == "true"


def count(value: object) -> int:
    match = _COUNT.fullmatch(str(value).strip().lower())
    number = float(re.sub("[,_]", "", match[1])) * _MULTIPLIERS[match[2]] if match else 0
    if number < 1 or abs(number - round(number)) > 1e-6:
        raise ValueError("give a whole number above zero, such as 50 or 64k")
    return round(number)


def tokens_from(least: int) -> Parser:
    def parse(value: object) -> int:
        if (tokens := count(value)) < least:
            raise ValueError(f"give at least {least:,} tokens, such as 64k")
        return tokens

    return parse


def share(value: object) -> float:
    typed, advice = str(value).strip(), "give a share of the lifespan between 0 and 1, such as 0.85"
    if (number := _number(typed.removesuffix("%"), advice) / (100 if typed.endswith("%") else 1)) >= 1:
        raise ValueError(advice)
    return number


def duration(value: object) -> float:
    typed, advice = str(value).strip().lower(), "give a time such as 90s, 45m or 1h30m"
    if not _DURATION.fullmatch(typed):
        raise ValueError(advice)
    parts = re.findall(r"([\d.]+) ?([smhd]?)", typed)
    return _number(sum(float(number) * _SECONDS_IN[unit] for number, unit in parts), advice)


def dollars(value: object) -> float:
    return _number(value, "give dollars above zero, such as 25, or none")


def price(value: object) -> tuple[float, ...]:
    advice = "give dollars per million tokens as INPUT,OUTPUT or INPUT,OUTPUT,CACHED"
    parts = value if isinstance(value, list | tuple) else re.split("[,/]", str(value))
    if len(parts) not in (2, 3):
        raise ValueError(advice)
    return tuple(_number(part, advice, allow_zero=True) for part in parts)


def one_of(*choices: str) -> Parser:
    def parse(value: object) -> str:
        if str(value).lower() not in choices:
            raise ValueError(f"give one of {', '.join(choices)}")
        return str(value).lower()

    return parse


def _number(value: object, advice: str, *, allow_zero: bool = False) -> float:
    try:
        number = float(str(value).strip().removeprefix("$"))
    except ValueError:
        number = math.nan
    if not (0 <= number < 1e15) or not (number or allow_zero):
        raise ValueError(advice)
    return number
