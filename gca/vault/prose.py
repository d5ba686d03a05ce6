"""Separates the prose of a Markdown text from its code, in which nothing is a link or an import."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


def prose_of(text: str) -> str:
    """Return `text` without its code and its HTML comments. An image becomes `![](path)`, and the rest is as typed."""
    pieces = (
        child.content if child.type == "text" else f"![]({child.attrs['src']})"
        for token in tokens_of(text)
        for child in token.children or ()
        if child.type in ("text", "image")
    )
    return _COMMENT.sub("", "\n".join(pieces))


def tokens_of(text: str) -> list["Token"]:
    return _parser().parse(text)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # imported here so that a mission with no links or imports does not wait for it

    blocks = ["blockquote", "code", "fence", "heading", "hr", "lheading", "list", "reference"]
    return MarkdownIt("zero").enable([*blocks, "backticks", "image"])
