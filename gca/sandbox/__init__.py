"""Limits what agents can read and write, and undoes their changes to protected files."""
