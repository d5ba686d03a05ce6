"""Takes the passwords and tokens out of a toolchain's configuration, and keeps the rest."""

import re
import tomllib
from typing import Literal
from xml.etree import ElementTree

import yaml

Format = Literal["lines", "properties", "toml", "yaml", "xml"]

_SECRET_NAME = re.compile(
    r"token|passw(or)?d|passphrase|secret|(auth|authident|authorization|credentials?|key|pass|pwd|otp|[\W_]pat)$",
    re.IGNORECASE,
)
# A switch is no secret. Nor is the name of an environment variable, which is how a user passes a token on purpose.
_HARMLESS_VALUE = re.compile(r"""["']?(|true|false|\$\{[\w.]+\??\})["']?""", re.IGNORECASE)
_URL_LOGIN = re.compile(r"(\b(?!\S*ssh:)[a-z][\w+]*://)([^/\s\"']+)@", re.IGNORECASE)
_LOGIN_FROM_VARIABLE = re.compile(r"([^:]*:)?\$\{[\w.]+\}")
_LINE = re.compile(r"""([\s#;!]*["']?([^\s="']+)["']?\s*[=\s]\s*)(.*)""", re.DOTALL)
_PROPERTY = re.compile(r"([\s#!]*([^\s=:]+)\s*[=:\s]\s*)(.*)", re.DOTALL)


def without_secrets(data: bytes, format: Format) -> bytes:
    """Return `data` itself if it has no secret. If it cannot be parsed, return nothing of it."""
    try:
        if format == "xml":
            return _xml(data)
        if format in ("toml", "yaml"):
            return _document(data, format)
        return _lines(data.decode("latin-1"), format).encode("latin-1")
    except (ValueError, LookupError, RecursionError, ElementTree.ParseError, yaml.YAMLError):
        return b""


def _is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_VALUE.fullmatch(value.strip())


def _without_logins(text: str) -> str:
    return _URL_LOGIN.sub(lambda url: url[0] if _LOGIN_FROM_VARIABLE.fullmatch(url[2]) else url[1], text)


def _lines(text: str, format: Format) -> str:
    """A secret's line is dropped. A property keeps its name, because a build that reads a missing one fails."""
    kept = []
    for line in re.split(r"(?<!\\)(?<!\\\r)\n", text):
        match = (_PROPERTY if format == "properties" else _LINE).fullmatch(line)
        if not (match and _is_secret(match[2], match[3])):
            kept.append(re.sub(r"(-D\S*(?i:password|token|secret)[^\s=]*=)\S+", r"\1", _without_logins(line)))
        elif format == "properties":
            kept.append(match[1])
    return "\n".join(kept)


def _document(data: bytes, format: Format) -> bytes:
    document = tomllib.loads(data.decode()) if format == "toml" else yaml.safe_load(data)
    cleaned = _value(document)
    if cleaned == document:
        return data
    import tomlkit  # It is imported here because it is slow to load, and seldom needed.

    return (tomlkit.dumps(cleaned) if format == "toml" and isinstance(cleaned, dict) else yaml.dump(cleaned)).encode()


def _value(value: object) -> object:
    if isinstance(value, dict):
        return {
            name: _value(item)
            for name, item in value.items()
            if not (isinstance(item, str) and _is_secret(str(name), item))
        }
    if isinstance(value, list):
        return [_value(item) for item in value]
    return _without_logins(value) if isinstance(value, str) else value


def _xml(data: bytes) -> bytes:
    root = ElementTree.fromstring(data)
    for element in root.iter():
        element.tag, element.attrib = element.tag.rpartition("}")[2], {}
    before = ElementTree.tostring(root)
    header_values = set(root.iterfind(".//httpHeaders//value"))
    for element in root.iter():
        name = "token" if element in header_values else element.tag
        text = element.text or ""
        element.text = "" if _is_secret(name, text) else _without_logins(text)
    after = ElementTree.tostring(root)
    return data if after == before else after
