"""Telling output that the workspace still holds from output that was shown once."""

import pytest

from gca.core.policy.rereadable import is_rereadable, names_removed_by, paths_in
from tests.unit.core.support import call, table

ROOTS = ("/work", "/vault")


def bash(command):
    return call("bash", command=command)


@pytest.mark.parametrize(
    "command",
    [
        "cat src/click/core.py",
        "sed -n '120,260p' src/click/core.py",
        "cd /work && sed -n 1,80p src/a.py; echo ------; sed -n '/^class Option/,/^class /p' src/b.py",
        'grep -rn "def invoke\\|def main" src --include=*.py | head -20',
        "grep -nE '^(class|def) .*:$' src/a.py 2>/dev/null || echo none",
        "rg -n 'flag_value' -C3 src/ 2>&1 | cut -c1-160",
        "nl -ba src/a.py | sed -n '10,40p'",
        "awk 'NR>=10 && NR<=40 {print $0}' src/a.py",
        "find . -name '*.py' -not -path './.git/*' | sort | head -50",
        "ls -la src tests\nwc -l src/*.py",
        "(cd src && head -40 a.py && tail -n 20 b.py)",
        "git diff --stat && git log --oneline -5 && git status --short",
        "git show HEAD:src/a.py | diff - src/a.py",
        "# Look at the parser.\ncat src/parser.py",
        "cat /work/src/a.py /vault/Runtime/Plan.md",
        "cat 'my notes.txt'",
    ],
)
def test_a_command_that_only_reads_the_workspace(command):
    assert is_rereadable(bash(command), ROOTS, ())


@pytest.mark.parametrize(
    "command",
    [
        "python -m pytest -q tests/test_a.py 2>&1 | tail -20",
        "./submit.sh | grep job",
        "curl -s localhost:8123/jobs | head",
        "cat src/a.py && make",
        "ls src  # Then build.\nmake",
        "ls src\nmake",
        "git commit -am 'Fix it'",
        "git stash && git diff",
        "sed -i 's/a/b/' src/a.py",
        "cat a.txt >> b.txt",
        "cat > run.py <<'EOF'\nprint(1)\nEOF",
        "find . -name '*.pyc' -delete",
        "find . -name '*.sh' -exec sh {} \\;",
        "echo $RANDOM",
        'cat "$(mktemp)"',
        "cat `which python`",
        "diff <(./run.sh) expected.txt",
        "echo done",
        "head -c 8 /dev/urandom",
        "tail -5 /tmp/server.log",
        "cd /tmp && tail -5 server.log",
        "cat /workbench/id.txt",
        "cat 'unclosed",
        "",
    ],
)
def test_a_command_whose_output_may_not_come_again(command):
    assert not is_rereadable(bash(command), ROOTS, ())


@table(
    {
        "a file of the workspace": (call("read_file", path="src/a.py"), True),
        "a search": (call("search", pattern="def main"), True),
        "a search of memory": (call("recall", query="port"), True),
        "a file elsewhere": (call("read_file", path="/tmp/out.txt"), False),
        "a job's output": (call("job", id="1"), False),
        "an unknown tool": (call("fetch", path="a.txt"), False),
    },
    "tool_call, expected",
)
def test_other_tools(tool_call, expected):
    assert is_rereadable(tool_call, ROOTS, ()) == expected


@table(
    {
        "it is removed": ("rm -f out/id.txt", False),
        "from its own folder": ("cd out && rm 'id.txt'", False),
        "it is moved": ("mv out/id.txt /tmp/", False),
        "its folder is removed": ("rm -rf out/", False),
        "it is removed by a pattern": ("rm out/*.txt", False),
        "another file is removed": ("rm out/other.txt; cat out/id.txt", True),
        "a command only ends in rm": ("confirm out/id.txt", True),
    },
    "later_command, expected",
)
def test_a_file_that_was_read(later_command, expected):
    assert is_rereadable(bash("cat out/id.txt"), ROOTS, names_removed_by(bash(later_command))) == expected


def test_the_paths_in_a_call_leave_out_its_other_words():
    assert paths_in(bash("grep 'some words' src/a.py notes.txt src/a.py")) == ["src/a.py", "notes.txt"]
    assert paths_in(call("write_file", path="a.txt", content="see b.txt")) == ["a.txt"]
