"""From a command to a live session: what is checked, made and wired together before the loop, and after it."""
