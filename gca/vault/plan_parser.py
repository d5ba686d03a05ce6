"""Reads a Markdown task list into a tree of tasks.

People indent a plan more loosely than CommonMark allows. So the plan is first rewritten, line for line, as a strict
outline. markdown-it parses that outline into nested list items, and its line maps lead back to the lines as typed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from gca.core.schema.plan import Item
from gca.errors import BadInput
from gca.vault.markdown import unescape
from gca.vault.plan_blocks import Block, find_blocks
from gca.vault.plan_fields import read_field
from gca.vault.plan_warnings import Skipped

if TYPE_CHECKING:
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

MAX_ITEMS = 5_000
MAX_DEPTH = 12

_TASK_LINE = re.compile(
    r"""
    (?P<indent>\s*)
    (?:[-*+]|\d+[.)]) \s*               # a bullet or a number
    \[ \s*+ (?P<box>[^\]\s]?) \s* \]    # a box,
    (?: (?<=\[\ \]) | (?![(\[]) )       # unless it is the start of a link such as [x](url)
    \s* (?P<title>.*?)
    (?: \s+ \^(?P<id>[A-Za-z0-9-]+) )?  # an Obsidian block id such as ^3
    \s*
    """,
    re.VERBOSE,
)
_STRAY_BOX = re.compile(
    r"""
    (?<![\w\]]) \[\ \] (?!\() | [☐⬜🔲]  # an open box anywhere, such as in a heading or a table
    | ^\s* (?:[-*+\#]+|\d+[.)]) \s+ \[ (?:[-~/]|todo|wip|pending|blocked|in.progress) \] (?!\()
    """,
    re.VERBOSE | re.IGNORECASE,
)
_HEADING = re.compile(r"(#{1,6})\s")
_RULE = re.compile(r"[-*_]{3,}")
# A line such as "Backend:" or "**Backend**", which introduces the items after it.
_LABEL = re.compile(r".*:[*_]*|\*\*[^*]+\*\*")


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
    """Its other lines. A whole code block is one entry, and no other entry has a line break."""
    details_indent: int = 0
    """The indent of its first detail. The others keep whatever indent they have beyond that."""
    has_criteria: bool = False
    """Whether its details say in words how to check it."""
    text_before: tuple[list[str], ...] = ()
    """For a top-level task, the headings above it with their text, and the line that introduces its list."""
    text_after: list[str] = field(default_factory=list)
    """For a top-level task, the unindented text from it to the next task or heading."""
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
        """Return the task in the form that the journal records, without its context."""
        return Item(
            id=self.id,
            title=self.title,
            artifact=self.artifact,
            check="\n".join(self.checks),
            parent=self.parent.id if self.parent else "",
            depth=self.depth,
            children=tuple(child.id for child in self.children),
            details="\n".join(self.details),
            has_criteria=self.has_criteria,
        )

    def context(self) -> str:
        """Return what the plan says around the task: its headings, the tasks that it is part of, and nearby text."""
        ancestors: list[str] = []
        top = self
        while top.parent:
            top = top.parent
            ancestors[:0] = [f"- {top.title}", *top.details]
        return "\n".join([*(line for lines in top.text_before for line in lines), *ancestors, *top.text_after])


class ParsedPlan(NamedTuple):
    tasks: list[Task]
    """Every task, in the order in which they are written."""
    skipped: list[Skipped]


def parse_tasks(text: str, place: object) -> list[Task]:
    return parse_plan(text, place).tasks


def parse_plan(text: str, place: object) -> ParsedPlan:
    """`place` names the text in an error."""
    lines, code_after = _take_out_blocks(text.split("\n"), place)
    plan = ParsedPlan([], [])
    top_level: list[Task | str] = [block.code for block, _ in code_after.get(-1, ())]
    current: Task | None = None  # the innermost task whose list item is still open
    for token in _parse_outline(_strict_outline(lines)):
        if token.type == "list_item_close" and current:
            if current.parent:
                current.parent.last_line = max(current.parent.last_line, current.last_line)
            current = current.parent
        elif token.type == "line" and token.map:
            index = token.map[0]
            line, where = lines[index], f"{place}, line {index + 1}"
            if found := _match_task(line):
                current = _add_task(found, index, parent=current)
                plan.tasks.append(current)
                if current.depth >= MAX_DEPTH or len(plan.tasks) > MAX_ITEMS:
                    raise BadInput(f"{where}: this is over {MAX_DEPTH} deep or {MAX_ITEMS:,} items. Cut it down.")
                if not current.parent:
                    top_level.append(current)
                if found["box"] == "-":
                    plan.skipped.append(Skipped("cancelled", current.title, index))
            else:
                _refuse_if_ignored(line, current, where)
                plan.skipped.extend(_skipped_in(line, index, current))
                if current:
                    _add_field_or_detail(current, line)
                    current.last_line = index
                else:
                    top_level.append(unescape(line.rstrip()))
            for block, indent_width in code_after.get(index, ()):
                if current:
                    _add_code(current, block, indent_width)
                else:
                    top_level.append(block.code)
    _attach_surrounding_text(top_level)
    return plan


def _take_out_blocks(lines: list[str], place: object) -> tuple[list[str], dict[int, list[tuple[Block, int]]]]:
    """Blank each block's lines. Also return the code blocks and their indents, by the index of the line they follow."""
    remaining = list(lines)
    code_after: dict[int, list[tuple[Block, int]]] = {}
    for block in find_blocks(lines, place):
        start = block.lines.start
        remaining[start : block.lines.stop] = [""] * len(block.lines)
        if block.code:
            follows = next((index for index in reversed(range(start)) if remaining[index].strip()), -1)
            code_after.setdefault(follows, []).append((block, _indent_width(lines[start])))
    return remaining, code_after


def _strict_outline(lines: list[str]) -> str:
    """Rewrite each line as a bullet if it is a task, or else as plain text, with an indent that CommonMark nests."""
    outline = []
    top_task_width = None  # the indent of the top-level task that is still open, if there is one
    for line in lines:
        if not line.strip():
            outline.append("")
            continue
        width, is_task = _indent_width(line), bool(_match_task(line))
        if width == top_task_width and read_field(line).is_check:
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
    """Refuse a line that was meant as a task or as a check for gca, but would have no effect as it is."""
    if line.lstrip().startswith(">") and _TASK_LINE.fullmatch(line.lstrip("> \t")):
        raise BadInput(f"{where}: an item in a quote would be ignored. Remove the >.")
    found = read_field(line)
    if found.is_own_check and task is None:
        raise BadInput(f"{where}: this check belongs to no item. Indent it under a `- [ ]` line.")
    if found.is_own_check and not found.value:
        raise BadInput(f"{where}: this check has no command. Put it on the same line.")


def _skipped_in(line: str, index: int, task: Task | None) -> Iterator[Skipped]:
    found = read_field(line)
    if found.is_command:
        if task is None:
            yield Skipped("stray_check", line, index)
    elif found.is_check and task and not task.done:
        yield Skipped("not_a_command", line, index)
    elif _STRAY_BOX.search(re.sub("`[^`]*`", "", line)):
        yield Skipped("stray_box", line, index)


def _add_field_or_detail(task: Task, line: str) -> None:
    found = read_field(line)
    if found.is_command:
        task.checks.append(found.value)
    elif found.name.lower() == "artifact":
        task.artifact = found.value
    else:
        if not task.details:
            task.details_indent = _indent_width(line)
        task.details.append(" " * (_indent_width(line) - task.details_indent) + unescape(line.strip()))
        task.has_criteria |= found.is_check


def _add_code(task: Task, block: Block, indent_width: int) -> None:
    """Give the block to the innermost open task that it is indented under, or else to the top-level one."""
    while task.parent and indent_width <= _indent_width(task.indent):
        task = task.parent
    if not task.details:
        task.details_indent = indent_width
    task.details.append(block.code)
    task.last_line = block.lines[-1]


def _attach_surrounding_text(top_level: list[Task | str]) -> None:
    """Give each top-level task the text around it. `top_level` holds those tasks and the text between them."""
    sections: dict[int, list[str]] = {0: []}  # the heading and first text of each open section, by the heading's level
    introduction: list[str] = []
    text, previous = sections[0], None  # the list that takes the next text, and the task that it follows
    for part in top_level:
        if isinstance(part, Task):
            if previous and text and _LABEL.fullmatch(text[-1]):
                introduction = [text.pop()]
            part.text_before = (*list(sections.values())[-2:], introduction)
            text, previous = part.text_after, part
        elif heading := _HEADING.match(part):
            text, previous, introduction = [part], None, []
            sections = {level: lines for level, lines in sections.items() if level < len(heading[1])}
            sections[len(heading[1])] = text
        elif _RULE.fullmatch(part):
            text = introduction = []
            previous = None
        else:
            text.append(part)
    for part in top_level:
        # Some tools put a step's code below it with no indent. That text is the work itself, and not its context.
        if isinstance(part, Task) and any("\n" in entry for entry in part.text_after):
            part.details += part.text_after
            part.text_after = []


def _match_task(line: str) -> re.Match[str] | None:
    """Match a task's line. A box with no title is not a task."""
    found = _TASK_LINE.fullmatch(line)
    return found if found and found["title"] else None


def _indent_width(line: str) -> int:
    indent = line.removesuffix(line.lstrip())
    return len(indent.expandtabs(4))
