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

_MODULE_OF = {
    **dict.fromkeys(("run", "status"), "gca.api"),
    **dict.fromkeys(
        ("Fault", "Message", "Reply", "Request", "ToolCall", "ToolSpec", "Usage"), "gca.core.schema.messages"
    ),
    "ModelInfo": "gca.core.schema.setup",
    "GcaError": "gca.errors",
    "Model": "gca.models",
    "Event": "gca.reports.events",
    "Status": "gca.reports.status",
}


def __getattr__(name: str) -> object:
    """Import a name on its first use, because pytest imports this package for its plugin in every session."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gca' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_OF[name]), name)
