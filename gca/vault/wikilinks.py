"""Finds the wikilinks in a note, and the file and the passage that each stands for, by Obsidian's rules."""

import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gca.vault.prose import prose_of, tokens_of

_WIKILINK = re.compile(
    r"""
    (?<!\\) (?P<embed>!)? \[\[
    (?!\ [^\]]*\ \])                # With a space at both ends, it is a test of the shell's.
    (?P<target>[^\[\]|\n]+?)
    (?:\\?\|[^\[\]\n]*)?            # This is the text to show. In a table, its bar has a backslash.
    \]\]
    """,
    re.VERBOSE,
)


class Wikilink(NamedTuple):
    written: str
    name: str
    part: str
    """What follows the first `#`: a heading, several nested ones, or `^` and the id of a block."""
    is_embed: bool


def wikilinks_in(text: str) -> list[Wikilink]:
    """List the links to other files, in order. Those in code are left out."""
    links = []
    for found in _WIKILINK.finditer(prose_of(text) if "[[" in text else ""):
        name, _, part = found["target"].partition("#")
        if name.strip():
            links.append(Wikilink(found[0], name.strip(), part.strip(), bool(found["embed"])))
    return links


@dataclass
class LinkResolver:
    """Resolves names among the files under `root`, which it lists once, on first use."""

    root: Path

    def resolve(self, name: str, source: Path) -> Path | None:
        """Return the file that `name` means in the note at `source`.

        Case is ignored, and `.md` may be left out. A whole path from the root comes first. Otherwise the name may be
        the end of a path, and the match that is nearest to `source` wins.
        """
        start = source.parent if name.startswith(("./", "../")) else self.root
        for spelling in (name, f"{name}.md"):
            whole_path = _folded(os.path.normpath(start / spelling.lstrip("/")))
            files = self._files_by_name.get(whole_path.rpartition("/")[2], [])
            matches = [file for file in files if _folded(file) == whole_path]
            matches = matches or [file for file in files if _folded(file).endswith(f"/{_folded(spelling)}")]
            if matches:
                return Path(min(matches, key=lambda file: (-len(os.path.commonpath([file, source])), len(file), file)))
        return None

    @cached_property
    def _files_by_name(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for folder, subfolders, names in os.walk(self.root):
            subfolders[:] = [name for name in subfolders if not name.startswith(".") and name != "node_modules"]
            for name in names:
                files[_folded(name)].append(f"{folder}/{name}")
        return files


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
        words = _folded(token.content).split()
        if token.type == "inline" and words[-1:] == [_folded(marker)]:
            return "\n".join(lines[token.map[0] if len(words) > 1 else start_of_previous : token.map[1]])
        if token.level == 0 and lines[token.map[0]].strip() != marker:
            start_of_previous = token.map[0]
    return None


def _words(heading: str) -> list[str]:
    """Punctuation is ignored, because Obsidian drops some of it when it makes a link to a heading."""
    return re.findall(r"\w+", _folded(heading))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
