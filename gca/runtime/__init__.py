"""Carries out what the core decides. `loop.py` is the main loop, and `session.py` wires its parts together."""
