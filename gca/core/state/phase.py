"""The phases of a generation. docs/architecture.md has a diagram of them."""

from enum import Enum, auto


class Phase(Enum):
    LOADING = auto()
    """The vault has yet to be read for this generation."""
    PREPARING = auto()
    """The vault has been read, and the Primary has yet to be born."""
    WORKING = auto()
    """The Primary is working with its tools."""
    HANDING_OFF = auto()
    """The Primary has stopped working, and its handoff is being put together."""
    PUBLISHING = auto()
    """The handoff is saved in the journal, and has yet to be written into the vault."""
    HANDED_OFF = auto()
    """The generation is over. Either the next one opens, or the run ends."""
    CURATING = auto()
    """Memory is being reviewed. The phase that this interrupted goes on afterwards."""
