"""Trials of gca in which a player answers in the model's place. A player is a person, or an agent with a shell."""


class TrialError(Exception):
    """A mistake or an obstacle, with a message for whoever gave the command."""
