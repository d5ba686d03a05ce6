"""Commits the agents' changes for `--commit`."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gca.core.state.generation import State
from gca.sandbox.access import Access
from gca.shell.runner import Shell
from gca.store.layout import Store
from gca.util.git import GitFailed, refusal
from gca.workspace.backups import Backups
from gca.workspace.checkpoints import Checkpoints, in_repository
from gca.workspace.commit_log import Commit, CommitLog
from gca.workspace.commits import advance_branch, require_nothing_in_progress, write_commit
from gca.workspace.filters import Filters
from gca.workspace.repository import Repository
from gca.workspace.staging import OperatorWork, Stager


@dataclass
class Committer:
    store: Store
    checkpoints: Checkpoints
    backups: Backups
    shell: Shell
    access: Access
    warn: Callable[[str], None]
    wrong_branch: str = ""
    """Why this run may not commit, if the branch was changed before it began."""

    def commit(self, state: State, message: str, occasion: str) -> Commit | None:
        """Commit the agents' changes since the last commit. It is safe to repeat after a crash.

        The result is None if `--commit` is off, or if git failed.
        """
        log = CommitLog.load(self.store)
        base = log.last.checkpoint if log.last else state.mission.committed_checkpoint or state.mission.first_checkpoint
        if not state.setup.settings.commit or not base:
            return None
        if log.last and log.last.occasion == occasion:
            return log.last
        try:
            commit = self._commit(log, base, message, occasion)
        except GitFailed as error:
            reason = " ".join(str(error).split()).rstrip(".")
            self.warn(f"Nothing was committed, and the change waits for any later commit: {reason}.")
            return None
        finally:
            shutil.rmtree(self.store.commit_staging, ignore_errors=True)
        log.record(commit)
        log.save(self.store)
        self.backups.add_new_commits()
        return commit

    def _commit(self, log: CommitLog, base: str, message: str, occasion: str) -> Commit:
        workspace, folder = self.checkpoints.workspace, self.store.commit_staging
        if problem := self.wrong_branch or refusal(workspace):
            raise GitFailed(problem)
        repository = Repository(workspace)
        require_nothing_in_progress(repository)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        checkpoint, head = self.checkpoints.take(), repository.head()
        operator = OperatorWork(log.first_commit, log.operator_files, log.staged_at_start)
        filters = Filters(repository, self.shell, self.access, folder)
        staged = Stager(self.checkpoints, filters, base, checkpoint, operator).stage(head)
        if staged.mixed:
            self.warn(f"Not committed, as your own changes are mixed in: {', '.join(sorted(staged.mixed)[:10])}.")
        if staged.inner_repositories:
            names = ", ".join(sorted(staged.inner_repositories)[:10])
            self.warn(f"Not committed, as they belong to another repository: the changes in {names}.")
        if not staged.has_changes:
            return Commit(None, checkpoint, occasion)
        commit_id = write_commit(repository, staged.tree, head, message, self.warn)
        log.pending, log.branch = Commit(commit_id, checkpoint, occasion), repository.branch()
        log.save(self.store)
        advance_branch(repository, commit_id, head, staged.index_changes)
        return log.pending

    def pass_over_changes(self) -> None:
        """Keep the changes so far out of every later commit."""
        with contextlib.suppress(GitFailed):
            log = CommitLog.load(self.store)
            log.record(Commit(None, self.checkpoints.take(), occasion=""))
            log.save(self.store)

    def start_run(self) -> None:
        """Settle a commit that a crash cut short, and find out whether the branch is still the mission's."""
        if not in_repository(self.checkpoints.workspace):
            return
        repository, log = Repository(self.checkpoints.workspace), CommitLog.load(self.store)
        log.settle(repository)
        branch = repository.branch()
        if log.branch is None:
            log.branch, log.first_commit, log.staged_at_start = branch, repository.head(), repository.staged_blobs()
        log.save(self.store)
        if branch != log.branch:
            self.wrong_branch = (
                f"the mission works on {describe_branch(log.branch)}, and the workspace is on "
                f"{describe_branch(branch)}. Between runs, switch back, or accept it with `gca amend`"
            )

    def warnings(self, *, commit_is_on: bool) -> Iterator[str]:
        if message := refusal(self.checkpoints.workspace):
            yield f"git refuses the workspace's repository, so the agent cannot use it: {message}"
        if commit_is_on and self.wrong_branch:
            yield f"This run commits nothing: {self.wrong_branch}."

    def end_run(self) -> None:
        """Follow a change of branch that an agent made."""
        if not self.wrong_branch:
            with contextlib.suppress(OSError):
                accept_branch(self.store, Repository(self.checkpoints.workspace))


def accept_branch(store: Store, repository: Repository) -> str | None:
    """Make the current branch the one that commits go to. If that is a change, return the branch's description."""
    log = CommitLog.load(store)
    if log.branch is None or not in_repository(repository.folder) or log.branch == repository.branch():
        return None
    log.branch = repository.branch()
    if log.first_commit and not repository.is_ancestor(log.first_commit, "HEAD"):
        log.first_commit = repository.head()
    log.save(store)
    return describe_branch(log.branch)


def describe_branch(branch: str) -> str:
    return f"the branch {branch}" if branch else "a detached HEAD"
