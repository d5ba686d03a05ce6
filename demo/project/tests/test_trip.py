import unittest
from datetime import date

from tally.trip import Expense, parse_line, parse_trip


class TripTest(unittest.TestCase):
    def test_reads_a_line(self):
        expense = parse_line("2031-05-02 | ana | 12 | ana ben | lunch")
        self.assertEqual(expense, Expense(date(2031, 5, 2), "ana", 1200, ("ana", "ben"), "lunch"))

    def test_names_ignore_case(self):
        self.assertEqual(parse_line("2031-05-02 | Ana | 12 | ANA ben").payer, "ana")

    def test_a_note_may_hold_a_bar(self):
        self.assertEqual(parse_line("2031-05-02 | ana | 12 | ben | fish | chips").note, "fish | chips")

    def test_skips_comments(self):
        self.assertEqual(len(parse_trip("# May\n\n2031-05-02 | ana | 12 | ben\n")), 1)

    def test_an_error_names_its_line(self):
        with self.assertRaisesRegex(ValueError, "^line 2: "):
            parse_trip("2031-05-02 | ana | 12 | ben\n2031-05-03 | ben | lots | ana\n")
