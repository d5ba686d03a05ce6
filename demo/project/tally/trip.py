"""Reads a trip's file of expenses."""

from dataclasses import dataclass
from datetime import date

from tally.money import parse_amount


@dataclass(frozen=True)
class Expense:
    day: date
    payer: str
    cents: int
    sharers: tuple[str, ...]
    note: str = ""


def parse_line(line: str) -> Expense:
    """Names are not case-sensitive, and a note may hold any character."""
    day, payer, amount, sharers, *note = (field.strip() for field in line.split("|"))
    return Expense(
        day=date.fromisoformat(day),
        payer=payer,
        cents=parse_amount(amount),
        sharers=tuple(sharers.lower().split()),
        note=note[0] if note else "",
    )


def parse_trip(text: str) -> list[Expense]:
    """Skip blank lines and comments. An error names its line, counted from 1."""
    expenses = []
    for number, line in enumerate(text.splitlines()):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            expenses.append(parse_line(line))
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from error
    return expenses
