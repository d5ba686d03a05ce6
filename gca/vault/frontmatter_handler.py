"""Splits, reads and writes a note's frontmatter with python-frontmatter.

This module loads PyYAML, which is slow. A module that every command imports must import this one inside a function.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import frontmatter
import yaml
from frontmatter.default_handlers import BaseHandler

from gca.errors import BadInput
from gca.vault.markdown import quoted
from gca.vault.yaml_quoting import quote_as_typed

MAX_CHARACTERS = 64_000
MAX_NESTING = 20

# The start of a property, such as `name:` or `"name" :`, or the brace that opens a mapping written as JSON.
_PROPERTY_START = re.compile(r"""\s*(["']?[\w -]+["']?\s*:|\{)""")
# NUL and lone surrogates. A YAML escape can produce them, but they cannot be stored or passed to a command.
_UNUSABLE_CHARACTER = re.compile("[\0\ud800-\udfff]")
# A date and time such as 2031-01-02T03:04:05.
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")
# A dash between two others. It is escaped, because the Agent Skills validator ends the frontmatter at any `---`.
_INNER_DASH = re.compile("(?<=-)-(?=-)")


class NoteParts(NamedTuple):
    opening: str
    """The opening `---` as it was typed, with any blank lines above it."""
    block: str
    """The text between the two delimiters. Each of its lines ends in a newline."""
    body: str

    @property
    def lines(self) -> list[str]:
        """The lines of the block."""
        return _lines(self.block)

    @property
    def first_line(self) -> int:
        """The line of the file on which the block starts, counted from 1."""
        return self.opening.count("\n") + 2


class Property(NamedTuple):
    value: str | list[str] | None
    """The text as it was typed, or a list of such texts. It is None if the value is nested."""
    lines: range
    """The lines of the file that the property takes up, counted from 1."""
    is_folded: bool
    """Whether YAML has joined several unquoted lines of the value into one."""


class AsTypedHandler(BaseHandler):
    """A python-frontmatter handler for YAML in which every value is text, and commands and globs need no quotes.

    The library's own YAML handler would read `! grep TBD f` as a tag and `010` as a number, and would let the second
    of two properties with one name replace the first.
    """

    START_DELIMITER = END_DELIMITER = "---"
    FM_BOUNDARY: re.Pattern[str] = re.compile(
        r"""
        \A (?:[^\S\n]*\n)* [ \t]* -{3,} [ \t]* (?:\n|\Z)        # the opening: dashes on the first line with text
        | (?<=\n) [ ]? (?:-{3,}|\.\.\.) [^\S\n]* (?:\n|\Z)      # the closing: a later line of dashes, or YAML's dots
        """,
        re.VERBOSE,
    )

    def __init__(self, path: Path | None = None, first_line: int = 1, kept_lines: Sequence[str] = ()) -> None:
        """`path` and `first_line` say where the block that `load` reads is. `export` writes `kept_lines` first."""
        super().__init__()
        self.path, self.first_line, self.kept_lines = path, first_line, kept_lines

    def load(self, fm: str) -> dict[str, Property]:
        """Read the text between the delimiters, and return its properties by lower-case name."""
        lines = _lines(fm)
        pairs = self._parse_mapping(lines)
        # A property takes up every line until the next one starts.
        starts = [key.start_mark.line for key, _ in pairs] + [len(lines)]
        properties: dict[str, Property] = {}
        for (key, node), start, end in zip(pairs, starts, starts[1:], strict=False):
            name = key.value.strip().lower() if isinstance(key, yaml.ScalarNode) else ""
            if name in properties:
                raise self._error(start, f"`{name}` is given twice. Give it once, with a list")
            file_lines = range(self.first_line + start, self.first_line + end)
            properties[name] = Property(_value(node), file_lines, _is_folded(node))
        return properties

    def export(self, metadata: dict[str, object], **kwargs: object) -> str:
        """Write the kept lines, and then `metadata` as flat YAML. A property whose value is None is left out."""
        lines = list(self.kept_lines)
        for name, value in metadata.items():
            if isinstance(value, list) and value:
                lines += [f"{name}:", *(f"  - {quoted(item)}" for item in value)]
            elif value is not None:
                lines.append(f"{name}: {_format_value(value)}")
        return "\n".join(lines)

    def _parse_mapping(self, lines: list[str]) -> list[tuple[yaml.Node, yaml.Node]]:
        """Return the key and value of each property as YAML nodes, which keep their line numbers and duplicates."""
        if sum(map(len, lines)) > MAX_CHARACTERS:
            raise self._error(0, f"the frontmatter is over {MAX_CHARACTERS:,} characters. Move text into the body")
        source = "\n".join(quote_as_typed(lines)) + "\n"
        try:
            self._refuse_deep_nesting(source)
            root = yaml.compose(source, yaml.BaseLoader)
        except (yaml.YAMLError, ValueError, OverflowError) as error:
            mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or str(error).split("\n")[0]
            advice = "Write `name: value`, with the value in single quotes"
            message = f"the frontmatter is not valid YAML ({problem}). {advice}"
            raise self._error(mark.line if mark else 0, message) from error
        if root is None:
            return []
        if not isinstance(root, yaml.MappingNode):
            raise self._error(0, "the frontmatter is not a list of properties. Write `name: value` on each line")
        return list(root.value)

    def _refuse_deep_nesting(self, source: str) -> None:
        """Check the depth on YAML's flat stream of events, because `yaml.compose` recurses once for each level."""
        depth = 0
        for event in yaml.parse(source, yaml.BaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_NESTING:
                line_index = getattr(event.start_mark, "line", 0)
                raise self._error(line_index, f"this nests over {MAX_NESTING} deep. Flatten it")

    def _error(self, line_index: int, problem: str) -> BadInput:
        return BadInput(f"{self.path}, line {self.first_line + line_index}: {problem}.")


def split_note(text: str, path: Path) -> NoteParts | None:
    """Split a note at its frontmatter's delimiters. Returns None if it has no frontmatter."""
    # This calls the handler itself, because `frontmatter.parse` strips the body and ignores an unclosed block.
    handler = AsTypedHandler()
    boundary = handler.FM_BOUNDARY.match(text)
    if boundary is None:
        return None
    opening = boundary[0].removesuffix("\n")
    try:
        block, body = handler.split(text)
    except ValueError:
        if not _starts_with_property(text[boundary.end() :]):
            return None
        line = opening.count("\n") + 1
        raise BadInput(f"{path}, line {line}: the frontmatter is never closed. Add a line of --- after it.") from None
    if block.strip() and not _starts_with_property(block):
        return None  # the dashes are horizontal rules around prose
    return NoteParts(opening, block, body)


def read_properties(parts: NoteParts, path: Path) -> dict[str, Property]:
    return AsTypedHandler(path, parts.first_line).load(parts.block)


def write_frontmatter(properties: Mapping[str, object], opening: str = "---", kept_lines: Sequence[str] = ()) -> str:
    """Return the opening delimiter, `kept_lines`, `properties` and the closing delimiter, with a final newline."""
    if not kept_lines and all(value is None for value in properties.values()):
        return f"{opening}\n---\n"  # the library would put a blank line between the two
    # The post has no body, because the library would put a blank line above it and strip its end.
    post = frontmatter.Post("", AsTypedHandler(kept_lines=kept_lines))
    post.metadata.update(properties)
    # The library also strips any blank lines above the opening delimiter, so they are put back.
    dashes = opening.lstrip()
    return opening.removesuffix(dashes) + frontmatter.dumps(post, start_delimiter=dashes) + "\n"


def _lines(block: str) -> list[str]:
    """Split at LF only. `str.splitlines` also splits at characters that an editor does not count as line ends."""
    return block.split("\n")[:-1]


def _starts_with_property(text: str) -> bool:
    """Return whether the first line that is neither blank nor a YAML comment looks like a property."""
    lines = (line for line in text.split("\n") if line.strip() and not line.lstrip().startswith("#"))
    return bool(_PROPERTY_START.match(next(lines, "")))


def _value(node: yaml.Node) -> str | list[str] | None:
    if isinstance(node, yaml.ScalarNode):
        return _text(node)
    if isinstance(node, yaml.SequenceNode) and all(isinstance(item, yaml.ScalarNode) for item in node.value):
        return [_text(item) for item in node.value]
    return None


def _text(node: yaml.ScalarNode) -> str:
    return _UNUSABLE_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", node.value)


def _is_folded(node: yaml.Node) -> bool:
    """Return whether the value, or an item of it, is unquoted text that runs over several lines."""
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    unquoted = (item for item in items if isinstance(item, yaml.ScalarNode) and not item.style)
    return any(item.start_mark.line != item.end_mark.line for item in unquoted)


def _format_value(value: object) -> str:
    if isinstance(value, str) and _TIMESTAMP.fullmatch(value):
        return value  # with no quotes, YAML reads it as a date
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").rstrip(".")  # YAML would read an exponent such as 1e-05 as text
    text = quoted(value)  # JSON is valid YAML, and its quotes keep a string from being read as another type
    return _INNER_DASH.sub(r"\\u002d", text)
