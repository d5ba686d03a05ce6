"""What an agent may read and write. The file tools and the sandbox both follow these rules."""

from dataclasses import dataclass
from pathlib import Path

from gca.tools import Refusal
from gca.tools.protected import Protected


@dataclass(frozen=True)
class Access:
    """All paths are resolved. Where two rules cover a path, the one on the deeper path wins."""

    workspace: Path
    vault: Path
    temp: Path
    writable: tuple[Path, ...]
    read_only: tuple[Path, ...]
    hidden: tuple[Path, ...]
    protected: Protected

    def rules(self) -> list[tuple[Path, str]]:
        """From the shallowest path to the deepest."""
        kinds = {"write": self.writable, "read": self.read_only, "hide": self.hidden}
        return sorted(((path, kind) for kind, paths in kinds.items() for path in paths), key=lambda r: len(r[0].parts))

    def for_reading(self, name: str) -> Path:
        path = (self.workspace / Path(name).expanduser()).resolve()
        if self._rule(path) == "hide":
            raise Refusal("hidden", path=name)
        return path

    def for_writing(self, name: str) -> Path:
        path = self.for_reading(name)
        if self.protected.covers(path):
            raise Refusal("protected", path=name)
        if self._rule(path) != "write":
            raise Refusal("read_only", path=name, temp=self.temp)
        return path

    def _rule(self, path: Path) -> str:
        return next((kind for root, kind in reversed(self.rules()) if path.is_relative_to(root)), "read")
