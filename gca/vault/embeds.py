"""Finds the images and PDFs that a note embeds, as `![[shot.png]]` or `![](shot.png)`, and the files that they name."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt

_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".avif", ".ico", ".heic", ".pdf")
# This captures the target of an Obsidian embed, without its size or caption. In a table the bar has a backslash.
_WIKI_EMBED = re.compile(r"!\[\[([^\[\]|\n]+?)\\?(?:\|[^\[\]\n]*)?\]\]")
# This captures a Markdown image's path that has bare spaces. CommonMark takes that for text, but people type it.
_PATH_WITH_SPACES = re.compile(r"!\[[^\[\]\n]*\]\(([^()\n]+)\)")
_PAGE = re.compile(r"\bpage=(\d{1,9})")
_SKIPPED_FOLDERS = ("node_modules", "__pycache__")
MAX_FOLDERS_SEARCHED = 20_000


class Link(NamedTuple):
    file: str
    page: int | None = None

    def __str__(self) -> str:
        return f"{self.file}#page={self.page}" if self.page else self.file


def embedded_links(text: str) -> list[Link]:
    """The links to local images and PDFs, in order and without repeats. Those inside code do not count."""
    links = []
    for target in _targets(text) if "![" in text else ():
        file, _, fragment = target.partition("#")
        if file.strip().lower().endswith(_SUFFIXES) and "://" not in file:
            page = _PAGE.search(fragment)
            links.append(Link(file.strip(), int(page[1]) or None if page else None))
    return list(dict.fromkeys(links))


def files_named(name: str, note: Path, roots: Sequence[Path]) -> Iterator[Path]:
    """The files that a link in `note` may mean, likeliest first.

    A path counts from the note's folder or from a root. Failing that, it can be the end of any path under a root, in
    any case, as it can in Obsidian. An Obsidian vault that holds the note is a root too.
    """
    roots = [*roots, *[folder for folder in note.parents if (folder / ".obsidian").is_dir()][:1]]
    paths = (os.path.normpath(folder / os.path.expanduser(name)) for folder in (note.parent, *roots))  # noqa: PTH111
    yield from map(Path, filter(os.path.isfile, paths))
    ending = os.sep + str(PurePath(name)).lstrip(os.sep).lower()
    for root in roots:
        matches = [path for path in _files_under(root) if path.lower().endswith(ending)]
        yield from map(Path, sorted(matches, key=lambda path: (path.count(os.sep), path)))


def _targets(text: str) -> Iterator[str]:
    for block in MarkdownIt("commonmark").disable(["html_block", "emphasis", "code"]).parse(text):
        for token in block.children or ():
            if token.type == "image":
                yield unquote(str(token.attrs["src"]))
            elif token.type == "text":
                yield from _WIKI_EMBED.findall(token.content) + _PATH_WITH_SPACES.findall(token.content)


def _files_under(root: Path) -> Iterator[str]:
    for _, (folder, subfolders, files) in zip(range(MAX_FOLDERS_SEARCHED), os.walk(root), strict=False):
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name not in _SKIPPED_FOLDERS]
        yield from (f"{folder}{os.sep}{name}" for name in files)
