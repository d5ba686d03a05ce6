"""Reading a recorded mission: its history, replays, exports and forks."""
