"""Finds files by glob and lines by regular expression, and keeps account of what it did not look at."""
