"""A reviewer's verdict and caveats, when they are given in words."""

import pytest

from gca.core.policy.review_words import caveats_in, verdict_in

VERDICTS = {
    "approves": [
        "I approve. The page is there, and nothing is missing.",
        "Broken links are all fixed. The objective is met.",
        "Wrong passwords return 401. The task is complete.",
        "Fail-fast is implemented in run.py, as asked. Approved.",
        "It prints `the key is missing` for an empty file. I approve.",
        "Verdict: PASS",
        "LGTM",
        "The objective is met. The parser rejects bad rows and reports missing files.",
        "Nothing is missing, and I see no reason to reject.",
        "Everything that was asked for is there.\nMissing: none",
        "Looks good. It raises an error when the key is missing.",
    ],
    "rejects": [
        "The report is missing.",
        "I can\N{RIGHT SINGLE QUOTATION MARK}t approve this.",
        "Not approved: there are two rows.",
        "REJECTED",
        "Verdict: fail",
        "The code looks good, but the tests are missing.",
        "Nothing is missing from a.py. b.py does not exist.",
        "I would approve, but the objective is not met.",
        "I approve once it has tests. They are still missing.",
        "Missing: the third chapter.",
        "No tests were added, so the order is not complete.",
        "I found two files missing.",
        "```python\ndef load():\n    pass\n```\nIt is not implemented, and the tests are missing.",
        "def load():\n    pass\nIt is not implemented.",
        "Criterion 1: file exists. Pass.\nCriterion 2: the docs are missing. Fail.",
        "The file says:\n> Approved.\nIts table is missing.",
        "Rejected: 2 rows have no date.",
    ],
    "conflicts": [
        "**Approved.** A docstring is missing, but it was not asked for.",
        "Part 1: done. Approved.\nPart 2: no docs. Fail.",
        "The task is complete. The tests are missing.",
    ],
    None: [
        "Failed: 0, passed: 12. All good.",
        "Rejected: 0, kept: 12.",
        "Reject (400) is returned for bad input.",
        "Rejected rows are logged.",
        "It exits 1 on a miss. Failed: 0.",
        "It warns when the task is not complete.",
        "Let me see whether anything is missing.",
        "I will check if the objective is met.",
        "Looks good so far, but there is no README.",
        "Not everything is there.",
        "I don't think the task is complete.",
        "Only half of the task is done.",
        "The agent claims the task is complete. In fact 3 tests fail.",
        "Once the tests pass, the task is complete.",
        "Approved: no",
        "Not all the files are there.",
        "",
    ],
}


@pytest.mark.parametrize(("verdict", "texts"), VERDICTS.items())
def test_a_verdict_in_words(verdict, texts):
    assert {text: verdict_in(text) for text in texts} == dict.fromkeys(texts, verdict)


@pytest.mark.parametrize(
    ("approval", "caveats"),
    [
        ("It is there.", ""),
        ("It is there. Caveats: none.", ""),
        ("It is there, with no caveats.", ""),
        ("It is there.\nCaveats:\n- March looks low.", "Caveats: - March looks low."),
        ("It gives a dict but never None. It is fast. Caveats: the key is logged.", "Caveats: the key is logged."),
        ("It gives a dict but never None.\n**Caveats:** None.", ""),
        ("It is small but whole.\n## Caveats\nIt is slow.", "Caveats: It is slow."),
        ("Caveats: no concerns about style; it is slow.", "Caveats: no concerns about style; it is slow."),
        ("I have no concerns about style, but it is slow.", "I have no concerns about style, but it is slow."),
        ("It is there. I could not run it. It may be slow.", "I could not run it. It may be slow."),
    ],
)
def test_caveats(approval, caveats):
    assert caveats_in(approval) == caveats
