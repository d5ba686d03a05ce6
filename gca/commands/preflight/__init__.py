"""The checks that come before a run, so that a wrong request is refused before anything is written."""
