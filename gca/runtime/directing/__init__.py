"""What an operator can do to a mission between runs."""
