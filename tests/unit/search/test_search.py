"""The `search` tool on real files, with no mission."""

import os
import threading
from types import SimpleNamespace

import pytest

from gca.core.templates import result_renderer
from gca.errors import ToolError
from gca.sandbox.access import Access
from gca.sandbox.protected import Protected
from gca.search import files, run
from gca.search.patterns import compile_expression, compile_glob
from gca.shell.secrets import Secrets
from gca.tools.builtin.search import search
from tests.support.harness import git
from tests.unit.core.support import TEMPLATES

KEY = "sk-test-0123456789abcdefghij"
NO_LINES = "No lines match in what was searched."
RUNAWAY = r"^(a|aa|a)+\1\1(?<!a)"


class Seat:
    def __init__(self, root):
        self.root, self.stop = root, threading.Event()
        self.access = Access(root, root / "vault", root.parent, Protected(root, (), root / "vault"))

    def put(self, contents):
        for name, content in contents.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def call(self, *arguments, seconds=60, **named):
        shell = SimpleNamespace(stop=self.stop)
        workspace = SimpleNamespace(root=self.root, access=self.access, secrets=Secrets(), shell=shell)
        context = SimpleNamespace(workspace=workspace, max_seconds=seconds, render_result=result_renderer(TEMPLATES))
        return search(context, *arguments, **named)

    def __call__(self, *arguments, **named):
        return self.call(*arguments, **named).text.split("\n")


@pytest.fixture
def seat(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "work").mkdir()
    return Seat(tmp_path / "work")


def test_a_file_as_people_save_it_gives_the_same_line(seat):
    text = "first\ncafé = 1;\nlast\n"
    encodings = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    saved = {name: text.encode(name) for name in encodings} | {
        "crlf": text.replace("\n", "\r\n"),
        "crlf-utf-16": text.replace("\n", "\r\n").encode("utf-16"),
        "cr": text.replace("\n", "\r"),
        "nul": text.replace("first", "fi\0rst"),
        "no-last-break": "\ncafé = 1;",
        "long": text + "é" * files.SAMPLE_BYTES,
    }
    seat.put(saved)
    *found, note = seat("^café.*;$")
    assert found == [f"{name}:2:café = 1;" for name in sorted(saved)]
    assert note == "[In an uncertain encoding, so only ASCII is sure to match: cp1252]"
    assert seat(r"1;\r$", glob="{crlf,utf-8}") == ["crlf:2:café = 1;"]


def test_damaged_text_is_searched_as_it_is_read(seat):
    seat.put({"log": "café Müller naïve\n".encode() + b"\xe9", "cut": "Müller\nx".encode("utf-16")[:-1]})
    assert (
        seat("Müller")
        == seat(r"\bM\w+r")
        == seat(r"M[\w-]l")
        == seat(r"M[^\W]l")
        == ["cut:1:Müller", "log:1:café Müller naïve"]
    )
    seat.put({"polish": "Łódź".encode("cp1250")})
    assert seat("Łódź") == [NO_LINES, "[In an uncertain encoding, so only ASCII is sure to match: polish]"]


@pytest.mark.parametrize(
    "pattern",
    [
        r"def(.|\n)*gone",
        r"def[\s\S]*?gone",
        ".*lost.*|.*gone.*",
        "(?i)def.*self.*(gone|lost)",
        "(?s)f.*gone",
        r"\w\s.*(gone|lost)",
    ],
)
def test_common_patterns_need_no_backtracking(seat, pattern):
    code = "def f(self): return é\n" * 100
    seat.put({"a": "gone\n" + code, "b": code.replace("\n", ";") + "\ndef f(self): gone", "c": code})
    assert compile_expression(pattern).is_linear_on(code)
    assert seat(pattern)[-1] == "b:2:def f(self): gone"


def test_perl_syntax_keeps_its_meaning(seat):
    lines = ["/users/{id}", 'f"x{e}"', "a.b", "axb", "look look", "A\x1b\x01", "tab\t", "", "[^]", "x-y"]
    seat.put({"f": "\n".join(lines) + "\n"})
    expected = {
        "/{id}": [1],
        "x{e}": [2],
        r"\Qa.b\E": [3],
        r"(?<word>\w{4}) \k<word>": [5],
        r"(look) \g{1}": [5],
        r"(look) \g1": [5],
        r"\x{41}\x1b": [6],
        r"^\S+\h$": [7],
        r"(?i)A\NB": [3, 4],
        r"\p{Lu}": [6],
        r"^[[:lower:]]{3}$": [4],
        r"users/\K.": [1],
        "^$": [8],
        r"\Aa": [3, 4],
        r"b\z": [3, 4],
        r"b(?!\s)$": [3, 4],
        r"b\s*+$": [3, 4, 7],
        r"b\s+l": [],
        r"a.b[^z]*axb": [],
        r"^[^]a-z]+\]": [9],
        r"x[^-a]": [2, 4],
        r"[[^]]": [9],
    }

    def numbers(pattern):
        return [int(line.split(":")[1]) for line in seat(pattern, "f") if line.startswith("f:")]

    assert {pattern: numbers(pattern) for pattern in expected} == expected
    assert seat(r"b\naxb", "f") == ["No lines match. A match cannot span lines."]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"pattern": "f("}, "bad_pattern"),
        ({"pattern": "((a{1000}){1000}){1000}"}, "too_many_repeats"),
        *(({"pattern": rare}, "bad_pattern") for rare in (r"\e", r"\cA", r"\H", r"\V", "(?'n'a)")),
        ({"glob": "[z-a]"}, "bad_argument"),
        ({"path": "absent"}, "no_such_file"),
        ({"path": os.devnull}, "not_a_file"),
    ],
)
def test_a_bad_call_is_refused(seat, arguments, error):
    with pytest.raises(ToolError) as raised:
        seat(**{"pattern": "x", **arguments})
    assert raised.value.template == error


def test_context_lines_are_laid_out_as_grep_does(seat):
    seat.put({"a": "x\n2\nx\n4\n5\n6\n7\nx\n", "b": "1\nx"})
    assert " ".join(seat("x", context_lines=1)) == "a:1:x a-2-2 a:3:x a-4-4 -- a-7-7 a:8:x -- b-1-1 b:2:x"
    assert len(seat("x", "a", context_lines=10**9)) == 8


def test_files_are_listed_by_glob(seat):
    names = [".env", "a.py", "chart.js/notes.md", "src/[id].ts", "src/b.py", "src/deep/c.py"]
    seat.put(dict.fromkeys(names, b"\0" * 9))
    expected = {
        "": names,
        "*.py": ["a.py", "src/b.py", "src/deep/c.py"],
        "./src/*.py": ["src/b.py"],
        "src/**/*.py": ["src/b.py", "src/deep/c.py"],
        "deep/**": ["src/deep/c.py"],
        "*.{md,ts}": ["chart.js/notes.md", "src/[id].ts"],
        "[!ab].p?": ["src/deep/c.py"],
        r"\[id\].ts": ["src/[id].ts"],
        "*.md, *.{ts,rs}": ["chart.js/notes.md", "src/[id].ts"],
        "src/": names[3:],
        "!*.py": [".env", "chart.js/notes.md", "src/[id].ts"],
        "*.py,!deep,!{a,z}.*": ["src/b.py"],
        "*.js": ["No files match."],
    }
    assert {glob: seat("", glob=glob) for glob in expected} == expected
    assert seat("x", glob="*.rs") == ["No files match."]
    assert seat("", "src/deep") == ["src/deep/c.py"]


def test_each_match_in_a_long_line_is_shown(seat):
    gap = "." * 1000
    seat.put({"two": f"{gap}limit=1{gap}limit=2\n", "many": f"limit={gap}" * 11})
    assert seat("limit", "two") == [f"two:1:…{'.' * 100}limit=1{'.' * 193}…", f"two:1:…{'.' * 293}limit=2"]
    assert seat("limit", "many")[10:] == ["[These long lines have more matches than are shown: many:1]"]


def test_a_key_is_neither_cut_in_half_nor_matched(seat):
    seat.put({"f": "limit" + "." * 280 + KEY + "." * 300})
    assert "sk-test" not in seat("limit")[0]
    assert seat("sk-test") == ["No lines match."]


@pytest.mark.parametrize("repository", [True, False])
def test_ignored_files_are_named_and_can_be_searched(seat, repository):
    seat.put({".gitignore": "lib/\n*.log\n", "src/a.log": "old", "src/b.py": "", "lib/deep/c.py": "old"})
    if repository:
        git("init", "-q", cwd=seat.root)
    named = "lib/, .git/, src/a.log" if repository else "lib/, src/a.log"
    assert seat("old") == [NO_LINES, f"[Not searched unless given as path: {named}]"]
    assert seat("old", "src") == seat("old", "src/a.log") == ["src/a.log:1:old"]
    assert seat("old", "lib") == seat("old", "lib/deep") == ["lib/deep/c.py:1:old"]


def test_tracked_files_and_inner_repositories_are_searched(seat):
    seat.put({".gitignore": "lib/\n", ".gitattributes": "lock -diff\n", "inner/.gitignore": "out\n"})
    seat.put(dict.fromkeys(["lock", "lib/tracked", "lib/untracked", "inner/in", "inner/out"], "needle"))
    git("init", "-q", cwd=seat.root)
    git("init", "-q", cwd=seat.root / "inner")
    git("add", "-f", "lib/tracked", cwd=seat.root)
    assert seat("needle") == ["inner/in:1:needle", "lib/tracked:1:needle", "lock:1:needle"]
    assert seat("needle", "inner") == ["inner/in:1:needle"]


def test_all_that_is_skipped_is_named(seat, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    seat.put({"image": bytes(range(256)), "big": "да" * 500, "koi": "да, привет".encode("koi8-r"), "vault/a": "да"})
    seat.put({"secret/key": "да"})
    seat.access.set_rule("hide", seat.root / "secret")
    os.mkfifo(seat.root / "pipe")
    for name, leads_to in {"link": "secret", "loop": "loop"}.items():
        (seat.root / name).symlink_to(leads_to)
    always = ["[Too large to search here: big]", "[Could not be read: pipe]"]
    assert seat("да") == [
        NO_LINES,
        *always,
        "[In an uncertain encoding, so only ASCII is sure to match: koi]",
        "[Not searched unless given as path: link, loop, vault/]",
        "[Binary, so not searched: image]",
        "[Hidden from agents, so not searched: secret/]",
    ]
    assert seat(",")[1:] == always
    assert seat("да", "image") == [NO_LINES, "[Binary, so not searched: image]"]
    assert seat("да", "vault") == [f"{seat.root}/vault/a:1:да"]
    with pytest.raises(ToolError, match="hidden"):
        seat("да", "link")


def test_a_folder_that_becomes_a_link_during_the_walk_is_not_followed(seat):
    seat.put({"a": "", "b/old": "", "../secret/key": "private"})
    walk = files.Walk(seat.access, compile_glob(""), uses_ignore_rules=False)
    found = walk.files(seat.root)
    assert next(found).name == "a"
    (seat.root / "b").rename(seat.root / "moved")
    (seat.root / "b").symlink_to("../secret")
    assert list(found) == []
    assert walk.skipped == {"unreadable": ["b/"]}


def test_a_runaway_expression_is_timed_out(seat):
    seat.put({"a": "a" * 200})
    output = seat.call(RUNAWAY, "a", seconds=0.1)
    assert output.stopped == "timeout"
    assert output.text.startswith("[The search stopped in a, and the rest was not searched.")


def test_the_operator_is_not_held_up_and_what_was_found_is_kept(seat, monkeypatch):
    monkeypatch.setattr("gca.tools.builtin.search.GRACE_SECONDS", 0)
    seat.put({"a": "b", "b": "slow"})
    answered = threading.Event()

    def stall(self, text):
        if text == "slow":
            seat.stop.set()
            answered.wait()
        return text

    monkeypatch.setattr(Secrets, "mask", stall)
    output = seat.call("b")
    answered.set()
    assert output.stopped == "interrupted"
    assert output.text.startswith("a:1:b\n[The search stopped in b,")


def test_too_many_matches_end_the_search_with_a_word(seat, monkeypatch):
    monkeypatch.setattr(run, "MAX_CHARACTERS", 6)
    seat.put({"a": "x\nx\nx\n", "b": "x"})
    note = "[The search stopped in a, and the rest was not searched. There are too many matches.]"
    assert seat("x") == ["a:1:x", "a:2:x", note]
