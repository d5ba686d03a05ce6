"""What each command does, apart from parsing its arguments and printing. `gca/cli` and `gca/api.py` call these."""
