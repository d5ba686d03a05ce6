import unittest

from tally.money import format_amount, parse_amount, split_evenly


class MoneyTest(unittest.TestCase):
    def test_reads_the_usual_forms(self):
        self.assertEqual(parse_amount("$5"), 500)
        self.assertEqual(parse_amount(" 1,200.00 "), 120_000)

    def test_loses_no_cent(self):
        self.assertEqual(parse_amount("19.99"), 1999)
        self.assertEqual(parse_amount("0.29"), 29)

    def test_refuses_what_is_no_amount(self):
        with self.assertRaises(ValueError):
            parse_amount("lots")

    def test_writes_an_amount(self):
        self.assertEqual(format_amount(123_456), "$1,234.56")

    def test_writes_a_debt(self):
        self.assertEqual(format_amount(-250), "-$2.50")

    def test_shares_add_up(self):
        self.assertEqual(split_evenly(1000, 3), [334, 333, 333])
        self.assertEqual(split_evenly(2, 4), [1, 1, 0, 0])
