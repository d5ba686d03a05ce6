import pytest

from gca.workspace.commit_message import commit_message, latest_request


@pytest.mark.parametrize(
    ("task", "subject"),
    [
        ("Fix the parser.", "Fix the parser"),
        ("# Speed up the importer\n\nIt is slow.", "Speed up the importer"),
        ("# Objective\nMake **all** tests\npass. Then stop.", "Make all tests pass"),
        ("- [ ] Support e.g. Python 3.14\n- [ ] More", "Support e.g. Python 3.14"),
        ("Do this:\n- one\n- two", "Do this"),
        ("word " * 40, "word " * 13 + "word..."),
        ("字" * 100, "字" * 69 + "..."),
        ("", "Commit the mission's work"),
        (latest_request("Old.\n\n## Follow-up 1\n\nOlder.\n\n## Follow-up 2\n\nAdd a flag."), "Add a flag"),
    ],
)
def test_the_subject(task, subject):
    assert commit_message(task, "", ()).splitlines()[0] == subject


def test_the_body_wraps_prose_and_leaves_output_alone():
    output = "    " + "x " * 60
    lines = commit_message("Fix it", f"{'word ' * 30}\n{output}\nA \0 byte.", ("make",), "1.2").splitlines()
    assert [len(line) for line in lines[2:5]] == [69, 69, 9]
    assert lines[5:] == [output, "A \ufffd byte.", "", "Check: make", "", "Work order 1.2."]
