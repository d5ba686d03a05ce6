"""Downloads one http or https URL, within limits on size and redirects. The caller limits the time."""

import ipaddress
from typing import NamedTuple

import httpx2

from gca.errors import ToolError
from gca.version import __version__

MAX_BYTES = 50_000_000
MAX_REDIRECTS = 10
_HEADERS = {"User-Agent": f"gca/{__version__}", "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}


class Download(NamedTuple):
    url: str
    status: int
    media_type: str
    charset: str | None
    data: bytes


def download(address: str) -> Download:
    url = httpx2.URL(address.strip())
    for _ in range(MAX_REDIRECTS + 1):
        if url.scheme not in ("http", "https") or not url.host:
            raise ToolError("not_a_web_address", url=str(url))
        # Each request has a client of its own, so no cookie is kept. A client that is given a transport uses no proxy.
        transport = httpx2.HTTPTransport() if _is_loopback(url.host) else None
        with (
            httpx2.Client(headers=_HEADERS, timeout=None, transport=transport) as client,
            client.stream("GET", url) as response,
        ):
            if not response.has_redirect_location:
                media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
                return Download(str(url), response.status_code, media_type, response.charset_encoding, _read(response))
            target = url.join(response.headers["Location"])
            url = target if target.fragment or not url.fragment else target.copy_with(fragment=url.fragment)
    raise ToolError("too_many_redirects", limit=MAX_REDIRECTS, url=str(url))


def _read(response: httpx2.Response) -> bytes:
    """The library decompresses a small part at a time, so the limit also holds for data that expands greatly."""
    data = bytearray()
    for part in response.iter_bytes():
        data += part
        if len(data) > MAX_BYTES:
            raise ToolError("download_too_big", megabytes=MAX_BYTES // 1_000_000)
    return bytes(data)


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host.rstrip('.')}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified  # Servers often print their own address as 0.0.0.0.
