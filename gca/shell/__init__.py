"""Runs commands as child processes, in the foreground or as background jobs."""
