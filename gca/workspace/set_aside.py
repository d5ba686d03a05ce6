"""Takes the changes that were made for an abandoned item out of the workspace, and keeps them as a patch."""

import stat
from pathlib import Path

from gca.store.layout import Store
from gca.util.files import unused_path, write_atomically
from gca.workspace.checkpoints import Checkpoints
from gca.workspace.commit_log import CommitLog, Moment
from gca.workspace.repository import Repository

PATHS_PER_COMMAND = 200


def set_aside_changes(store: Store, checkpoints: Checkpoints, since: str, patch_file: Path) -> list[str]:
    """Undo the changes made after the checkpoint `since`, and return the names of the files.

    A file that the operator has changed, or that anyone has committed, is left as it is. Whatever is not undone is kept
    out of the next commit, even if this fails. It is safe to repeat after a crash.
    """
    log, repository = CommitLog.load(store), Repository(checkpoints.workspace)
    now = Moment(checkpoints.take(), repository.head())
    changed = {change.path for change in checkpoints.changes(since, now.checkpoint)}
    committed = repository.files_committed_between(log.last.moment.commit if log.last else log.first_commit, now.commit)
    to_undo = sorted(changed - committed - {path for edit in log.edits for path in edit.paths})
    undone: list[str] = []
    try:
        _undo(checkpoints, since, now.checkpoint, to_undo, patch_file, repository.prefix)
        undone, in_head = to_undo, repository.objects.files(now.commit)
        staged = {path for path, _ in repository.staged_changes() - log.staged_by_operator}
        repository.set_entries({path: in_head.get(path) for path in staged.intersection(undone)})
    finally:
        log.add_edit(changed.difference(undone), None, now)
        log.save(store)
    return undone


def _undo(checkpoints: Checkpoints, old: str, new: str, paths: list[str], patch_file: Path, prefix: str) -> None:
    """Save the patch, and then apply it in reverse. Its paths start at the top of the repository, for `git apply`."""
    snapshots, patch = checkpoints.snapshots, b""
    options = ("-r", "-p", "--binary", f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
    for start in range(0, len(paths), PATHS_PER_COMMAND):
        some = (f":(literal){path}" for path in paths[start : start + PATHS_PER_COMMAND])
        patch += snapshots.git("diff-tree", *options, old, new, "--", *some)
    if not patch:
        return
    if not (patch_file.is_file() and patch_file.read_bytes() == patch):
        write_atomically(unused_path(patch_file), patch)
    modes = {file: file.lstat().st_mode for path in paths if _is_plain_file(file := checkpoints.workspace / path)}
    snapshots.git("apply", "--reverse", "--whitespace=nowarn", f"-p{prefix.count('/') + 1}", stdin=patch)
    for file, mode in modes.items():  # git writes each file anew, and knows only whether it is executable.
        if _is_plain_file(file) and not (file.stat().st_mode ^ mode) & stat.S_IXUSR:
            file.chmod(stat.S_IMODE(mode))


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
