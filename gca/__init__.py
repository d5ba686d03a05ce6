"""Run one long LLM mission as a relay of short-lived agents.

The API is the names in `__all__`, and `gca.testing`. Everything else is private.
"""

import importlib
from typing import TYPE_CHECKING

from gca.version import __version__

if TYPE_CHECKING:
    from gca.api import run, status
    from gca.core.schema.messages import Fault, Message, Reply, Request, ToolCall, ToolSpec, Usage
    from gca.core.schema.setup import ModelInfo
    from gca.errors import GcaError
    from gca.models import Model
    from gca.reports.events import Event
    from gca.reports.status import Status

__all__ = [
    "Event",
    "Fault",
    "GcaError",
    "Message",
    "Model",
    "ModelInfo",
    "Reply",
    "Request",
    "Status",
    "ToolCall",
    "ToolSpec",
    "Usage",
    "__version__",
    "run",
    "status",
]


def __getattr__(name: str) -> object:
    """Names load on first use, since pytest imports this package for its plugin in every session."""
    if name in __all__:
        for module in ("errors", "core.schema.messages", "core.schema.setup", "api"):
            if hasattr(home := importlib.import_module(f"gca.{module}"), name):
                return getattr(home, name)
    raise AttributeError(f"module 'gca' has no attribute {name!r}")
