"""What the command that downloads a URL reports to `fetch`."""

from typing import Any

import msgspec


class Page(msgspec.Struct, tag=True):
    url: str
    """The address after any redirects."""
    status: int
    media_type: str
    size: int
    text: str = ""
    title: str = ""
    moves_to: str = ""
    """Where an HTML page tells a browser to go next."""
    section: str = ""
    """The part of the URL after `#`, if the text starts there and not at the top of the page."""
    saved_as: str = ""
    """The file that holds the content, if it is binary or too long to print."""


class Failure(msgspec.Struct, tag=True):
    """The arguments of a `ToolError`."""

    template: str
    values: dict[str, Any]
