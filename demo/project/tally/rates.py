"""Converts between currencies, at the rate of the day."""

from bisect import bisect_left
from datetime import date
from fractions import Fraction

HOME = "USD"
WHOLE_UNITS = {"JPY", "KRW"}  # these have no cents


class Rates:
    """How many dollars one unit of each currency was worth, from a given day on."""

    def __init__(self) -> None:
        self._history: dict[str, list[tuple[date, Fraction]]] = {}

    def add(self, currency: str, day: date, dollars: str) -> None:
        """Rates may be added in any order."""
        self._history.setdefault(currency.upper(), []).append((day, Fraction(dollars)))

    def on(self, currency: str, day: date) -> Fraction:
        """The latest rate on or before `day`."""
        if currency.upper() == HOME:
            return Fraction(1)
        history = self._history.get(currency.upper(), [])
        index = bisect_left([since for since, _ in history], day)
        if not history:
            raise LookupError(f"no rate for {currency} on {day}")
        return history[index - 1][1]

    def to_cents(self, amount: int, currency: str, day: date) -> int:
        """`amount` is in the currency's smallest unit. Half a cent rounds up."""
        return round(amount * self.on(currency, day))
