"""Reads the journal for people and programs: events, status and history. Nothing here changes a mission."""
