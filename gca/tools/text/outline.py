"""Finds the definitions in a source file, or the sections of a Markdown file, and looks them up by name."""

import inspect
import json
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING

from gca.core.text import clean
from gca.errors import ToolError
from gca.tools.python_program import PYTHON
from gca.tools.text import parser_process
from gca.tools.text.grammars import GRAMMARS, Grammar
from gca.util.trusted import plain_environment

if TYPE_CHECKING:
    from markdown_it.token import Token

MAX_CHARACTERS = 2_000_000
MAX_PARSE_SECONDS = 10
MARKDOWN = (".md", ".markdown")
_PARSER_SOURCE = inspect.getsource(parser_process)  # It is read now, before any agent has run.
_FRONTMATTER = re.compile(r"\A---\r?\n.*?\n---(?=\r?\n)", re.DOTALL)
_HEADING = re.compile(r"^#{1,6} ", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    name: str
    """The name after those of the definitions around it, such as `Parser.parse`."""
    top: int
    """The first line of the comments directly above it, or else `first`."""
    first: int
    """Its first line, which may hold a decorator."""
    heading: int
    """The line that holds its name."""
    last: int
    shares_a_line: bool = False
    """Its lines hold other code too, or its statement declares other names."""
    is_variable: bool = False
    is_certain: bool = True
    """This is false if a syntax error may have misled the parser about its extent."""
    title: str = ""
    """The heading of a Markdown section. A dot in it does not separate names."""

    def is_called(self, name: str) -> bool:
        """Tell whether `name` is the end of the full name."""
        key = _key(name)
        return name == self.title != "" or (_key(self.name).endswith(f".{key}") and len(key) >= len(_key(self.title)))


@dataclass(frozen=True)
class Outline:
    path: str
    definitions: list[Definition]
    """They are in the order of the file, so each comes before those inside it."""
    error_line: int | None = None
    """The first line that could not be parsed."""

    def find(self, wanted: str) -> list[Definition]:
        """Return the definitions with this full name, or else those whose names end with it. `f#2` is the second f."""
        name, number = re.findall(r"(?s)\A(.*?)(?:#([1-9]\d*))?\Z", wanted.strip())[0]
        if any(each.title == wanted for each in self.definitions):
            name, number = wanted, ""
        key = _key(name)
        found = [each for each in self.definitions if _key(each.name) == key]
        found = found or [each for each in self.definitions if each.is_called(name)]
        if found := found[int(number) - 1 : int(number)] if number else found:
            return found
        names = {each.title or each.name.rpartition(".")[2]: each.name for each in self.definitions}
        similar = [names[each] for each in get_close_matches(key.rpartition(".")[2], names)]
        similar = similar or [each.name for each in self.definitions if key in each.title][:3]
        raise ToolError("no_definition", path=self.path, name=wanted, similar=similar, error_line=self.error_line)

    def around(self, first: int, last: int) -> str:
        """Return the name of the innermost definition that holds these lines, or an empty string."""
        return next((each.name for each in reversed(self.definitions) if each.top <= first and last <= each.last), "")


def outline_of(path: str, text: str) -> Outline | None:
    """Return None if the file's language is not known, or the file is too much for the parser."""
    suffix = PurePath(path).suffix.lower()
    if len(text) > MAX_CHARACTERS:
        return None
    if suffix in MARKDOWN:
        return _sections(path, text)
    return _parse(path, text, GRAMMARS[suffix]) if suffix in GRAMMARS else None


def required_outline(path: str, text: str) -> Outline:
    if outline := outline_of(path, text):
        return outline
    raise ToolError("no_outline", path=path, is_known=PurePath(path).suffix.lower() in (*GRAMMARS, *MARKDOWN))


def comment_marks(path: str) -> tuple[str, ...]:
    grammar = GRAMMARS.get(PurePath(path).suffix.lower())
    return grammar.comment_marks if grammar else ()


@lru_cache(maxsize=8)  # An edit by name usually follows a read of the same text.
def _parse(path: str, text: str, grammar: Grammar) -> Outline | None:
    try:
        answer = subprocess.run(
            [PYTHON, "-I", "-S", "-c", _PARSER_SOURCE],
            input=json.dumps([list(map(str, sys.path)), clean(text), grammar]).encode(),
            env=plain_environment(),
            capture_output=True,
            timeout=MAX_PARSE_SECONDS,
            check=True,
        )
    except (subprocess.SubprocessError, OSError):
        return None
    found, error_line = json.loads(answer.stdout)
    placed = [(Definition(**fields), range(start, end)) for fields, start, end in found]
    return Outline(path, _qualified(placed), error_line)


def _qualified(found: list[tuple[Definition, range]]) -> list[Definition]:
    """Sort definitions by the positions beside them, and put the name of the enclosing one before each name."""
    definitions: list[Definition] = []
    enclosing: list[tuple[str, range]] = []
    for definition, span in sorted(found, key=lambda pair: (pair[1].start, -pair[1].stop)):
        enclosing = [(name, outer) for name, outer in enclosing if span.start in outer and span != outer]
        definitions.append(replace(definition, name=".".join([*(name for name, _ in enclosing), definition.name])))
        enclosing.append((definition.name, span))
    return definitions


def _sections(path: str, text: str) -> Outline:
    from markdown_it import MarkdownIt

    # The parser would take properties for a heading, and a lone CR for the end of a line.
    text = _FRONTMATTER.sub(lambda block: "\n" * block[0].count("\n"), text).replace("\r", "")
    tokens, lines = MarkdownIt().disable("inline").parse(text), text.split("\n")
    headings = [
        (token.tag, token.map[0] + 1, tokens[index + 1].content)
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    doubtful, found = _blocks_that_may_hide_headings(tokens, lines), []
    for index, (tag, first, title) in enumerate(headings):
        last = next((line - 1 for later, line, _ in headings[index + 1 :] if later <= tag), len(lines))
        while not lines[last - 1].strip():
            last -= 1
        span = range(first, last + 1)
        is_certain = not any(line in span for line in doubtful)
        found.append((Definition(title, first, first, first, last, is_certain=is_certain, title=title), span))
    return Outline(path, _qualified(found), min(doubtful, default=None))


def _blocks_that_may_hide_headings(tokens: list["Token"], lines: list[str]) -> list[int]:
    """Return their first lines. A code block is doubted only if a fence in the file lacks its end."""
    blocks = [(token, token.map[0], token.map[1]) for token in tokens if token.map and token.level == 0]
    lacks_an_end = any(
        not lines[end - 1].lstrip().startswith(token.markup) or f"\n{token.markup}" in f"\n{token.content}"
        for token, _, end in blocks
        if token.type == "fence"
    )
    kinds = ("html_block", "fence") if lacks_an_end else ("html_block",)
    return [start + 1 for token, start, _ in blocks if token.type in kinds and _HEADING.search(token.content)]


def _key(name: str) -> str:
    """A name without what an agent may add to it, as in `def parse()`, `Parser::parse` or `## Usage`."""
    return re.sub(r"^(?:#+|def|class|func|fn|function) |\(\)$|,", "", name).replace("::", ".")
