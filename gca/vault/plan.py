"""`Runtime/Plan.md`, as people write task lists. gca edits only its boxes, its ids and the items it adds."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gca.core.schema.plan import Item
from gca.errors import BadInput
from gca.util.files import write_atomically
from gca.vault.markdown import code, prose, unescape
from gca.vault.notes import read_text

MAX_ITEMS = 5_000
MAX_DEPTH = 12
_TASK = re.compile(
    r"(?P<indent>\s*)(?:[-*+]|\d+[.)])\s*\[(?P<box>[^\]]?)\](?![(\[])\s*(?P<title>.*?)(?:\s+\^(?P<id>[A-Za-z0-9-]+))?\s*"
)
_FIELD = re.compile(
    r"\s*(?:(?:[-*+]|\d+[.)])\s+)?(?P<span>`?)[*_]*(?P<name>[A-Za-z]+)[*_]*\s*:[*_]*(?:\s+|(?<=:))(?P<value>.*?)(?P=span)\s*"
)
_CHECK_NAMES = ("check", "checks", "verify", "chek", "chekc", "chcek")


@dataclass
class Task:
    line: int
    indent: str
    title: str
    done: bool
    id: str
    parent: "Task | None"
    end: int
    """The last line that belongs to it or its children."""
    cancelled: bool = False
    checks: list[str] = field(default_factory=list)
    artifact: str = ""
    details: list[str] = field(default_factory=list)
    children: list["Task"] = field(default_factory=list)

    @property
    def ancestors(self) -> list["Task"]:
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def is_ready(self) -> bool:
        return not self.done and all(task.done for task in self.below())

    def below(self) -> Iterator["Task"]:
        for child in self.children:
            yield child
            yield from child.below()

    def item(self) -> Item:
        children, parent = tuple(child.id for child in self.children), self.parent.id if self.parent else ""
        check, details = "\n".join(self.checks), "\n".join(self.details)
        return Item(self.id, self.title, self.artifact, check, parent, len(self.ancestors), children, details)


def parse_tasks(text: str, place: object) -> list[Task]:
    """In the order written. `place` names the text in an error."""
    tasks: list[Task] = []
    above: list[Task] = []
    for number, line in _live_lines(text, place):
        if line.lstrip().startswith(">") and _TASK.fullmatch(line.lstrip("> \t")):
            raise BadInput(f"{place}, line {number + 1}: an item in a quote would be ignored. Remove the >.")
        width = _width(line)
        while above and width <= _width(above[-1].indent + "-") - (len(above) == 1 and _is_check(line)):
            above.pop()
        if (task := _TASK.fullmatch(line)) and task["title"]:
            parent = above[-1] if above else None
            cancelled = task["box"] == "-" or bool(parent and parent.cancelled)
            done = cancelled or task["box"].lower() == "x"
            tasks.append(
                Task(number, task["indent"], unescape(task["title"]), done, task["id"] or "", parent, number, cancelled)
            )
            if parent:
                parent.children.append(tasks[-1])
            above.append(tasks[-1])
            if len(above) > MAX_DEPTH or len(tasks) > MAX_ITEMS:
                raise BadInput(
                    f"{place}, line {number + 1}: this is over {MAX_DEPTH} deep or {MAX_ITEMS:,} items. Cut it down."
                )
        elif above:
            _read_field(above[-1], line, f"{place}, line {number + 1}")
        elif _is_check(line):
            raise BadInput(
                f"{place}, line {number + 1}: this check belongs to no item. Indent it under a `- [ ]` line."
            )
        for task_above in above:
            task_above.end = number
    return tasks


class Plan:
    def __init__(self, path: Path) -> None:
        self.path = path
        text = read_text(path) if path.exists() else ""
        self.lines, self.tasks = text.split("\n"), parse_tasks(text, path)
        self._saved = list(self.lines)

    def find(self, id: str) -> Task | None:
        return next((task for task in self.tasks if task.id == id), None)

    def number(self, used: set[str]) -> None:
        """Give an id to each item that has none, or has a copy of another's. `used` ids are never given again."""
        numbers = [int(id) for id in (*used, *(task.id for task in self.tasks)) if re.fullmatch("[0-9]{1,9}", id)]
        last, seen = max(numbers, default=0), set()
        for task in self.tasks:
            if not task.id or task.id in seen:
                last += 1
                self.lines[task.line] = (
                    self.lines[task.line].rstrip().removesuffix(f"^{task.id}").rstrip() + f" ^{last}"
                )
                task.id = str(last)
            seen.add(task.id)

    def tick(self, task: Task, box: str = "[x]") -> None:
        self.lines[task.line] = re.sub(r"\[[^\]]?\]", box, self.lines[task.line], count=1)

    def add(self, tasks: list[Task], under: Task | None) -> None:
        step = "\t" if any(task.indent.startswith("\t") for task in self.tasks) else "    "
        base = (under.children[0].indent if under.children else under.indent + step) if under else ""
        added = []
        for task in tasks:
            indent = base + step * len(task.ancestors)
            added.append(f"{indent}- [ ] {prose(task.title).replace('^', chr(92) + '^')}")
            added += [f"{indent}{step}artifact: {code(task.artifact)}"] * bool(task.artifact)
            added += [f"{indent}{step}check: {code(check)}" for check in task.checks]
            added += [f"{indent}{step}{prose(line)}" for line in task.details]
        at = under.end + 1 if under else len(self.lines) - (self.lines[-1] == "")
        self.lines[at:at] = added
        self.tasks = parse_tasks("\n".join(self.lines), self.path)

    def save(self) -> bool:
        """Write any change, in the encoding and line ends that the file had."""
        if self.lines == self._saved:
            return False
        data = self.path.read_bytes() if self.path.exists() else b""
        marks = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
        mark = next((mark for mark in marks if data.startswith(mark) and not data.startswith(codecs.BOM_UTF32_LE)), b"")
        text = ("\r\n" if b"\r" in data else "\n").join(self.lines)
        write_atomically(self.path, mark + text.encode(marks.get(mark, "utf-8")))
        self._saved = list(self.lines)
        return True


def _live_lines(text: str, place: object) -> Iterator[tuple[int, str]]:
    """Those that are not blank, in a code block or commented out."""
    closer, opened = "", 0
    for number, line in enumerate(text.split("\n")):
        start = line.strip()
        if closer:
            closer = "" if closer in start else closer
        elif opener := re.match(r"(`{3,}|~{3,})(?!.*`)|%%(?!.*%%)|<!--(?!.*-->)", start):
            closer, opened = "-->" if opener[0] == "<!--" else opener[0], number
        elif start:
            yield number, line
    if closer:
        raise BadInput(f"{place}, line {opened + 1}: this is never closed, and would hide the rest. Add {closer}.")


def _width(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def _is_check(line: str) -> bool:
    return bool((found := _FIELD.fullmatch(line)) and found["name"].lower() in _CHECK_NAMES)


def _read_field(task: Task, line: str, place: str) -> None:
    found = _FIELD.fullmatch(line)
    span = re.fullmatch(r"(`+) ?(.*?) ?\1", found["value"]) if found else None
    value = (span[2].replace("\u200b", "") if span else found["value"]) if found else ""
    if _is_check(line):
        if not value:
            raise BadInput(f"{place}: this check has no command. Put it on the same line.")
        task.checks.append(value)
    elif found and found["name"].lower() == "artifact":
        task.artifact = value
    else:
        task.details.append(unescape(line.strip()))
