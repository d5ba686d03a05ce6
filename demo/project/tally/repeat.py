"""Expands an expense that comes back, such as rent."""

from dataclasses import replace
from datetime import date, timedelta

from tally.trip import Expense


def add_months(day: date, months: int) -> date:
    """The same day of a later month, or that month's last day if it is shorter."""
    month = day.month + months
    return date(day.year + month // 12, month % 12, day.day)


def monthly(expense: Expense, until: date) -> list[Expense]:
    """Up to and including `until`. Rent due on the 31st is due on the 31st again after February."""
    expenses, day = [], expense.day
    while day < until:
        expenses.append(replace(expense, day=day))
        day = add_months(day, 1)
    return expenses


def weekly(expense: Expense, until: date, every: int = 1) -> list[Expense]:
    """Up to and including `until`."""
    if every < 1:
        raise ValueError("an expense cannot repeat more often than weekly")
    weeks = (until - expense.day).days // 7
    return [replace(expense, day=expense.day + timedelta(weeks=week)) for week in range(0, weeks, every)]
