"""Chooses the programs that the supervisor runs outside the sandbox, and their environment.

The PATH often names a folder that an agent can write, such as the workspace's `.venv/bin`. A program from there would
run with the operator's rights.
"""

import os
import re
import shutil
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path

# The supervisor's own programs get only these variables. Any other could hold a key, or name code to load.
_PASSED_ON = re.compile(
    r"HOME|USER|LOGNAME|EMAIL|TZ|TMPDIR|LANG|LANGUAGE|LC_\w+|XDG_\w+|SUDO_UID|DEVELOPER_DIR|"
    r"SSH_AUTH_SOCK|GNUPGHOME|GPG_TTY|DISPLAY|WAYLAND_DISPLAY|DBUS_\w+_BUS_ADDRESS"
)
# These variables list files or folders from which a loader, a shell or an interpreter takes code.
_CODE_PATHS = re.compile(
    r"(DY)?LD_\w*(PATH|PRELOAD|AUDIT|LIBRARIES)|(GCONV_|LOC|NODE_|GEM_|CLASS|PYTHON)?PATH|(BASH_)?ENV|"
    r"PYTHON(HOME|USERBASE|PYCACHEPREFIX)|(PERL5?|RUBY)LIB"
)
_MAX_LINKS = 40
_agent_writable: frozenset[Path] = frozenset()


def distrust(*folders: Path) -> None:
    """Declare that agents can write these folders. This process never again takes a program from them."""
    global _agent_writable
    _agent_writable |= {Path(os.path.realpath(folder)) for folder in folders}


def is_trusted(path: str | Path) -> bool:
    """Tell whether `path` is absolute, and neither passes through nor leads to a folder that agents can write."""
    return _is_outside(Path(path), _agent_writable)


def links_on_the_way(path: Path) -> list[Path]:
    """List the symbolic links that are followed to reach the absolute `path`. Each link's own folder is resolved."""
    links: list[Path] = []
    reached, remaining = Path("/"), list(path.parts)
    while remaining and len(links) < _MAX_LINKS:
        step = Path(os.path.normpath(reached / remaining.pop(0)))
        try:
            remaining[:0] = step.readlink().parts
            links.append(step)
        except (OSError, ValueError):
            reached = step
    return links


def trusted_path() -> str:
    """Return the PATH without the folders that agents can write."""
    return _trusted_part(os.environ.get("PATH", ""), _agent_writable) or os.defpath


def find_program(name: str) -> str | None:
    """Return the first program of this name on the PATH that no agent can have written."""
    return _first_trusted(name, trusted_path(), _agent_writable)


def plain_environment() -> dict[str, str]:
    """Return the environment for a program that gca itself chose to run."""
    return {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)} | {"PATH": trusted_path()}


def without_agent_code(
    environment: Mapping[str, str], is_read_only: Callable[[Path], bool] = lambda path: False
) -> dict[str, str]:
    """Return `environment` with the paths that agents can write taken out of PATH, LD_LIBRARY_PATH and the like.

    `is_read_only` tells which paths inside a distrusted folder can stay.
    """
    result = dict(environment)
    for name, value in environment.items():
        if not _CODE_PATHS.fullmatch(name) or (name == "ENV" and "/" not in value):  # ENV=production names no file.
            continue
        # LD_PRELOAD also takes spaces between its paths.
        paths = value.replace(" ", os.pathsep) if name == "LD_PRELOAD" else value
        outside = _trusted_part(paths, _agent_writable).split(os.pathsep)
        if kept := [path for path in paths.split(os.pathsep) if path and (path in outside or is_read_only(Path(path)))]:
            result[name] = os.pathsep.join(kept)
        elif name == "PATH":
            result[name] = os.defpath
        else:
            del result[name]
    return result


@lru_cache(maxsize=64)
def _first_trusted(name: str, folders: str, writable: frozenset[Path]) -> str | None:
    found = (shutil.which(name, path=folder) for folder in folders.split(os.pathsep))
    return next((path for path in found if path and _is_outside(Path(path), writable)), None)


@lru_cache(maxsize=64)
def _trusted_part(paths: str, writable: frozenset[Path]) -> str:
    """The result can be cached, because no agent can change where a trusted path leads."""
    return os.pathsep.join(path for path in paths.split(os.pathsep) if _is_outside(Path(path), writable))


def _is_outside(path: Path, writable: frozenset[Path]) -> bool:
    if not path.is_absolute():
        return False
    # A folder that ".." steps out of counts too, because an agent could replace it with a link.
    left = [path.parents[len(path.parts) - 1 - index] for index, part in enumerate(path.parts) if part == ".."]
    places = [*links_on_the_way(path), *(Path(os.path.realpath(step)) for step in (path, *left))]
    return all(writable.isdisjoint((place, *place.parents)) for place in places)
