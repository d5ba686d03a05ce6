"""Run one long LLM mission as a relay of short-lived agents."""

from gca.version import __version__

__all__ = ["__version__"]
