"""Makes a download readable: as text if it is text, and otherwise as a file."""

import mimetypes
import re
import tempfile
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

import msgspec

from gca.util.encoding import decode
from gca.web.download import Download
from gca.web.markdown import to_markdown
from gca.web.page import Page

MAX_PRINTED_BYTES = 5_000_000  # A command's output loses its middle a little above this size.
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_HTML_START = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)
_XML_ENCODING = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)""")


def as_page(download: Download) -> Page:
    page = Page(download.url, download.status, download.media_type, len(download.data))
    declared = _XML_ENCODING.match(download.data)
    charset = download.charset or (declared[1].decode() if declared else None)
    text = _as_text(download.data, charset)
    # Servers often give a PDF or an image the wrong type. A PDF can be valid text, and HTML can hold a stray NUL.
    if download.data.startswith(b"%PDF-"):
        page.media_type, text = "application/pdf", None
    elif page.media_type in _HTML_TYPES and text is None and not download.data.lstrip().startswith(b"<"):
        page.media_type = "application/octet-stream"
    if page.media_type in _HTML_TYPES or (not page.media_type and _HTML_START.match(download.data)):
        page.text, page.title, page.moves_to, page.section = to_markdown(download.data, charset, page.url)
    elif text is not None:
        page.text = _indented(text) if page.media_type.endswith("json") else text
    else:
        page.saved_as = _save(download.data, page.url, page.media_type)
    if len(msgspec.json.encode(page)) > MAX_PRINTED_BYTES:
        page.saved_as, page.text = _save(page.text.encode(), page.url, "text/plain"), ""
    return page


def _as_text(data: bytes, charset: str | None) -> str | None:
    """Decode with `charset`, and as a file is decoded if that is missing or wrong."""
    try:
        text = data.decode(charset or "").removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        text = decoded.text if (decoded := decode(data)) else data.decode(errors="replace")
    return None if "\0" in text else text


def _indented(text: str) -> str:
    """Give JSON that is on one line many lines, so that it can be read and searched by line. No value is changed."""
    with suppress(msgspec.DecodeError, RecursionError):
        if "\n" not in text.strip():
            return msgspec.json.format(text, indent=1)
    return text


def _save(data: bytes, url: str, media_type: str) -> str:
    """Write a file in a new folder under $TMPDIR. It has the URL's name, and an ending that fits its type."""
    name = re.sub(r"[^\w.-]", "_", PurePosixPath(unquote(urlsplit(url).path)).name, flags=re.ASCII)
    name = name[-100:].lstrip(".") or "download"
    if media_type not in (mimetypes.guess_type(name)[0], "application/octet-stream"):
        name += mimetypes.guess_extension(media_type) or ""
    path = Path(tempfile.mkdtemp(prefix="fetch-"), name)
    path.write_bytes(data)
    return str(path)
