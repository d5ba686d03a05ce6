"""Takes the changes that were made for an abandoned item out of the workspace, and keeps them as a patch."""

import stat
from collections.abc import Collection
from pathlib import Path

from gca.util.files import unused_path, write_atomically
from gca.workspace.checkpoints import Checkpoints

PATHS_PER_COMMAND = 200


def set_aside_changes(checkpoints: Checkpoints, since: str, leave: Collection[str], patch_file: Path) -> list[str]:
    """Undo the changes made after the checkpoint `since`, except to the files in `leave`. Return the files' names.

    The patch is saved first, and an earlier one is never overwritten, so this is safe to repeat after a crash.
    """
    now, snapshots = checkpoints.take(), checkpoints.snapshots
    paths = [change.path for change in checkpoints.changes(since, now) if change.path not in leave]
    patch = b""
    for start in range(0, len(paths), PATHS_PER_COMMAND):
        some = (f":(literal){path}" for path in paths[start : start + PATHS_PER_COMMAND])
        patch += snapshots.git("diff-tree", "-r", "-p", "--binary", since, now, "--", *some)
    if not patch:
        return []
    if not (patch_file.is_file() and patch_file.read_bytes() == patch):
        write_atomically(unused_path(patch_file), patch)
    modes = {file: file.lstat().st_mode for path in paths if _is_plain_file(file := checkpoints.workspace / path)}
    snapshots.git("apply", "--reverse", "--whitespace=nowarn", stdin=patch)
    for file, mode in modes.items():  # git writes each file anew, and knows only whether it is executable.
        if _is_plain_file(file) and not (file.stat().st_mode ^ mode) & stat.S_IXUSR:
            file.chmod(stat.S_IMODE(mode))
    return paths


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
