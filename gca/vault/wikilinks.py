"""Finds the wikilinks and the embedded images in a note, and the passage that a link names, by Obsidian's rules."""

import re
import unicodedata
from typing import NamedTuple
from urllib.parse import unquote

from gca.vault.prose import prose_of, tokens_of

_LINK = re.compile(
    r"""
    (?<!\\) (?P<embed>!)? \[\[
    (?!\ [^\]]*\ \])                # With a space at both ends, it is a test of the shell's.
    (?P<target>[^\[\]|\n]+?)
    (?:\\?\|[^\[\]\n]*)?            # This is the text to show. In a table, its bar has a backslash.
    \]\]
    # This is a Markdown image. Its path may have bare spaces, which CommonMark does not allow but people type.
    | (?<!\\) !\[ [^\[\]\n]* \] \( (?P<image> (?: [^()\n] | \([^()\n]*\) )+ ) \)
    | <img \s (?:[^<>]*?\s)? src=["'] (?P<source>[^"'\n]+) ["'] [^<>]* >
    """,
    re.VERBOSE,
)
_MEDIA_NAME = re.compile(r"\.(png|jpe?g|gif|webp|bmp|tiff?|avif|ico|heic|pdf)$", re.IGNORECASE)
_PAGE = re.compile(r"\bpage=(\d{1,9})")


class Link(NamedTuple):
    written: str
    name: str
    part: str
    """What follows the first `#`: a heading, several nested ones, `^` and the id of a block, or a PDF's page."""
    is_embed: bool

    @property
    def shows_media(self) -> bool:
        """Whether it embeds an image or a PDF."""
        return self.is_embed and bool(_MEDIA_NAME.search(self.name))

    @property
    def page(self) -> int | None:
        return int(found[1]) or None if (found := _PAGE.search(self.part)) else None


def links_in(text: str) -> list[Link]:
    """List the links to other local files, in order. Those in code are left out."""
    links = []
    for found in _LINK.finditer(prose_of(text) if re.search(r"\[\[|!\[|<img", text) else ""):
        address = found["image"] or found["source"]
        name, _, part = (address or found["target"]).partition("#")
        if address:
            name = unquote(name.removeprefix("file://").partition("?")[0])
        link = Link(found[0], name.strip(), part.strip(), bool(found["embed"] or address))
        if link.name and "://" not in name and "\0" not in name and (found["target"] or link.shows_media):
            links.append(link)
    return links


def passage_of(text: str, part: str) -> str | None:
    """Return the section or the block of a note that a link's `part` names, or None if the note has none."""
    if part.startswith("^"):
        return _block(text, part)
    outer, _, inner = part.partition("#")
    section = _section(text, outer)
    return passage_of(section, inner) if section and inner else section


def _section(text: str, heading: str) -> str | None:
    """Return the text from the first such heading up to the next of the same level or a higher one."""
    tokens, lines = tokens_of(text), text.split("\n")
    headings = [
        (token.map[0], token.tag, tokens[index + 1].content)
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.map
    ]
    for start, level, title in headings:
        if _words(title) == _words(heading):
            end = next((line for line, other, _ in headings if line > start and other <= level), len(lines))
            return "\n".join(lines[start:end])
    return None


def _block(text: str, marker: str) -> str | None:
    """Return the paragraph or list item that ends with `marker`. On a line of its own, it marks the block above."""
    lines, start_of_previous = text.split("\n"), 0
    for token in tokens_of(text):
        if not token.map:
            continue
        words = folded(token.content).split()
        if token.type == "inline" and words[-1:] == [folded(marker)]:
            return "\n".join(lines[token.map[0] if len(words) > 1 else start_of_previous : token.map[1]])
        if token.level == 0 and lines[token.map[0]].strip() != marker:
            start_of_previous = token.map[0]
    return None


def _words(heading: str) -> list[str]:
    """Punctuation is ignored, because Obsidian drops some of it when it makes a link to a heading."""
    return re.findall(r"\w+", folded(heading))


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
