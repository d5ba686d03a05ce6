"""`System/Objective.md`: the definition of done."""

import difflib
import re
from pathlib import Path

from gca.core.schema.mission import Objective
from gca.errors import BadInput
from gca.util.resources import resource
from gca.vault.markdown import frontmatter
from gca.vault.notes import Note, parse_note, read_text, with_properties

_OTHER_NAMES = {
    "verify": ("check", "checks", "test", "tests", "validate", "verification", "", "done", "done_when"),
    "protect": ("readonly", "read_only", "locked", "frozen"),
}
_KEY = re.compile(r"""\s*(?:- )?["']?(\w+)["']?\s*[:=\uff1a]""")
_PROSE = re.compile(r"\s*(that|the|all|each|every|it|its|they|by|your|our|no|a|an|whether|if) ", re.IGNORECASE)


def read_objective(path: Path) -> Objective:
    return parse_objective(read_text(path), path)


def parse_objective(text: str, path: Path) -> Objective:
    note = parse_note(text, path)
    _refuse_misplaced(note, text, path)
    verify, protect = _values(note, "verify", path), _values(note, "protect", path)
    protect = tuple(glob.strip() for value in protect for glob in re.split(r"\n|,(?![^{]*\})", value) if glob.strip())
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
    if name in note.folded:
        raise BadInput(
            f"{path}, line {note.lines[name].start}: the lines of `{name}` would be joined. Start each with `- `."
        )
    values = [item.strip() for item in ([value] if isinstance(value, str) else value)]
    if curly := next((item for item in values if item[:1] in ("“", "‘")), None):  # noqa: RUF001
        raise BadInput(f"{path}, line {note.lines[name].start}: {curly} has curly quotes. Use straight ones.")
    return tuple(item for item in values if item not in ("", "null", "~"))


def _meant(key: str) -> str | None:
    """The property that `key` is, or is probably a slip for."""
    plain = re.sub(r"[\W_]+", "_", key.lower()).strip("_")
    for name, others in _OTHER_NAMES.items():
        alike = name[:5] in plain or difflib.SequenceMatcher(None, plain, name).ratio() >= 0.8
        if (alike or re.sub("_?(cmd|command)s?$", "", plain) in others) and plain != "project":
            return name
    return None


def _refuse_misplaced(note: Note, text: str, path: Path) -> None:
    """A check that is silently ignored would let a mission end unverified."""
    for key, lines in note.lines.items():
        if (name := _meant(key)) not in (None, key):
            raise BadInput(f"{path}, line {lines.start}: `{key}` would be ignored. Rename it to `{name}`.")
    fenced, previous = False, ""
    for number, line in enumerate(text.split("\n"), 1):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        found = _KEY.match(line) or (re.match(r"(\w+) ", line) if (number, previous) == (2, "---") else None)
        name, previous = _meant(found[1]) if found and not fenced else None, line.strip()
        # Away from the top, only the word itself counts: "Tests: they are slow" is prose.
        if found and name and not note.properties.get(name) and (number <= 2 or found[1].lower() == name):
            is_own_line = name in note.lines and number == note.lines[name].start
            if not is_own_line and not _PROSE.match(line, found.end()):
                raise BadInput(
                    f"{path}, line {number}: `{found[1]}` would be ignored there. Put `{name}: ...` unindented between "
                    f"two lines of --- at the very top, or use --{name}, or reword the line."
                )
