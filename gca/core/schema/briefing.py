"""What an agent is told about the place where it works: the workspace's state, its guides, and linked notes."""

from gca.core.schema.value import Value


class Guide(Value):
    """An AGENTS.md or CLAUDE.md, or a file that one of them imports."""

    path: str
    """The path from the workspace, or an absolute path if the file is outside the repository."""
    text: str
    folder: str = "."
    """The folder that it applies to, as a path from the workspace."""


class LinkedNote(Value):
    """The file that a wikilink in the objective stands for."""

    link: str
    """The link as it was written, with its brackets."""
    path: str
    text: str = ""
    """The note, or the part that the link names. It is empty if the agent is given only the path."""


class RepositorySummary(Value):
    root: str
    """The top of the repository, as a path from the workspace."""
    branch: str = ""
    """It is empty if HEAD is detached."""
    operation: str = ""
    """The name of a git command that is under way, such as `rebase`."""
    uncommitted: int | None = None
    """How many paths in the workspace are changed or untracked, if that is known."""


class Orientation(Value):
    """The date, the system and the state of the workspace, which an agent is told at its birth."""

    date: str
    system: str
    repository: RepositorySummary | None = None
    names: tuple[str, ...] = ()
    """The first few names at the top of the workspace. A folder's ends with a slash."""
    name_count: int = 0
    environment: str = ""
    """The path of a Python virtual environment."""
    package_managers: tuple[str, ...] = ()
