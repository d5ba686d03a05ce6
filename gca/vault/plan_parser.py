"""Reads a Markdown task list into a tree of tasks.

People indent a plan more loosely than CommonMark allows. So the plan is first rewritten, line for line, as a strict
outline. markdown-it parses that outline into nested list items, and its line maps lead back to the lines as typed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gca.core.schema.plan import Item
from gca.errors import BadInput
from gca.vault.markdown import ZERO_WIDTH_SPACE, unescape

if TYPE_CHECKING:
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

MAX_ITEMS = 5_000
MAX_DEPTH = 12

_TASK_LINE = re.compile(
    r"""
    (?P<indent>\s*)
    (?:[-*+]|\d+[.)]) \s*               # a bullet or a number
    \[ (?P<box>[^\]]?) \] (?![(\[])     # a box, unless it is the start of a link such as [x](url)
    \s* (?P<title>.*?)
    (?: \s+ \^(?P<id>[A-Za-z0-9-]+) )?  # an Obsidian block id such as ^3
    \s*
    """,
    re.VERBOSE,
)
_FIELD_LINE = re.compile(
    r"""
    \s* (?: (?:[-*+]|\d+[.)]) \s+ )?            # perhaps a bullet or a number
    (?P<backtick>`?)                            # the whole field may be written as code
    [*_]* (?P<name>[A-Za-z]+) [*_]* \s* :       # the name, perhaps in bold or italics, and its colon
    [*_]* (?:\s+|(?<=:))                        # stars after the colon are emphasis only if a space follows them
    (?P<value>.*?)
    (?P=backtick) \s*
    """,
    re.VERBOSE,
)
# A value that is written as code, with the one space of padding that Markdown allows on each side.
_CODE_SPAN = re.compile(r"(?P<fence>`+) ?(?P<code>.*?) ?(?P=fence)")
_BLOCK_OPENER = re.compile(
    r"""
    (`{3,}|~{3,}) (?!.*`)   # a code fence
    | %% (?!.*%%)           # an Obsidian comment that does not end on this line
    | <!-- (?!.*-->)        # an HTML comment that does not end on this line
    """,
    re.VERBOSE,
)
# The typos are listed, not matched by similarity, which would also run the text after "Checked:" as a command.
_CHECK_NAMES = ("check", "checks", "verify", "chek", "chekc", "chcek")


@dataclass
class Task:
    line: int
    """The index of the line that holds its box, counted from 0."""
    indent: str
    title: str
    done: bool
    """Whether it is ticked or cancelled."""
    id: str
    parent: "Task | None"
    last_line: int
    """The index of the last line that belongs to it or to a task below it."""
    cancelled: bool = False
    checks: list[str] = field(default_factory=list)
    artifact: str = ""
    details: list[str] = field(default_factory=list)
    children: list["Task"] = field(default_factory=list)

    @property
    def depth(self) -> int:
        """The number of tasks that it is nested in."""
        return self.parent.depth + 1 if self.parent else 0

    @property
    def is_ready(self) -> bool:
        """Whether it is open and every task below it is done."""
        return not self.done and all(task.done for task in self.descendants())

    def descendants(self) -> Iterator["Task"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def item(self) -> Item:
        """Return the task in the form that the journal records."""
        return Item(
            id=self.id,
            title=self.title,
            artifact=self.artifact,
            check="\n".join(self.checks),
            parent=self.parent.id if self.parent else "",
            depth=self.depth,
            children=tuple(child.id for child in self.children),
            details="\n".join(self.details),
        )


def parse_tasks(text: str, place: object) -> list[Task]:
    """Return every task, in the order in which they are written. `place` names the text in an error."""
    lines = text.split("\n")
    for block in _code_blocks_and_comments(text, place):
        for index in block:
            lines[index] = ""
    tasks: list[Task] = []
    current: Task | None = None  # the innermost task whose list item is still open
    for token in _parse_outline(_strict_outline(lines)):
        if token.type == "list_item_close" and current:
            if current.parent:
                current.parent.last_line = current.last_line
            current = current.parent
        elif token.type == "line" and token.map:
            index = token.map[0]
            where = f"{place}, line {index + 1}"
            if found := _match_task(lines[index]):
                current = _add_task(found, index, parent=current)
                tasks.append(current)
                if current.depth >= MAX_DEPTH or len(tasks) > MAX_ITEMS:
                    raise BadInput(f"{where}: this is over {MAX_DEPTH} deep or {MAX_ITEMS:,} items. Cut it down.")
                continue
            _refuse_if_ignored(lines[index], current, where)
            if current:
                _add_field_or_detail(current, lines[index], where)
                current.last_line = index
    return tasks


def _code_blocks_and_comments(text: str, place: object) -> Iterator[range]:
    """Yield the line indexes of each fenced code block, and of each comment that runs over several lines.

    markdown-it cannot find these. Unlike in CommonMark, such a block may have any indent without ending the task
    above it, and it ends at the first line that holds its closing mark anywhere.
    """
    closer, start = "", 0
    for index, line in enumerate(text.split("\n")):
        if closer:
            if closer in line:
                yield range(start, index + 1)
                closer = ""
        elif opener := _BLOCK_OPENER.match(line.strip()):
            closer = "-->" if opener[0] == "<!--" else opener[0]
            start = index
    if closer:
        raise BadInput(f"{place}, line {start + 1}: this is never closed, and would hide the rest. Add {closer}.")


def _strict_outline(lines: list[str]) -> str:
    """Rewrite each line as a bullet if it is a task, or else as plain text, with an indent that CommonMark nests."""
    outline = []
    top_task_width = None  # the indent of the top-level task that is still open, if there is one
    for line in lines:
        if not line.strip():
            outline.append("")
            continue
        width, is_task = _indent_width(line), bool(_match_task(line))
        if width == top_task_width and _is_check(line):
            width += 1  # a check belongs to a top-level task even if it is not indented under it
        elif top_task_width is None or width <= top_task_width:
            top_task_width = width if is_task else None
        # In a plan, one more space of indent nests a line. CommonMark needs two, the width of "- ".
        outline.append("  " * width + ("- task" if is_task else "text"))
    return "\n".join(outline)


def _parse_outline(outline: str) -> list["Token"]:
    """Return markdown-it's tokens for the nested lists, with a "line" token for each line that is not blank."""
    if not outline:
        return []
    from markdown_it import MarkdownIt  # imported here so that a mission with no plan does not wait for it

    # The "zero" preset has no rule for indented code, so a deep indent only nests. markdown-it drops whatever is past
    # maxNesting, and counts two levels for each task, so that is set high enough for a plan that is too deep to show.
    parser = MarkdownIt("zero", {"maxNesting": 2 * (MAX_DEPTH + 2)}).enable("list")
    parser.block.ruler.at("paragraph", _single_line_rule)
    return parser.parse(outline)


def _single_line_rule(state: "StateBlock", start_line: int, end_line: int, silent: bool) -> bool:
    """Make one token of one line. markdown-it's paragraph rule would also take in the unindented lines after it."""
    state.line = start_line + 1
    state.push("line", "", 0).map = [start_line, state.line]
    return True


def _add_task(found: re.Match[str], index: int, parent: Task | None) -> Task:
    """Make a task from a match of its line, and add it to its parent's children."""
    cancelled = found["box"] == "-" or bool(parent and parent.cancelled)
    task = Task(
        line=index,
        indent=found["indent"],
        title=unescape(found["title"]),
        done=cancelled or found["box"].lower() == "x",
        id=found["id"] or "",
        parent=parent,
        last_line=index,
        cancelled=cancelled,
    )
    if parent:
        parent.children.append(task)
    return task


def _refuse_if_ignored(line: str, task: Task | None, where: str) -> None:
    """Refuse a line that was meant as a task or a check, but would have no effect where it is."""
    if line.lstrip().startswith(">") and _TASK_LINE.fullmatch(line.lstrip("> \t")):
        raise BadInput(f"{where}: an item in a quote would be ignored. Remove the >.")
    if task is None and _is_check(line):
        raise BadInput(f"{where}: this check belongs to no item. Indent it under a `- [ ]` line.")


def _add_field_or_detail(task: Task, line: str, where: str) -> None:
    name, value = _read_field(line)
    if name in _CHECK_NAMES:
        if not value:
            raise BadInput(f"{where}: this check has no command. Put it on the same line.")
        task.checks.append(value)
    elif name == "artifact":
        task.artifact = value
    else:
        task.details.append(unescape(line.strip()))


def _read_field(line: str) -> tuple[str, str]:
    """Return the lower-case name and the value of a `name: value` line. Both are empty for any other line."""
    found = _FIELD_LINE.fullmatch(line)
    if found is None:
        return "", ""
    span = _CODE_SPAN.fullmatch(found["value"])
    value = span["code"].replace(ZERO_WIDTH_SPACE, "") if span else found["value"]
    return found["name"].lower(), value


def _is_check(line: str) -> bool:
    name, _ = _read_field(line)
    return name in _CHECK_NAMES


def _match_task(line: str) -> re.Match[str] | None:
    """Match a task's line. A box with no title is not a task."""
    found = _TASK_LINE.fullmatch(line)
    return found if found and found["title"] else None


def _indent_width(line: str) -> int:
    indent = line.removesuffix(line.lstrip())
    return len(indent.expandtabs(4))
