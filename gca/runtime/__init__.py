"""The supervisor: it asks the core what to do, does it, and records what came of it."""
