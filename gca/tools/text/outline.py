"""Finds the definitions in a source file, or the sections of a Markdown file, and looks them up by name."""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import PurePath
from typing import TYPE_CHECKING

from gca.core.text import clean
from gca.errors import ToolError
from gca.tools.text.grammars import Grammar, grammar_for

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_CHARACTERS = 2_000_000
# A node of one of these types belongs to the definition that it holds, if it holds only one.
_WRAPPERS = """
    decorated_definition export_statement ambient_declaration expression_statement lexical_declaration
    variable_declaration type_declaration var_declaration const_declaration template_declaration
""".split()  # noqa: SIM905
_ATTRIBUTES = ("attribute_item", "decorator")  # These belong to the definition that follows them.
_END_OF_LINE = re.compile(rb"[ \t;,]*(?:(?://|#).*|/\*(?:(?!\*/).)*\*/\s*)?\r?$", re.MULTILINE)
_FRONTMATTER = re.compile(r"\A---\r?\n.*?\n---(?=\r?\n)", re.DOTALL)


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
    is_variable: bool = False


@dataclass(frozen=True)
class Outline:
    path: str
    definitions: list[Definition]
    """They are in the order of the file, so each comes before those inside it."""
    error_line: int | None = None
    """The first line that could not be parsed. If there is one, any extent may be wrong."""

    def find(self, wanted: str) -> list[Definition]:
        """Return the definitions with this full name, or else those whose names end with it. `f#2` is the second f."""
        name, number = re.findall(r"(?s)\A(.*?)(?:#([1-9]\d*))?\Z", wanted.strip())[0]
        key = _key(name)
        found = [each for each in self.definitions if _key(each.name) == key]
        found = found or [each for each in self.definitions if _key(each.name).endswith(f".{key}")]
        if found := found[int(number) - 1 : int(number)] if number else found:
            return found
        names = {each.name.rpartition(".")[2]: each.name for each in self.definitions}
        similar = [names[each] for each in get_close_matches(key.rpartition(".")[2], names)]
        raise ToolError("no_definition", path=self.path, name=wanted, similar=similar, error_line=self.error_line)

    def around(self, first: int, last: int) -> str:
        """Return the name of the innermost definition that holds these lines, or an empty string."""
        return next((each.name for each in reversed(self.definitions) if each.top <= first and last <= each.last), "")


def outline_of(path: str, text: str) -> Outline | None:
    """Return None if the file is too long, or its language is not known."""
    suffix = PurePath(path).suffix.lower()
    if len(text) > MAX_CHARACTERS:
        return None
    if suffix in (".md", ".markdown"):
        return Outline(path, _qualified(list(_sections(text))))
    if not (grammar := grammar_for(suffix)):
        return None
    definitions, error_line = _Source(text).parse(grammar)
    if suffix in (".py", ".pyi"):
        error_line = error_line or _python_indentation_error(text)
    return Outline(path, definitions, error_line)


def required_outline(path: str, text: str) -> Outline:
    if outline := outline_of(path, text):
        return outline
    raise ToolError("no_outline", path=path, is_too_long=len(text) > MAX_CHARACTERS)


class _Source:
    def __init__(self, text: str) -> None:
        self._data = clean(text).encode()
        self._line_starts = [0, *(match.end() for match in re.finditer(b"\n", self._data))]

    def parse(self, grammar: Grammar) -> tuple[list[Definition], int | None]:
        from tree_sitter import Parser, QueryCursor

        root = Parser(grammar.language).parse(self._data).root_node
        by_name: dict[int, tuple[Definition, range]] = {}
        for _, captures in QueryCursor(grammar.query).matches(root):
            nodes = {label: found[0] for label, found in captures.items()}
            node, name = nodes.get("definition") or nodes["variable"], _declared_name(nodes["name"])
            if "definition" in nodes or name.start_byte not in by_name:  # A function in a variable matches twice.
                full_name = ".".join(self._name(each) for each in (nodes.get("owner"), name) if each)
                definition = self._definition(node, full_name, self._line(name.start_byte))
                by_name[name.start_byte] = replace(definition, is_variable="variable" in nodes), range(*node.byte_range)
        return _qualified(list(by_name.values())), self._error_line(root)

    def _definition(self, node: "Node", name: str, heading: int) -> Definition:
        while (parent := node.parent) and parent.type in _WRAPPERS and _is_only_one_in(parent, node):
            node = parent
        first = top = node
        while (above := top.prev_named_sibling) and (above.type in _ATTRIBUTES or self._is_comment_on(above, top)):
            top = above
            first = above if above.type in _ATTRIBUTES else first
        has_own_lines = self._starts_line(first) and _END_OF_LINE.match(self._data, node.end_byte)
        lines = self._line(top.start_byte), self._line(first.start_byte), heading, self._line(node.end_byte - 1)
        return Definition(name, *lines, shares_a_line=not has_own_lines)

    def _is_comment_on(self, comment: "Node", node: "Node") -> bool:
        is_about_the_file = self._data.startswith((b"#!", b"//!"), comment.start_byte)
        is_adjacent = self._line(comment.end_byte - 1) + 1 == self._line(node.start_byte)
        return comment.type.endswith("comment") and is_adjacent and self._starts_line(comment) and not is_about_the_file

    def _starts_line(self, node: "Node") -> bool:
        return not self._data[self._line_starts[self._line(node.start_byte) - 1] : node.start_byte].strip()

    def _name(self, node: "Node") -> str:
        """The node's text, without the marks of a pointer or type parameters: `*List[T]` gives `List`."""
        text = self._data[node.start_byte : node.end_byte].decode()
        return re.sub(r"^[*&]+|<[^<>]+>|\[[^][]+\]", "", text).replace("::", ".")

    def _error_line(self, node: "Node") -> int | None:
        if not node.has_error:
            return None
        while inner := next((child for child in node.children if child.has_error), None):
            node = inner
        return self._line(node.start_byte)

    def _line(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)


def _is_only_one_in(parent: "Node", node: "Node") -> bool:
    return sum(child.type == node.type for child in parent.named_children) == 1


def _declared_name(node: "Node") -> "Node":
    """In C and C++ the name is inside its declarators, as in `*name(void)`."""
    while node.type.endswith("declarator") and node.named_children:
        node = node.child_by_field_name("declarator") or node.named_children[-1]
    return node


def _qualified(found: list[tuple[Definition, range]]) -> list[Definition]:
    """Sort definitions by the positions beside them, and put the name of the enclosing one before each name."""
    definitions: list[Definition] = []
    enclosing: list[tuple[str, range]] = []
    for definition, span in sorted(found, key=lambda pair: (pair[1].start, -pair[1].stop)):
        enclosing = [(name, outer) for name, outer in enclosing if span.start in outer and span != outer]
        definitions.append(replace(definition, name=".".join([*(name for name, _ in enclosing), definition.name])))
        enclosing.append((definition.name, span))
    return definitions


def _sections(text: str) -> Iterator[tuple[Definition, range]]:
    from markdown_it import MarkdownIt

    # The parser would take properties for a heading, and a lone CR for the end of a line.
    text = _FRONTMATTER.sub(lambda block: "\n" * block[0].count("\n"), text).replace("\r", "")
    tokens, lines = MarkdownIt().disable("inline").parse(text), text.split("\n")
    headings = [
        (token.tag, token.map[0] + 1, tokens[index + 1].content)
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    for index, (tag, first, title) in enumerate(headings):
        last = next((line - 1 for later, line, _ in headings[index + 1 :] if later <= tag), len(lines))
        while not lines[last - 1].strip():
            last -= 1
        yield Definition(title, first, first, first, last), range(first, last + 1)


def _python_indentation_error(text: str) -> int | None:
    """The grammar accepts wrong indentation. Python's other complaints may be about syntax that is newer than it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return error.lineno if isinstance(error, IndentationError) else None
    return None


def _key(name: str) -> str:
    """A name without what an agent may add to it, as in `def parse()`, `Parser::parse` or `## Usage`."""
    return re.sub(r"^(?:#+|def|class|func|fn|function) |\(\)$|,", "", name).replace("::", ".")
