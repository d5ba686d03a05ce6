import unittest
from datetime import date

from tally.repeat import add_months, monthly, weekly
from tally.trip import Expense

RENT = Expense(date(2031, 1, 31), "ana", 90_000, ("ana", "ben"))


class RepeatTest(unittest.TestCase):
    def test_december_is_a_month(self):
        self.assertEqual(add_months(date(2031, 11, 5), 1), date(2031, 12, 5))
        self.assertEqual(add_months(date(2031, 11, 5), 14), date(2033, 1, 5))

    def test_a_short_month_ends_early(self):
        self.assertEqual(add_months(date(2032, 1, 31), 1), date(2032, 2, 29))

    def test_rent_returns_to_the_31st(self):
        self.assertEqual([rent.day.day for rent in monthly(RENT, date(2031, 3, 31))], [31, 28, 31])

    def test_the_last_week_counts(self):
        self.assertEqual([rent.day.day for rent in weekly(RENT, date(2031, 2, 28), every=2)], [31, 14, 28])
