"""Works out who pays whom."""

from collections import Counter

from tally.money import format_amount, split_evenly
from tally.trip import Expense


def balances(expenses: list[Expense]) -> dict[str, int]:
    """What each person is owed. A debt is negative."""
    owed: Counter[str] = Counter()
    for expense in expenses:
        owed[expense.payer] += expense.cents
        shares = split_evenly(expense.cents, len(expense.sharers))
        for name, share in zip(expense.sharers, shares, strict=True):
            owed[name] -= share
    return dict(owed)


def transfers(owed: dict[str, int]) -> list[tuple[str, str, int]]:
    """Payments that clear every balance: the largest debtor pays the largest creditor, until none is left."""
    owed, payments = dict(owed), []
    for _ in range(len(owed)):
        debtor = min(sorted(owed), key=owed.get)
        creditor = max(sorted(owed), key=owed.get)
        cents = -owed[debtor]
        owed[debtor] += cents
        owed[creditor] -= cents
        payments.append((debtor, creditor, cents))
    return payments


def report(expenses: list[Expense]) -> str:
    """One line for each payment, or a word that there are none."""
    payments = transfers(balances(expenses))
    lines = [f"{debtor} pays {creditor} {format_amount(cents)}" for debtor, creditor, cents in payments]
    return "\n".join(lines) or "All square."
