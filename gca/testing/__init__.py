"""Test missions and handoffs with no model. docs/testing.md has examples."""

from gca.testing.recorded import Generation, TemporaryVault, replay
from gca.testing.scripted import ScriptedModel, call, handoff, say

__all__ = ["Generation", "ScriptedModel", "TemporaryVault", "call", "handoff", "replay", "say"]
