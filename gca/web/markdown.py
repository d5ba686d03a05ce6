"""Turns an HTML page into Markdown."""

from functools import partial
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

import turbohtml
from turbohtml import Document, Element, Markdown, Text

_NOT_CONTENT = "script, style, template, svg, pre button, .katex-html"  # KaTeX gives each formula twice.
# A cell of a Markdown table holds one line. A table with any of these and no header is written as blocks instead.
_LAYOUT_TABLES = "table:has(table, pre, h1, h2, h3):not(:has(> thead, > * > tr > th))"
_EMBEDDED = ":is(iframe, frame, embed, video, audio, source)[src], object[data]"
_CONTROLS = "option, textarea, button, input:not([type=hidden i], [type=password i])"
_SECTION_MARK = "\ufdd0"  # Unicode keeps this character for a program's own use.
_CELLS = ":scope > * > tr, :scope > * > tr > *, :scope > :is(thead, tbody, tfoot, caption)"
# Nothing is escaped, so that a search for `max_size` finds it.
_OPTIONS = Markdown(
    escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
    tables=Markdown.Tables(cell_blocks="text"),
    inline=Markdown.Inline(sub="~", sup="^"),
)


class Converted(NamedTuple):
    text: str
    title: str
    moves_to: str
    section: str


def to_markdown(html: bytes, charset: str | None, url: str) -> Converted:
    """The page is parsed and decoded as a browser would. Links become absolute. A `#section` starts the text."""
    try:
        document = turbohtml.parse(html, encoding=charset)
    except LookupError:  # The server named a charset that does not exist.
        document = turbohtml.parse(html)
    document.remove(_NOT_CONTENT)
    title, refresh = document.select_one("title"), document.meta_refresh(url)
    section = unquote(urlsplit(url).fragment)
    _mark_section(document, section)
    _keep_what_markdown_lacks(document)
    for table in document.select(_LAYOUT_TABLES):
        for element in (*table.select(_CELLS), table):
            element.tag = "div"
    # These lead to no other page, and would take much of the room.
    document.strip_tags('a[href^="#"], a[href^="javascript:" i], a[href^="data:" i]')
    for element in document.select("[title]"):
        del element.attrs["title"]
    for image in document.select('img[src^="data:" i]'):
        image.replace_with(Text(str(image.attrs.get("alt") or "")))
    document.rewrite_links(partial(_absolute, document.base_url(url)))
    text = document.to_markdown(_OPTIONS)
    start = text.rfind("\n", 0, max(text.find(_SECTION_MARK), 0)) + 1
    text = text.replace(_SECTION_MARK, "")
    shown = text[start:] if text[start:].strip() else text
    return Converted(
        shown.strip("\n"),
        " ".join(title.text.split()) if title else "",
        refresh[1] if refresh and refresh[1] != url else "",
        section if shown != text else "",
    )


def _mark_section(document: Document, section: str) -> None:
    """Put a mark where a browser would scroll to, or before the table or code block that holds that place."""
    names = (section, f"user-content-{section}") if section else ()  # GitHub adds this prefix.
    for element in document.select("[id], a[name]"):
        if element.attrs.get("id") in names or element.attrs.get("name") in names:
            block = element.closest(f"pre, table:not({_LAYOUT_TABLES})")
            if block is None:
                element.insert(0, Text(_SECTION_MARK))
            else:
                block.insert_before(Text(_SECTION_MARK))
            return


def _keep_what_markdown_lacks(document: Document) -> None:
    """Rewrite the elements that the library would drop, or whose texts it would run together."""
    for formula in document.select("math"):
        annotation = formula.select_one('annotation[encoding="application/x-tex"]')
        tex = formula.attrs.get("alttext") if annotation is None else annotation.text
        formula.replace_with(Text(f"${tex}$" if tex else formula.html))
    for element in document.select(_EMBEDDED):
        link = Element("a", {"href": element.attrs.get("src") or element.attrs["data"]}, [Text(element.tag)])
        element.insert_before(Text(" "), link, Text(" "))
    for element in document.select("frameset"):
        element.tag = "div"
    for control in document.select(_CONTROLS):
        if control.matches("option, [type=checkbox i], [type=radio i]"):
            control.replace_with(Text(f" [{'x' if control.matches('[checked], [selected]') else ' '}] {control.text} "))
        elif control.tag == "input":
            control.replace_with(Text(f" {control.attrs.get('value') or ''} "))
        elif control.tag == "textarea":
            control.tag = "pre"
        else:
            control.insert_before(Text(" "))
            control.insert_after(Text(" "))
    for code in document.select(f"table:not({_LAYOUT_TABLES}) > * > tr > * pre"):
        code.replace_with(Element("code", {}, [Text(code.text.strip().replace("\n", "<br>"))]))


def _absolute(base: str, link: str) -> str:
    try:
        return urljoin(base, link)
    except ValueError:  # One malformed link should not cost the whole page.
        return link
