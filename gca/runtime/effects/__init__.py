"""The I/O behind each decision. `runtime/world.py` chooses among these."""
