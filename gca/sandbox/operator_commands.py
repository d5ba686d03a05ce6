"""Tells whether a command that the operator configured, an MCP server or `notify`, would run an agent's code.

It goes by what the command line names. It cannot know what a program loads once it runs.
"""

import itertools
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gca.sandbox.access import Access
from gca.util.trusted import find_program

_SHELL = re.compile(r"(ba|da|z|k)?sh")
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|node|deno|bun|tsx|ts-node|(ba|da|z|k)?sh|ruby|perl|php|java|source|\.")
_SCRIPT_SUFFIXES = {".py", ".pyz", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".php", ".jar", ".dll", ".go"}
# Each of these programs takes code or settings from a folder that has one of the files beside it.
_PROJECT_FILES = {
    "npx npm pnpm pnpx yarn bun bunx deno": ("node_modules", "package.json", ".npmrc", "deno.json", "bunfig.toml"),
    "uv poetry pdm pipenv hatch": ("pyproject.toml", ".venv", "uv.toml", ".python-version", "Pipfile"),
    "cargo": ("Cargo.toml", ".cargo"),
    "go": ("go.mod", "go.work"),
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "bundle": ("Gemfile",),
}
# Each of these options makes a program change its folder, or look for its project in another folder.
_FOLDER_OPTIONS = {
    "uv": ("--directory",),
    "poetry": ("--directory", "-C"),
    "pnpm": ("--dir", "-C"),
    "yarn": ("--cwd",),
    "bun": ("--cwd",),
    "make": ("--directory", "-C"),
    "go": ("-C",),
}
_PROJECT_OPTIONS = {
    "uv": ("--project",),
    "poetry": ("--project", "-P"),
    "pdm": ("--project", "-p"),
    "npm": ("--prefix", "-C"),
    "npx": ("--prefix",),
}
# These options take a value too. The value of any other is taken for the start of the command that is run.
_OTHER_OPTIONS = re.compile(r"-p|--(with[\w-]*|python|package|extra|group|env-file|index[\w-]*|filter|registry)")
_COMMENT_OR_CONTINUATION = re.compile(
    r"""
    (?P<kept> '[^']*' | "(?:\\.|[^"\\])*" | \\[^\n] )   # quoted or escaped text, in which neither counts
    | (?<![^\s;&|(]) \#[^\n]*                          # a comment
    | \\\n                                             # a backslash that joins two lines
    """,
    re.VERBOSE | re.DOTALL,
)


class Program(NamedTuple):
    words: Sequence[str]
    folder: Path
    """This is its current folder."""
    project: Path | None = None
    """An option tells it to look for its project here."""

    @property
    def name(self) -> str:
        return Path(self.words[0]).name


def agent_code_in(argv: Sequence[str], folder: Path, access: Access) -> Path | None:
    """Return a path that agents can write, from which `argv` would take code if it ran in `folder`."""
    return next(filter(access.can_change, _code_named_by(argv, folder)), None)


def scripts_named_by(command: str, folder: Path) -> Iterator[Path]:
    """Yield the scripts that a shell command runs, except those that are part of an installed package."""
    for path in _code_named_by(["sh", "-c", command], folder):
        is_installed = "node_modules" in path.parts or os.path.lexists(path.parent.parent / "pyvenv.cfg")
        is_on_path = str(path.parent) in os.get_exec_path()  # An agent could have put it there in an earlier run.
        if _is_script(path) and not is_installed and not is_on_path:
            yield path


def needs_safe_python_path(argv: Sequence[str], folder: Path, access: Access) -> bool:
    """Tell whether Python would put a folder that agents can write on its import path.

    That is the current folder with -m or -c, and otherwise the folder of the script.
    """
    current = (program.folder for program in _programs_in(argv, folder) if _python_operand(program.words))
    of_scripts = (Path(os.path.realpath(path)).parent for path in scripts_named_by(shlex.join(argv), folder))
    return any(map(access.can_change, (*current, *of_scripts)))


def runs_uv(argv: Sequence[str]) -> bool:
    return any(program.name in ("uv", "uvx") for program in _programs_in(argv, Path()))


def _code_named_by(argv: Sequence[str], start: Path) -> Iterator[Path]:
    for words, folder, project in _programs_in(argv, start):
        program, name = words[0], Path(words[0]).name
        if "/" in program:
            yield folder / program
        elif found := find_program(program) or shutil.which(program):
            yield Path(found).absolute()
        paths = [path for word in words[1:] if word and os.path.lexists(path := folder / word.rpartition("=")[2])]
        yield from filter(_is_script, paths)
        if operand := _python_operand(words):
            for module in re.findall(r"(?<![.\w])\w+", operand):
                yield from filter(os.path.lexists, (folder / module, folder / f"{module}.py", folder / "src" / module))
        elif _INTERPRETER.fullmatch(name):
            yield from paths[:1]
        for runners, files in _PROJECT_FILES.items():
            if name in runners.split():
                places = (project, *project.parents) if project else (*paths, folder, *folder.parents)
                yield from filter(os.path.lexists, (place / file for place in places for file in files))


def _python_operand(words: Sequence[str]) -> str | None:
    """Return the module's name or the program's text that Python is given, if it is given one."""
    if Path(words[0]).name.startswith(("python", "pypy")):
        for option, operand in itertools.pairwise(words[1:]):
            if option in ("-m", "-c"):
                return operand
            if option.endswith(".py"):
                break
    return None


def _programs_in(argv: Sequence[str], folder: Path) -> Iterator[Program]:
    """Yield each program that `argv` starts, looking into `sh -c`."""
    name = Path(argv[0]).name
    if _SHELL.fullmatch(name) and len(argv) > 2 and re.fullmatch(r"-[a-z]*c", argv[1]):
        yield Program(argv[:1], folder)
        for words in _simple_commands(argv[2]):
            if words[0] == "cd":
                folder = Path(os.path.normpath(folder / words[-1]))
            else:
                yield from _programs_in(words, folder)
    elif name in ("env", "exec", "nohup", "timeout", "nice"):
        if rest := list(itertools.dropwhile(re.compile(r"-|\d|\w+=").match, argv[1:])):
            yield from _programs_in(rest, folder)
    elif name in _FOLDER_OPTIONS or name in _PROJECT_OPTIONS:
        yield from _runner_and_python(argv, folder)
    else:
        yield Program(argv, folder)


def _runner_and_python(argv: Sequence[str], start: Path) -> Iterator[Program]:
    """Yield a program such as `uv` with the folders that its own options name, and then any Python that it runs."""
    name, rest = Path(argv[0]).name, list(argv[1:])
    to_folder, to_project = _FOLDER_OPTIONS.get(name, ()), _PROJECT_OPTIONS.get(name, ())
    folder, project = start, None
    # npm and make read their options anywhere. The others leave those after the command to the command.
    while rest and rest[0] != "--" and (name in ("npm", "make") or re.match(r"-|(run|exec)$", rest[0])):
        option, equals, value = rest.pop(0).partition("=")
        if not equals and rest and (option in (*to_folder, *to_project) or _OTHER_OPTIONS.fullmatch(option)):
            value = rest.pop(0)
        if option in to_folder:
            folder = Path(os.path.normpath(folder / value))
        elif option in to_project:
            project = value
    if "/" in argv[0]:
        argv = [str(start / argv[0]), *argv[1:]]
    has_moved = project is not None or folder != start
    yield Program(argv, folder, Path(os.path.normpath(folder / (project or ""))) if has_moved else None)
    if (rest := rest[1:] if rest[:1] == ["--"] else rest) and _python_operand(rest):
        yield Program(rest, folder)


def _simple_commands(command: str) -> Iterator[list[str]]:
    """Split a shell command at its operators, and leave out redirections and what only leads up to a program."""
    command = _COMMENT_OR_CONTINUATION.sub(lambda found: found["kept"] or "", command)
    try:
        tokens = _tokens(command)
    except ValueError:  # A quote seems open, as one in a here-document does.
        tokens = _tokens(re.sub(r"""['"\\]""", "", command))
    words: list[str] = []
    for token in tokens:
        if re.fullmatch(r"[<>][<>&|]*", token):
            next(tokens, None)
        elif re.fullmatch(r"[();|&\n]+", token):
            if words:
                yield words
            words = []
        elif words or not re.fullmatch(r"\w+=.*|if|then|else|elif|do|while|[!{]", token):
            words.append(os.path.expanduser(os.path.expandvars(token)))  # noqa: PTH111


def _tokens(command: str) -> Iterator[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    return iter([*lexer, ";"])


def _is_script(path: Path) -> bool:
    return os.path.isfile(path) and (path.suffix in _SCRIPT_SUFFIXES or os.access(path, os.X_OK))  # noqa: PTH113
