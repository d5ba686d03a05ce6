"""Models behind one small protocol. Vendor types stop here, and each SDK loads on first use."""

from typing import Protocol

from gca.core.schema.messages import Fault, Reply, Request
from gca.core.schema.setup import ModelInfo


class Model(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def complete(self, request: Request) -> Reply | Fault:
        """Make one attempt. It is called from a worker thread, and the Shadow's may overlap the Primary's."""
