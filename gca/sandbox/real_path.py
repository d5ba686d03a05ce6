"""Gives each file one name, so that the access rules can compare paths."""

import os
from pathlib import Path

# macOS shows the user's files both under this folder and under `/`, with no link between the two.
DATA_VOLUME = Path("/System/Volumes/Data")


def real_path(path: Path | str) -> Path:
    """Resolve links, and spell each existing name as its folder does.

    The usual volumes of macOS and Windows ignore case, so there `.SSH` opens `.ssh`.
    """
    resolved = Path(os.path.realpath(path))
    real = Path(resolved.anchor)
    for name in resolved.parts[1:]:
        real /= _stored_name(real, name)
        if real.parent == DATA_VOLUME and _is_same_file(real, Path(real.anchor, real.name)):
            real = Path(real.anchor, real.name)
    return real


def _stored_name(folder: Path, name: str) -> str:
    # The folder is listed only if another spelling could open the same file.
    if name.isascii() and (name == name.swapcase() or not _is_same_file(folder / name, folder / name.swapcase())):
        return name
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return name
    return name if name in names else next((n for n in names if _is_same_file(folder / n, folder / name)), name)


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return os.path.samestat(os.lstat(other), os.lstat(one))
    except OSError:
        return False
