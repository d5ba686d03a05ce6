import subprocess

import pytest

from gca.store.layout import Store
from gca.workspace.checkpoints import Checkpoints


class Project:
    """A workspace, with its vault and store beside it."""

    def __init__(self, folder):
        self.root, self.store = folder / "project", Store(folder / "vault" / ".gca")
        self.root.mkdir()

    def checkpoints(self, *hidden):
        """Return new checkpoints, which know only what another process would."""
        return Checkpoints(self.store, self.root, self.store.root.parent, [self.root / name for name in hidden])

    def sh(self, command):
        git = 'git() { command git -c user.name=T -c user.email=t@example.invalid -c init.defaultBranch=main "$@"; }'
        subprocess.run(["bash", "-ec", f"{git}\n{command}"], cwd=self.root, check=True)

    def run(self, command):
        """Run a command as an agent would, and return the checkpoints from before and after it."""
        checkpoints = self.checkpoints()
        with checkpoints.rules.frozen():
            before = checkpoints.take()
            self.sh(command)
            return before, checkpoints.take()

    def changes(self, old, new=None):
        with self.checkpoints().read_only() as view:
            return {change.path: change.status for change in view.all_changes(old, new or view.take())}

    def restore(self, target):
        """Return the save point, and the paths that were not restored."""
        checkpoints = self.checkpoints()
        present = checkpoints.take_before_restoring(target)
        return present, checkpoints.restore(target, present)

    def files(self):
        paths = (path for path in self.root.rglob("*") if path.is_file() and ".git" not in path.parts)
        return {str(path.relative_to(self.root)): path.read_bytes() for path in paths}

    def stored(self):
        """Return the content of every object in the store."""
        return self.checkpoints().snapshots.git("cat-file", "--batch-all-objects", "--batch")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
