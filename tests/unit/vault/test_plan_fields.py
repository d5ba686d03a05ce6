"""Which `check:` and `Verify:` lines run."""

import pytest

from gca.vault.plan_parser import parse_plan

COMMANDS = r"""
cargo test lexer
npm run build
mytool selftest
./check.sh the input
scripts/check
Tools/check all
Rscript tests/run.R
CI=1 pytest -q
pytest -k "parser and not slow"
go test ./...
ruff check .
! grep -r TODO src
[ -e out ] && (cd out && make)
test "$(cat n)" = 3
test `wc -l < rows` -gt 3
grep -q passes report.txt
grep -q 'it works, really.' report.txt
test -e works
echo 2 of 3 is done; test -e it
for f in a b; do test -e $f; done
if (exit 1); then false; fi
cut -d, -f1 rows.csv | sort -c
make test # all of it must pass
cargo test parser::tests
test "$(cat status)" = exists
podman image exists app
rg -q should src
<in.txt ./prog | diff - out.txt
Godot --headless
./ci/check.rs
"""
SENTENCES = """
`grep -c hello note.txt` returns >= 1
`make` and `make test`
`grep TODO src` → no results
`close_all()` is called
The class `UserService`
https://localhost/health
rm -rf build removes stale output
npm run build completes successfully
make the button blue
builds cleanly
All tests pass
all tests pass
tests pass
each command exits 0
make sure that nothing leaks
npm test passes
pytest -q should be green
curl localhost/health returns 200
login redirects to dashboard
input colours, sheet colours
stage2 == stage3 (they converge)
build finishes cleanly.
3 rows in the table
manual
Die Datei existiert
测试全部通过
"""


def only_task(line):
    (task,), skipped = parse_plan(f"- [ ] a\n  {line}", "plan")
    return task.checks, task.details, [each.kind for each in skipped]


OTHER_SPELLINGS = ["Verify:", "- Check:", "- **Verify**:", "Checks:"]


@pytest.mark.parametrize("name", ["check:", "verify:", "checks:", "chek:"])
def test_a_name_in_lower_case_runs_anything_but_code_that_words_follow(name):
    for text in (COMMANDS + "`which python` -m pytest\n`cat python-path` test.py" + SENTENCES).strip().split("\n"):
        is_prose = text in SENTENCES and text.startswith("`")
        expected = ([], [f"{name} {text}"], ["not_a_command"]) if is_prose else ([text], [], [])
        assert only_task(f"{name} {text}") == expected


@pytest.mark.parametrize("name", OTHER_SPELLINGS)
def test_another_spelling_runs_a_command_only_as_code(name):
    for command in COMMANDS.strip().split("\n"):
        assert only_task(f"{name} `` {command} ``") == ([command], [], [])
        assert only_task(f"{name} {command}") == ([], [f"{name} {command}"], ["not_a_command"])


@pytest.mark.parametrize("name", OTHER_SPELLINGS)
def test_words_reach_the_agent_with_a_warning_and_never_run(name):
    for words in SENTENCES.strip().split("\n"):
        assert only_task(f"{name} {words}") == ([], [f"{name} {words}"], ["not_a_command"])


@pytest.mark.parametrize(
    ("line", "checks"),
    [
        ("check: `Build it, and see that it works.`", ["Build it, and see that it works."]),
        ("Verify: `make`.", ["make"]),
        ("check: `` test `cat n` = 3 ``", ["test `cat n` = 3"]),
        ("check: mytool selftest quick", ["mytool selftest quick"]),
        ("Verify: planner model differs", []),
        ("- **Verify**:\n    - It starts", []),
    ],
)
def test_backticks_and_the_name_settle_a_doubt(line, checks):
    assert only_task(line)[0] == checks
