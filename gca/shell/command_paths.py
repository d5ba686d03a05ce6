"""Guesses the paths that a shell command names, without running it."""

import os
import re
from itertools import pairwise
from pathlib import Path

MAX_CHARACTERS = 20_000
MAX_PATHS = 500
MAX_PATH_LENGTH = 300

_QUOTED = re.compile(r""""([^"\n]*)"|'([^'\n]*)'""")
# Quotation marks only part words here, so that the paths in `bash -c "..."` and in inline scripts are found too.
_WORD = re.compile(r"""(?:\\ |[^\s"'`;|&<>()=:,\\])+""")


def paths_named_by(command: str, start: Path) -> set[Path]:
    """Take each word as a path from `start`, and from the folder of the latest `cd`. Most of these do not exist."""
    command = command[:MAX_CHARACTERS].replace("\0", " ")
    words = [word.replace("\\ ", " ") for word in _WORD.findall(command)]
    words += [double or single for double, single in _QUOTED.findall(command)]
    paths: set[Path] = set()
    folder = start
    for previous, word in pairwise(["", *words]):
        if len(paths) >= MAX_PATHS:
            break
        if len(word) <= MAX_PATH_LENGTH:
            from_start, from_folder = (Path(os.path.normpath(each / word)) for each in (start, folder))
            paths |= {from_start, from_folder}
            if previous in ("cd", "pushd"):
                folder = from_folder if os.path.isdir(from_folder) else from_start  # noqa: PTH112
    return paths
