"""Numbers, as people read them."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def dollars(amount: float) -> str:
    return f"${amount:,.{2 if amount >= 0.1 or not amount else 4}f}"


def duration(seconds: float) -> str:
    """In the form that the settings take."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return "".join(f"{n}{unit}" for n, unit in ((hours, "h"), (minutes, "m"), (0 if hours else rest, "s")) if n)
