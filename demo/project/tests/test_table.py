import unittest
from datetime import date

from tally.table import by_month, lay_out, summary
from tally.trip import Expense

EXPENSES = [
    Expense(date(2031, 10, 1), "cy", 500, ("cy",)),
    Expense(date(2031, 9, 2), "ana", 120_000, ("cy",)),
    Expense(date(2031, 9, 9), "ana", 250, ("cy",)),
]


class TableTest(unittest.TestCase):
    def test_adds_up_each_month_in_order(self):
        self.assertEqual(list(by_month(EXPENSES).items()), [("2031-09", {"ana": 120_250}), ("2031-10", {"cy": 500})])

    def test_aligns_columns(self):
        self.assertEqual(lay_out([["a", "b"], ["long", "123"]]), "a       b\nlong  123")

    def test_summary(self):
        lines = ["month          ana     cy", "2031-09  $1,202.50      -", "2031-10          -  $5.00"]
        self.assertEqual(summary(EXPENSES), "\n".join(lines))
