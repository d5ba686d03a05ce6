"""Lays out what each person paid, month by month."""

from collections import defaultdict

from tally.money import format_amount
from tally.trip import Expense


def by_month(expenses: list[Expense]) -> dict[str, dict[str, int]]:
    """Cents paid, by month ("2031-05") and then by payer. Months are in order."""
    months: dict[str, dict[str, int]] = defaultdict(dict)
    for expense in expenses:
        months[f"{expense.day.year}-{expense.day.month}"][expense.payer] = expense.cents
    return dict(months)


def lay_out(rows: list[list[str]]) -> str:
    """Columns two spaces apart. The first is aligned left, and the others right."""
    widths = [len(cell) for cell in rows[0]]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
    return "\n".join(lines)


def summary(expenses: list[Expense]) -> str:
    """A row for each month and a column for each payer, by name. A dash means that they paid nothing."""
    payers = list(dict.fromkeys(expense.payer for expense in expenses))
    rows = [[month, *(format_amount(paid.get(p, 0)) for p in payers)] for month, paid in by_month(expenses).items()]
    return lay_out([["month", *payers], *rows])
