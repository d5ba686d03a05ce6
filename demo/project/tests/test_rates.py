import unittest
from datetime import date
from fractions import Fraction

from tally.rates import Rates

MAY, JUNE = date(2031, 5, 1), date(2031, 6, 1)


class RatesTest(unittest.TestCase):
    def setUp(self):
        self.rates = Rates()
        self.rates.add("eur", JUNE, "1.25")
        self.rates.add("EUR", MAY, "1.10")
        self.rates.add("JPY", MAY, "0.0070")

    def test_a_rate_holds_from_its_own_day(self):
        self.assertEqual(self.rates.on("EUR", JUNE), Fraction("1.25"))
        self.assertEqual(self.rates.on("EUR", date(2031, 5, 31)), Fraction("1.10"))

    def test_there_is_no_rate_before_the_first(self):
        with self.assertRaises(LookupError):
            self.rates.on("EUR", date(2031, 4, 30))

    def test_half_a_cent_rounds_up(self):
        self.assertEqual(self.rates.to_cents(2, "EUR", JUNE), 3)

    def test_yen_have_no_cents(self):
        self.assertEqual(self.rates.to_cents(1000, "jpy", JUNE), 700)
