"""Reads text and frontmatter as people, and their editors, really save them."""

import codecs
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gca.errors import BadInput
from gca.vault.markdown import frontmatter, properties_text

MAX_BYTES = 1_000_000
MAX_FRONTMATTER = 64_000
MAX_NESTING = 20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FENCE = re.compile(r"[ \t]*-{3,}[ \t]*")
_ITEM = re.compile(r"""(?P<lead>\s*(?:- +|(?!- )[^\s:#"'\[{][^:]*?: +))(?P<value>\S.*?)\s*""")
_QUOTED = re.compile(r"""("(\\["\\/nt]|\\u[0-9a-fA-F]{4}|[^"\\])*"|'(''|[^'])*')(\s+#.*)?""")
_SHELL_TEST = re.compile(r"""\[\[? +[-!"$].* \]""")


@dataclass
class Note:
    body: str
    body_line: int = 1
    properties: dict[str, str | list[str] | None] = field(default_factory=dict)
    """By lower-case name. Every value is the text as typed; None stands for a nested one."""
    lines: dict[str, range] = field(default_factory=dict)
    """The lines of the file that each property takes up, from 1."""
    folded: set[str] = field(default_factory=set)
    """Properties in which YAML has joined several unquoted lines into one."""

    def text(self, name: str) -> str:
        value = self.properties.get(name)
        return value.strip() if isinstance(value, str) else ""

    def flag(self, name: str) -> bool:
        return self.text(name).lower() in ("true", "yes", "on", "1")


def is_note(name: str) -> bool:
    """Not hidden, and not a copy that a sync tool made of a conflict."""
    return not re.search(r"^[.~]|conflicted copy|[(._-]conflict\b.*\d{4}-?\d\d-?\d\d", name, re.IGNORECASE)


def read_text(path: Path) -> str:
    """With LF line ends, whatever the encoding."""
    try:
        if not path.is_file():
            raise BadInput(f"{path} is missing, or is not a file. Create it.")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. Check its permissions.") from error
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path} is over {MAX_BYTES:,} bytes. Shorten it, and keep long material in the workspace.")
    return decode(data, path)


def decode(data: bytes, path: Path) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and data[:2].count(0) == 1 and len(data) % 2 == 0:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: this is not {encoding.upper()} text. Save the file as UTF-8.") from error
    text = re.sub(r"\r*\n|\r", "\n", text.lstrip("\ufeff")).rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInput(f"{path}, line {line}: there is a NUL byte. Save the file as plain UTF-8 text.")
    return text


def read_note(path: Path) -> Note:
    return parse_note(read_text(path), path)


def parse_note(text: str, path: Path) -> Note:
    lines = text.split("\n")
    start = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if not _FENCE.fullmatch(lines[start]):
        return Note(text)
    end = next((i for i in range(start + 1, len(lines)) if re.fullmatch(r" ?(-{3,}|\.\.\.)\s*", lines[i])), None)
    block = lines[start + 1 : end]
    first = next((line for line in block if line.strip() and not line.lstrip().startswith("#")), "")
    if not re.match(r"""\s*(["']?[\w -]+["']?\s*:|\{)""", first) and (any(map(str.strip, block)) or end is None):
        return Note(text)  # a rule above prose, not frontmatter
    if end is None:
        raise BadInput(f"{path}, line {start + 1}: the frontmatter is never closed. Add a line of --- after it.")
    note = Note("\n".join(lines[end + 1 :]), end + 2)
    _read_properties(note, block, start + 2, path)
    return note


def with_properties(text: str, path: Path, properties: Mapping[str, object]) -> str:
    """A note's text with some properties set, or removed by None. Its other lines stay as the person wrote them."""
    note = parse_note(text, path)
    if note.body_line == 1:
        return frontmatter(properties) + text
    replaced = {number for name in properties for number in note.lines.get(name, ())}
    head = [line for number, line in enumerate(text.split("\n")[: note.body_line - 2], 1) if number not in replaced]
    return "\n".join(head) + f"\n{properties_text(properties)}---\n{note.body}"


def _read_properties(note: Note, block: list[str], first_line: int, path: Path) -> None:
    import yaml

    def fail(index: int, problem: str) -> BadInput:
        return BadInput(f"{path}, line {first_line + index}: {problem}.")

    if sum(map(len, block)) > MAX_FRONTMATTER:
        raise fail(0, f"the frontmatter is over {MAX_FRONTMATTER:,} characters. Move text into the body")
    source = "\n".join(_as_typed(block)) + "\n"
    try:
        depth = 0
        for event in yaml.parse(source, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise fail(getattr(event.start_mark, "line", 0), f"this nests over {MAX_NESTING} deep. Flatten it")
        root = yaml.compose(source, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).split("\n")[0]
        advice = "Write `name: value`, with the value in single quotes"
        raise fail(mark.line if mark else 0, f"the frontmatter is not valid YAML ({problem}). {advice}") from error
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise fail(0, "the frontmatter is not a list of properties. Write `name: value` on each line")
    pairs = root.value if root else []
    for index, (key, node) in enumerate(pairs):
        name = key.value.strip().lower() if isinstance(key, yaml.ScalarNode) else ""
        if name in note.properties:
            raise fail(key.start_mark.line, f"`{name}` is given twice. Give it once, with a list")
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if any(not getattr(item, "style", "|") and item.start_mark.line != item.end_mark.line for item in items):
            note.folded.add(name)
        values = [re.sub("[\0\ud800-\udfff]", "\ufffd", i.value) for i in items if isinstance(i, yaml.ScalarNode)]
        flat = len(values) == len(items)
        note.properties[name] = None if not flat else values if isinstance(node, yaml.SequenceNode) else values[0]
        end = pairs[index + 1][0].start_mark.line if index + 1 < len(pairs) else len(block)
        note.lines[name] = range(first_line + key.start_mark.line, first_line + end)


def _as_typed(block: list[str]) -> list[str]:
    """Quote the values that YAML would misread: people write commands and globs here, not YAML."""
    result, literal_indent = [], None
    for line in block:
        indent = len(line) - len(line.lstrip())
        if literal_indent is not None and (indent > literal_indent or not line.strip()):
            result.append(line)
            continue
        literal_indent = None
        line = line[:indent].replace("\xa0", " ").expandtabs(2) + line[indent:]
        line = re.sub(r"^([\w-]+) *:(?:[\t\xa0]\s*|(?=[^\s/]))", r"\1: ", line)
        if item := _ITEM.fullmatch(line):
            value = item["value"]
            if re.fullmatch(r"[|>][+-]?\d?(\s+#.*)?", value):
                literal_indent = indent
            elif _misread(value):
                line = item["lead"] + json.dumps(value, ensure_ascii=False)
            elif re.fullmatch(r"\[[^\"']*\]", value) and not value.startswith("[["):  # globs in a list
                line = item["lead"] + re.sub(r"(?<=[\[,])\s*([*!][^,]*?)\s*(?=,|\]$)", r' "\1"', value)
        result.append(line)
    return result


def _misread(value: str) -> bool:
    if value[0] in "\"'":
        if value[0] == value[-1] == '"' and '"' not in value[1:-1].replace('\\"', ""):
            return False
        return not _QUOTED.fullmatch(value) and value.count(value[0]) > 1
    if value[0] == "[":
        return bool(_SHELL_TEST.match(value)) or ("]" in value and not re.search(r"\](\s+#.*)?$", value))
    if value[0] == "#":
        return False
    before_comment = re.split(r"\s#", value)[0]
    if re.search(r"\s#\w", value):
        return True
    quote_is_open = before_comment != value and any(before_comment.count(quote) % 2 for quote in "\"'")
    odd_start = value[0] in "*!&%@`,|>" or value.startswith(("{ ", "- ", "? "))
    return odd_start or quote_is_open or bool(re.search(r":(\s|$)|\t", before_comment))
