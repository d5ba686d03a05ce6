"""`System/Objective.md`: the definition of done."""

import difflib
import re
from pathlib import Path

from gca.core.mission import Objective
from gca.errors import BadInput
from gca.resources import resource
from gca.vault.markdown import frontmatter
from gca.vault.reading import Note, parse_note, read_text, with_properties

_OTHER_NAMES = {
    "verify": ("check", "checks", "test", "tests", "validate", "verification", "command", "done", "done_when"),
    "protect": ("readonly", "read_only", "locked", "frozen"),
}


def read_objective(path: Path) -> Objective:
    return parse_objective(read_text(path), path)


def parse_objective(text: str, path: Path) -> Objective:
    note = parse_note(text, path)
    _refuse_misplaced(note, text, path)
    verify, protect = _values(note, "verify", path), _values(note, "protect", path)
    protect = tuple(glob.strip() for value in protect for glob in re.split(r"\n|, ", value) if glob.strip())
    check_globs(protect, f"{path}, line {note.lines['protect'].start}" if protect else "")
    blank = parse_note(read_text(resource("vault_template") / "System" / "Objective.md"), path).body.strip()
    return Objective(note.body.replace(blank, "").strip("\n").rstrip(), verify, protect)


def check_globs(globs: tuple[str, ...], place: str) -> None:
    for glob in globs:
        if ".." in glob.split("/") or re.search(r"\{.*,.*\}|\\[^*?\[\]#! ]|\\$|^[#~]|^!?$", glob):
            raise BadInput(
                f"{place}: {glob!r} cannot be protected. Give a glob as in .gitignore, "
                "relative to the workspace, with / between folders and no braces."
            )


def new_objective(objective: Objective) -> str:
    return frontmatter({"verify": list(objective.verify), "protect": list(objective.protect)}) + objective.text + "\n"


def with_changes(text: str, path: Path, objective: Objective) -> str:
    """The file's text, changed to say `objective`. The person's other properties and comments stay."""
    old = parse_objective(text, path)
    lists = ("verify", "protect")
    changed = {name: list(getattr(objective, name)) for name in lists if getattr(objective, name) != getattr(old, name)}
    text = with_properties(text, path, changed) if changed else text
    return (
        text if objective.text == old.text else text.removesuffix(parse_note(text, path).body) + objective.text + "\n"
    )


def describe_change(old: Objective, new: Objective) -> str:
    before, after = (new_objective(objective).splitlines() for objective in (old, new))
    return "\n".join(difflib.unified_diff(before, after, "pinned", "now", lineterm="", n=1))


def _values(note: Note, name: str, path: Path) -> tuple[str, ...]:
    value = note.properties.get(name, [])
    if value is None:
        raise BadInput(f"{path}, line {note.lines[name].start}: `{name}` is nested. Give one line, or a list of lines.")
    values = [item.strip() for item in ([value] if isinstance(value, str) else value)]
    if curly := next((item for item in values if item[:1] in ("“", "‘")), None):  # noqa: RUF001
        raise BadInput(f"{path}, line {note.lines[name].start}: {curly} has curly quotes. Use straight ones.")
    return tuple(item for item in values if item not in ("", "null", "~"))


def _refuse_misplaced(note: Note, text: str, path: Path) -> None:
    """A check that is silently ignored would let a mission end unverified."""
    for name, lines in note.lines.items():
        plain = re.sub(r"[\W_]+", "_", name)
        for meant, others in _OTHER_NAMES.items():
            alike = meant[:5] in plain or plain in others or difflib.SequenceMatcher(None, plain, meant).ratio() >= 0.8
            if name != meant and alike and name != "project":
                raise BadInput(f"{path}, line {lines.start}: `{name}` would be ignored. Rename it to `{meant}`.")
    fenced = False
    for number, line in enumerate(text.split("\n"), 1):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        # Prose such as "Verify: that it builds" is left alone, unless it is laid out like a property.
        at_top = not note.lines and not "".join(text.split("\n", number)[: number - 1]).strip(" -+—\t")
        key = re.match(r"""\s*(?:- )?["']?(verify|protect)["']?\s*[:=\uff1a]""", line, re.IGNORECASE)
        if key and not fenced and not note.properties.get(name := key[1].lower()):
            is_own_line = name in note.lines and number == note.lines[name].start
            if not is_own_line and (at_top or number < note.body_line or key[1].islower() or "\n---" in note.body):
                raise BadInput(
                    f"{path}, line {number}: `{name}` would be ignored there. Put `{name}: ...` unindented between "
                    f"two lines of --- at the very top, or use --{name}, or reword the line."
                )
