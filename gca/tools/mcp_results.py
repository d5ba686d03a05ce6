"""Turns the result of an MCP call into a tool's output, with nothing left out."""

import base64
import json
import mimetypes
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gca.shell.output import RawOutput
from gca.shell.runner import Shell
from gca.tools.media import combine


def as_output(result: Any, tool: str, shell: Shell, temp: Path, tokens: int) -> RawOutput:
    """`result` is the SDK's `CallToolResult`. Binary parts are saved in `temp`, and images and PDFs are also shown."""
    parts = [piece for part in result.content for piece in _pieces(part, shell, temp) if piece]
    texts = [part.text for part in result.content if part.type == "text"]
    if result.structured_content is not None and not _is_repeated(result.structured_content, texts):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return combine(shell, parts or [shell.render_result("server_empty")], tool, tokens, failed=bool(result.is_error))


def _pieces(part: Any, shell: Shell, temp: Path) -> Iterator[str | bytes]:
    content = getattr(part, "resource", part)
    if hasattr(content, "uri"):
        name, description = getattr(content, "name", None), getattr(content, "description", None)
        yield shell.render_result("server_resource", uri=content.uri, name=name, description=description)
    if hasattr(content, "text"):
        yield content.text
    elif encoded := getattr(content, "data", None) or getattr(content, "blob", None):
        kind = content.mime_type or "application/octet-stream"
        try:
            data = base64.b64decode(encoded + "==")  # Some servers leave out the padding, and more of it does no harm.
        except ValueError:
            yield shell.render_result("server_bad_data", kind=kind)
            return
        yield shell.render_result("server_file", name=_save(data, kind, temp), kind=kind, size=len(data))
        if kind.startswith("image/") or kind == "application/pdf":
            yield data


def _save(data: bytes, kind: str, temp: Path) -> str:
    """Write a new file and return its name. The name is random, so that an agent cannot have put a link there."""
    suffix = mimetypes.guess_extension(kind.partition(";")[0]) or ".bin"
    with tempfile.NamedTemporaryFile(prefix="mcp-", suffix=suffix, dir=temp, delete=False) as file:
        file.write(data)
    return Path(file.name).name


def _is_repeated(structured: Any, texts: list[str]) -> bool:
    """Tell whether the texts already say what `structured` does, as they do from most servers."""
    values = [_parsed(text) for text in texts]
    forms = [*texts, *values, texts, values] if texts else []
    # Servers wrap a value that is not an object in one, with a single key such as `result`.
    is_wrapped = isinstance(structured, dict) and structured.keys() in ({"result"}, {"content"})
    return structured in forms or (is_wrapped and next(iter(structured.values())) in forms)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
