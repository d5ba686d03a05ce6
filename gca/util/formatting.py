"""Formats numbers for people to read."""


def count(number: int, noun: str) -> str:
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def dollars(amount: float) -> str:
    decimals = 2 if amount >= 0.1 or amount == 0 else 4
    return f"${amount:,.{decimals}f}"


def duration(seconds: float) -> str:
    """Format a duration in the form that the settings accept, such as `1h30m`. Seconds are left out after an hour."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, remaining_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    text = ""
    if hours:
        text += f"{hours}h"
    if minutes:
        text += f"{minutes}m"
    if remaining_seconds and not hours:
        text += f"{remaining_seconds}s"
    return text
