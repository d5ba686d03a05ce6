"""Turns an HTML page into Markdown."""

from functools import partial
from typing import NamedTuple
from urllib.parse import urljoin

import turbohtml
from turbohtml import Markdown

_NOT_CONTENT = "script, style, template, svg, pre button"
# A cell of a Markdown table holds one line. A table with any of these in it is written as ordinary blocks instead.
_LAYOUT_TABLES = "table:has(table, pre, h1, h2, h3)"
_CELLS = ":scope > * > tr, :scope > * > tr > *, :scope > :is(thead, tbody, tfoot, caption)"
# Nothing is escaped, so that a search for `max_size` finds it.
_OPTIONS = Markdown(
    escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
    tables=Markdown.Tables(cell_blocks="text"),
    inline=Markdown.Inline(sup="^"),
)


class Converted(NamedTuple):
    text: str
    title: str
    moves_to: str


def to_markdown(html: bytes, charset: str | None, url: str) -> Converted:
    """The page is parsed and decoded as a browser would. Links become absolute."""
    try:
        document = turbohtml.parse(html, encoding=charset)
    except LookupError:  # The server named a charset that does not exist.
        document = turbohtml.parse(html)
    document.remove(_NOT_CONTENT)
    title, refresh = document.select_one("title"), document.meta_refresh(url)
    for table in document.select(_LAYOUT_TABLES):
        for element in (*table.select(_CELLS), table):
            element.tag = "div"
    # These lead to no other page, and would take much of the room.
    document.strip_tags('a[href^="#"], a[href^="javascript:" i], a[href^="data:" i]')
    for element in document.select("[title]"):
        del element.attrs["title"]
    for image in document.select('img[src^="data:" i]'):
        image.replace_with(turbohtml.Text(str(image.attrs.get("alt") or "")))
    document.rewrite_links(partial(_absolute, document.base_url(url)))
    return Converted(
        document.to_markdown(_OPTIONS),
        " ".join(title.text.split()) if title else "",
        refresh[1] if refresh and refresh[1] != url else "",
    )


def _absolute(base: str, link: str) -> str:
    try:
        return urljoin(base, link)
    except ValueError:  # One malformed link should not cost the whole page.
        return link
