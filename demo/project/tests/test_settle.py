import unittest

from tally.settle import balances, report, transfers
from tally.trip import parse_trip

TRIP = """\
2031-05-02 | Ana | 100.00 | ana ben cy | the cabin
2031-05-03 | ben | 19.99  | ben cy     | fuel
2031-05-03 | cy  | 8.20   | ana ben cy | bread | cheese
"""


class SettleTest(unittest.TestCase):
    def test_balances_add_up_to_nothing(self):
        self.assertEqual(balances(parse_trip(TRIP)), {"ana": 6392, "ben": -2607, "cy": -3785})

    def test_nobody_is_paid_more_than_they_are_owed(self):
        self.assertEqual(transfers({"ana": 700, "ben": 300, "cy": -1000}), [("cy", "ana", 700), ("cy", "ben", 300)])

    def test_reports_each_payment(self):
        self.assertEqual(report(parse_trip(TRIP)), "cy pays ana $37.85\nben pays ana $26.07")

    def test_reports_when_there_is_none(self):
        self.assertEqual(report(parse_trip("2031-05-02 | ana | 5 | ana")), "All square.")
