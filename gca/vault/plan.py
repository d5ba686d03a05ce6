"""Edits `Runtime/Plan.md` in place. gca only ticks boxes, gives ids and adds items, and leaves all other text alone."""

import re
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path

from gca.util.encoding import Decoded, decode
from gca.util.files import write_atomically
from gca.vault.markdown import code_block, code_span, escape_prose
from gca.vault.notes import read_bytes, text_of
from gca.vault.plan_parser import Task, parse_plan, parse_tasks

__all__ = ["Plan", "parse_tasks"]

# An id of the kind that gca gives. A longer number is a person's own id, and gca does not count on from it.
_NUMERIC_ID = re.compile("[0-9]{1,9}")
# A task's box: square brackets around at most one character, and any spaces.
_BOX = re.compile(r"\[\s*[^\]\s]?\s*\]")
_LINE_END = re.compile(r"\r*\n|\r")


class Plan:
    """The plan's lines and the tasks in them. Changes stay in memory until `save` is called."""

    def __init__(self, path: Path) -> None:
        self.path = path
        data = read_bytes(path) if path.exists() else b""
        text = text_of(data, path) if data else ""
        self.lines = text.split("\n")
        self.tasks, self.skipped = parse_plan(text, path)
        self._original = (decode(data) if data else None) or Decoded("", "utf-8", bom=b"")
        self._line_ends = _LINE_END.findall(self._original.text)
        """What follows each line but the last. A file may mix several kinds."""
        self._saved_lines = list(self.lines)

    def find(self, id: str) -> Task | None:
        return next((task for task in self.tasks if task.id == id), None)

    def assign_ids(self, used: set[str]) -> None:
        """Give a new id to each task that has none, or has the id of an earlier task. No id in `used` is given."""
        taken = used | {task.id for task in self.tasks}
        highest = max((int(id) for id in taken if _NUMERIC_ID.fullmatch(id)), default=0)
        seen = set()
        for task in self.tasks:
            if not task.id or task.id in seen:
                highest += 1
                line = self.lines[task.line]
                text = line.rstrip()
                before_id = text.removesuffix(f"^{task.id}") if task.id else f"{text} "
                task.id = str(highest)
                self.lines[task.line] = f"{before_id}^{task.id}{line[len(text) :]}"
            seen.add(task.id)

    def set_box(self, task: Task, box: str = "[x]") -> None:
        """Replace the task's box by `box`."""
        self.lines[task.line] = _BOX.sub(box, self.lines[task.line], count=1)

    def add(self, tasks: list[Task], under: Task | None) -> None:
        """Add `tasks` as the last children of `under`, or at the end of the plan if that is None."""
        indent_step = "\t" if any(task.indent.startswith("\t") for task in self.tasks) else "    "
        if under is None:
            base_indent = ""
            # If the file ends with a newline, its last line is empty and must stay last.
            position = len(self.lines) - 1 if self.lines[-1] == "" else len(self.lines)
        else:
            base_indent = under.children[0].indent if under.children else under.indent + indent_step
            position = under.last_line + 1
        added = [line for task in tasks for line in _task_lines(task, base_indent, indent_step)]
        self.lines[position:position] = added
        self._line_ends[position:position] = (self._line_ends[:1] or ["\n"]) * len(added)
        self.tasks, self.skipped = parse_plan("\n".join(self.lines), self.path)

    def save(self, write: Callable[[Path, bytes], None] = write_atomically) -> bool:
        """Write the plan if it has changed, with the file's own encoding and line ends. Returns whether it wrote."""
        if self.lines == self._saved_lines:
            return False
        original = self._original
        # `read_text` leaves out a second byte order mark at the start, and DOS's end-of-file mark.
        start = original.text.removesuffix(original.text.lstrip("\ufeff"))
        end = original.text.removeprefix(original.text.rstrip("\x1a"))
        text = start + "".join(map("".join, zip_longest(self.lines, self._line_ends, fillvalue=""))) + end
        try:
            data = original.encode(text)
        except UnicodeEncodeError:
            data = text.encode()  # Windows-1252 lacks a character that was added, so the file becomes UTF-8
        write(self.path, data)
        self._saved_lines = list(self.lines)
        return True


def _task_lines(task: Task, base_indent: str, indent_step: str) -> list[str]:
    """Write one task as an open item, with its fields and details but without its children."""
    indent = base_indent + indent_step * task.depth
    title = escape_prose(task.title).replace("^", "\\^")  # a caret in the title could be read back as an id
    below = [f"artifact: {code_span(task.artifact)}"] if task.artifact else []
    below += [f"check: {code_span(check)}" for check in task.checks]
    below += [line for detail in task.details for line in _escape_detail(detail).split("\n")]
    return [f"{indent}- [ ] {title}", *(indent + indent_step + line if line else "" for line in below)]


def _escape_detail(detail: str) -> str:
    opening, is_block, rest = detail.partition("\n")
    if is_block:
        return code_block(rest.rstrip(opening[0]))
    return detail.removesuffix(detail.lstrip()) + escape_prose(detail)
