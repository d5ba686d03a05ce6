"""Describes an MCP server's failure without the keys in its entry, because agents can read the description."""

import re
from http.client import responses
from urllib.parse import unquote

from gca.core.text import one_line
from gca.tools.mcp_entry import ServerConfig

MAX_LENGTH = 300
MIN_SECRET_LENGTH = 8  # A shorter value may well occur in ordinary text.
# This matches a URL, and captures the parts that cannot hold a key.
_URL = re.compile(r"""(?P<scheme>\w+://) (?:[^\s/]*@)? (?P<host>[^\s/?\#'"]*) [^\s'"]*""", re.VERBOSE)


def describe(error: BaseException, http_status: int, config: ServerConfig) -> str:
    """`http_status` is 0 unless a remote server refused the request."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    text = _without_secrets(str(error) or repr(error), config)
    if http_status:
        status = f"HTTP {http_status} {responses.get(http_status, '')}".strip()
        # An error that has the response is the HTTP library's, whose text says no more than the status does.
        text = status if hasattr(error, "response") else f"{status} ({text})"
    return one_line(text, MAX_LENGTH).rstrip(".")


def _without_secrets(text: str, config: ServerConfig) -> str:
    if not config.url:  # A command that cannot start is quoted, and people mistakenly begin one with `KEY=value`.
        return re.sub(r"\b([A-Z][A-Z0-9_]*=)[^\s'\"]+", r"\1[hidden]", text)
    # Any part of the URL after the host may be a key, and so may any word of a header.
    private = " ".join([_URL.sub(lambda url: url[0].replace(url["host"], "", 1), config.url), *config.headers.values()])
    words = set(re.split(r"[\s/?&=:@;]+", f"{private} {unquote(private)}"))
    text = _URL.sub(lambda url: url["scheme"] + url["host"] if url["host"] in config.url else url[0], text)
    for word in sorted(words, key=len, reverse=True):
        text = text.replace(word, "[hidden]") if len(word) >= MIN_SECRET_LENGTH else text
    return text
