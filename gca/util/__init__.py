"""Plumbing that knows nothing of missions: files, git, text encodings, threads and number formats."""
