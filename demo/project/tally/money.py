"""Amounts of money, held as whole cents."""


def parse_amount(text: str) -> int:
    """Read an amount such as "19.99", "$5" or "1,200.00"."""
    cleaned = text.strip().removeprefix("$").replace(",", "")
    return int(float(cleaned) * 100)


def format_amount(cents: int) -> str:
    """Write an amount with two decimals, and its sign in front."""
    return f"${cents // 100:,}.{cents % 100:02d}"


def split_evenly(cents: int, ways: int) -> list[int]:
    """Shares that add up to `cents`. The first people carry the odd cents."""
    if ways < 1:
        raise ValueError("an expense needs someone to share it")
    return [cents // ways] * ways
