"""The I/O for each kind of decision. `runtime/executor.py` chooses the handler."""
