"""Tells whether a call only showed what the workspace still holds, so that a successor can read it again.

A call that this module cannot judge counts as not rereadable, which at worst carries a few needless lines.
"""

import re
import shlex
from collections.abc import Collection
from fnmatch import fnmatchcase

import msgspec

from gca.core.schema.messages import ToolCall

MAX_SCRIPT_CHARACTERS = 2_000
_READING_TOOLS = ("read_file", "search", "recall")
# These programs print files, or filter what another prints. The few options that make them write are found below.
_READING_PROGRAM = re.compile("awk|cat|cd|cut|diff|echo|e?grep|find|head|ls|nl|pwd|rg|sed|sort|tail|tr|tree|uniq|wc")
_READING_GIT_COMMANDS = ("diff", "log", "show", "status", "grep", "blame", "ls-files")
_WRITING_OPTIONS = ("-delete", "-exec", "--in-place")
_HARMLESS_REDIRECTION = re.compile(r"\d?>\s*(&\d|/dev/null)")
# This matches a command substitution or a variable.
_UNPREDICTABLE = re.compile(r"`|\$[({A-Za-z_]")
_COMMENT = re.compile(r"""(?:^|\s)#[^'"\n]*$""", re.MULTILINE)
_SEPARATORS = frozenset("();|&\n")
# This captures the arguments of a command that removes files, or the target of a redirection that overwrites one.
_REMOVED = re.compile(r"\b(?:rm|mv|shred|unlink)\s([^;|&\n]*)|(?<![>=-])>\s*([\w./-]+\.\w+)")
_PATH = re.compile(r"[\w.-]*(?:/[\w.-]+)+|[\w-]+\.[A-Za-z]\w{0,5}\b")


def is_rereadable(call: ToolCall, roots: tuple[str, ...], removed: Collection[str]) -> bool:
    """`roots` are the folders that last, and `removed` holds the last parts of the names of files that are gone."""
    if call.name in _READING_TOOLS:
        words = [str(call.arguments.get("path", ""))]
    elif call.name == "bash" and (commands := _split(str(call.arguments.get("command", "")))):
        if not all(map(_only_reads, commands)) or all(command[0] == "echo" for command in commands):
            return False
        words = [word for command in commands for word in command[1:]]
    else:
        return False
    return not any(_is_outside(word, roots) or _was_removed(word, removed) for word in words)


def names_removed_by(call: ToolCall) -> set[str]:
    """The last parts of the names of the files that a shell command may have removed or overwritten."""
    found = _REMOVED.findall(str(call.arguments.get("command", "")))
    words = (word.strip("'\"") for arguments, target in found for word in (arguments or target).split())
    return {_file_name(word) for word in words if not word.startswith("-")} - {""}


def paths_in(call: ToolCall) -> list[str]:
    """The words of a call's path or command that look like files."""
    text = " ".join(edited_paths(call)) or str(call.arguments.get("path") or call.arguments.get("command") or "")
    return list(dict.fromkeys(_PATH.findall(text[:MAX_SCRIPT_CHARACTERS])))


def edited_paths(call: ToolCall) -> list[str]:
    """The files that an `edit_file` call names. Its list of edits may be malformed, or be JSON in a string."""
    if call.name != "edit_file":
        return []
    edits = call.arguments.get("edits")
    try:
        edits = msgspec.json.decode(edits) if isinstance(edits, str) else edits
    except (msgspec.DecodeError, UnicodeError):
        edits = None
    holders = [call.arguments, *(edits if isinstance(edits, list) else [edits])]
    return list(dict.fromkeys(str(each["path"]) for each in holders if isinstance(each, dict) and each.get("path")))


def _split(script: str) -> list[list[str]]:
    """The words of each simple command. The list is empty if the script cannot be understood without running it."""
    if len(script) > MAX_SCRIPT_CHARACTERS:
        return []
    script = _COMMENT.sub("", _HARMLESS_REDIRECTION.sub("", script))
    if _UNPREDICTABLE.search(re.sub(r"'[^']*'", "", script)):
        return []
    lexer = shlex.shlex(script, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and _SEPARATORS.issuperset(word):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:  # A quotation is not closed.
        return []
    return [command for command in commands if command]


def _only_reads(command: list[str]) -> bool:
    program, *arguments = command
    if any(word in (">", ">>", "&>", "<<") or word.startswith(_WRITING_OPTIONS) for word in arguments):
        return False
    if program == "sed" and any(word.startswith("-i") for word in arguments):
        return False
    if program == "git":
        return bool(arguments) and arguments[0] in _READING_GIT_COMMANDS
    return bool(_READING_PROGRAM.fullmatch(program))


def _is_outside(word: str, roots: tuple[str, ...]) -> bool:
    """Whether the word is an absolute path to somewhere else, such as /tmp or /proc. A pattern of sed's is not one."""
    is_absolute_path = re.fullmatch(r"/tmp|(/[\w.*-]+){2,}", word)
    return bool(is_absolute_path) and not any(f"{word}/".startswith(f"{root}/") for root in roots)


def _was_removed(path: str, removed: Collection[str]) -> bool:
    """Whether the file, or a folder that holds it, matches a name or a glob that was removed."""
    return any(fnmatchcase(part, name) for part in path.split("/") for name in removed)


def _file_name(word: str) -> str:
    """The last part of a path. A glob such as `build/*` counts as its folder, or it would match files everywhere."""
    folder, _, name = word.rstrip("/").rpartition("/")
    return _file_name(folder) if "*" in name and folder else name
