"""Turns files into the blobs that the operator's repository would store for them.

That runs the repository's filters, such as those of LFS or git-crypt. A filter can be a program that an agent wrote,
so these commands run in the sandbox.
"""

import dataclasses
import os
import shlex
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gca.sandbox.access import Access
from gca.shell.runner import Shell
from gca.util.git import GitFailed, git_program
from gca.workspace.repository import Repository, null_terminated

TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Filters:
    repository: Repository
    shell: Shell
    access: Access
    folder: Path
    """It holds the commands' input and output, and the index that `add` is given."""

    def add(self, paths: Sequence[str], index: Path) -> None:
        """Add these files of the workspace to an index, as `git add` would."""
        if paths:
            (names := self.folder / "paths").write_bytes(null_terminated(paths))
            self._run(
                [f"GIT_INDEX_FILE={_quote(index)} {_git('update-index --add --replace -z --stdin')} < {_quote(names)}"]
            )

    def store(self, content_by_path: Mapping[str, bytes]) -> dict[str, str]:
        """Store each content in the repository as if it stood at its path, and return the ids."""
        if not content_by_path:
            return {}
        ids, commands = self.folder / "ids", []
        ids.write_bytes(b"")
        for number, (path, content) in enumerate(content_by_path.items()):
            (file := self.folder / f"content-{number}").write_bytes(content)
            commands.append(f"{_git('hash-object -w --stdin')} --path={_quote(path)} < {_quote(file)} >> {_quote(ids)}")
        self._run(commands)
        return dict(zip(content_by_path, ids.read_text().split(), strict=True))

    def _run(self, commands: list[str]) -> None:
        repository, script = self.repository, self.folder / "script"
        git_folder, top = repository.path("--git-dir"), repository.path("--show-toplevel")
        lines = ["set -e", f"export GIT_DIR={_quote(git_folder)} GIT_WORK_TREE={_quote(top)}", *commands]
        script.write_bytes(os.fsencode("\n".join(lines)))
        shell = dataclasses.replace(self.shell, stop=threading.Event())  # A commit is finished even if the run stops.
        with self.access.temporarily("write", self.folder, *self._blob_folders()):
            result = shell.run(f". {_quote(script)}", TIMEOUT_SECONDS)
        if result.exit_code != 0:
            raise GitFailed(result.text.strip() or "a filter took too long")

    def _blob_folders(self) -> list[Path]:
        """The folders in which git and LFS store content. They are outside the workspace in a linked worktree."""
        common = self.repository.path("--git-common-dir")
        if self.access.rule(common) == "write":
            return []
        if self.repository.try_git("config", "filter.lfs.clean") is not None:
            (common / "lfs").mkdir(exist_ok=True)
        return [common / "objects", common / "lfs"]


def _git(arguments: str) -> str:
    options = f"-c core.hooksPath={os.devnull} -c core.fsmonitor=false -c core.splitIndex=false"
    return f"{_quote(git_program())} {options} {arguments}"


def _quote(path: Path | str) -> str:
    return shlex.quote(str(path))
