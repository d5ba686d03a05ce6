"""Guides, linked notes and the orientation in whole missions, and an objective that comes from a file."""

import io
import sys
from datetime import date
from pathlib import Path

import pytest

from gca.core.schema.mission import Objective
from gca.vault.objective import read_objective
from tests.support.brains import FILLER, bash, by_role, call, fill, finish, plays
from tests.support.harness import git
from tests.support.wire import Say

pytestmark = pytest.mark.unsandboxed
TICKET = (
    "---\ntitle: It crashes\ntags: [bug]\nverify: make test\nprotect: tests/**\n---\nFix the café.\n\nKeep it small.\n"
)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_each_context_gets_each_guide_once(gca, provider):
    guides = {"AGENTS.md": "Root rule. @style.md", "style.md": "Style rule.", "web/CLAUDE.md": "Web rule. @gone.md"}
    write(
        gca.workspace,
        guides | {"web/api/AGENTS.md": "Api rule.", "web/api/main.py": "", "web/ui/AGENTS.md": "Ui rule."},
    )
    git("init", "-q", "-b", "topic")
    gca("init", objective := "Do [[Spec#Goal|the goal]], as in [[Nowhere]].", "--workspace", "web")
    write(gca.vault, {"Spec.md": "# Goal\nBe quick.\n# Other\nBe slow."})
    read = ("read_file", {"path": "api/main.py"})
    provider.brain = plays(
        Say(calls=[read, read]),
        call("ask_operator", question="Go on?"),
        bash("cat api/main.py; cd ui && ls"),
        call("delegate", task="Look."),
        fill("one"),
        Say(calls=[read]),
        delegate=lambda seen: finish() if seen.turn else Say(calls=[read]),
        review=lambda seen: finish() if seen.turn else Say(calls=[read]),
    )
    warnings = gca("run", *provider.flags("anthropic"), expect=4).err
    gca("steer", "Yes.")
    gca("run")

    first, second = provider.requests("primary", 1), provider.requests("primary", 2)
    helpers = [provider.requests(role)[-1] for role in ("delegate", "review")]
    contexts = [first[0], first[1], first[-1], second[0], second[-1], *helpers]
    assert [seen.text.count("Api rule.") for seen in contexts] == [0, 1, 1, 0, 1, 1, 0]
    assert [seen.text.count("Ui rule.") for seen in contexts] == [0, 0, 1, 0, 0, 0, 0]
    assert [seen.text.count("Root rule.") for seen in contexts] == [1, 1, 1, 1, 1, 1, 0]
    birth = first[0].text
    assert birth.index("Root rule.") < birth.index("Style rule.") < birth.index("Web rule.")
    for seen in contexts:
        assert all(words in seen.text for words in (objective, f"{gca.vault}/Spec.md", "Be quick."))
        assert "Be slow." not in seen.text
    assert all(words in warnings for words in ("gone.md, which CLAUDE.md imports", "[[Nowhere]]"))

    assert first[0].body["system"] == second[0].body["system"]
    assert f"Today is {date.today().year}-" in birth
    assert "Git (root at ..): branch topic, uncommitted paths: 1.\nTop level: api/, CLAUDE.md, ui/\n" in birth
    assert "Top level: api/, CLAUDE.md, ui/, work.txt\n" in second[0].text


def test_a_file_that_appears_during_the_audit_does_not_change_the_birth(gca, provider):
    (gca.workspace / "long.txt").write_text(FILLER * 70)

    def primary(seen):
        return bash(f"echo {seen.turn} >> work.txt; cat long.txt") if seen.generation == 1 else finish()

    def shadow(seen):
        (gca.workspace / f"late-{len(provider.seen)}").touch()
        return Say("nothing to add")

    provider.brain = by_role(primary, shadow=shadow)
    gca("run", "Work.", *provider.flags("anthropic"), "--lifespan", "16k", "--verify", "test -e work.txt")
    birth = provider.requests("primary", 2)[0]
    assert birth.text.count("late-") == 1
    assert birth.cached == birth.tokens


def test_long_guides_and_notes_fit_the_smallest_lifespan(gca, provider):
    long = f"It begins.\n{FILLER * 400}"
    write(gca.workspace, {"AGENTS.md": "Own rule. @long.md", "long.md": long})
    write(gca.workspace, {f"p{number}/AGENTS.md": long for number in range(3)})
    gca("init", "Do ![[Spec]].")
    write(gca.vault, {"Spec.md": long})
    provider.brain = plays(bash("ls p0 p1 p2"))
    gca("run", *provider.flags(), "--lifespan", "8k", "--verify", "true")

    birth, after = provider.requests("primary", 1)
    assert birth.tokens <= 2_400
    assert all(
        words in birth.text for words in ("Own rule.", "Read the rest in AGENTS.md, long.md", "Spec.md", "Today")
    )
    assert after.tokens - birth.tokens <= 900
    assert "It begins." in after.last
    assert "Read the rest in p0/AGENTS.md, p1/AGENTS.md, p2/AGENTS.md" in after.last


@pytest.fixture
def stdin(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


@pytest.mark.parametrize(
    ("encoding", "source"), [("utf-8-sig", ["-"]), ("utf-16", ["--file", "ticket.md"]), ("cp1252", ["--file", "-"])]
)
def test_an_objective_from_a_file_or_standard_input(gca, stdin, encoding, source):
    stdin(data := TICKET.replace("\n", "\r\n").encode(encoding))
    (gca.workspace / "ticket.md").write_bytes(data)
    gca("init", *source, "--verify", "make lint", "--verify", "make test")
    expected = Objective(
        "title: It crashes\n\nFix the café.\n\nKeep it small.", ("make test", "make lint"), ("tests/**",)
    )
    assert read_objective(gca.vault / "System" / "Objective.md") == expected


def test_run_and_amend_read_standard_input(gca, stdin):
    script = gca.script({"finish": {"summary": "Done."}})
    for _ in range(2):  # The same command again finds the same mission.
        stdin(b"---\nverify: exit 0\n---\nFirst.\n")
        gca("run", "-", *script)
    stdin(b"---\nverify: test -d .\n---\nSecond.\n")
    gca("amend", "-")
    expected = Objective("First.\n\n## Follow-up 1\n\nSecond.", ("exit 0", "test -d ."))
    assert read_objective(gca.vault / "System" / "Objective.md") == expected


def test_a_ticket_with_only_a_title_is_an_objective(gca, stdin):
    stdin(b"---\ntitle: It crashes\nlabels:\n  - login\n---\n")
    gca("init", "-")
    assert read_objective(gca.vault / "System" / "Objective.md") == Objective("title: It crashes\nlabels:\n  - login")


def test_skills_are_hidden_as_the_manual_shows(gca, provider):
    manual = (Path(__file__).parents[2] / "docs" / "memory.md").read_text()
    gca.settings(next(line for line in manual.splitlines() if line.startswith("hidden = ")))
    for folder, name in ((gca.workspace, ".claude"), (Path.home(), ".claude"), (gca.workspace, ".agents")):
        write(folder, {f"{name}/skills/{name[1:]}/SKILL.md": f"---\ndescription: Kept in {name}\n---\n"})
    provider.brain = plays()
    gca("run", "Work.", *provider.flags(), "--verify", "true")
    assert [f"Kept in {name}" in provider.last.text for name in (".agents", ".claude")] == [True, False]


def test_a_file_name_as_the_text_is_still_the_text(gca):
    write(gca.workspace, {"ticket.md": TICKET})
    assert "use --file" in gca("init", "ticket.md").err
    assert read_objective(gca.vault / "System" / "Objective.md") == Objective("ticket.md")


@pytest.mark.parametrize(
    ("arguments", "data", "words"),
    [
        (["-"], b" \n", "Standard input holds no text"),
        (["-"], b"---\nverfy: make\n---\nWork.", "Standard input, line 2: `verfy` would be ignored"),
        (["-"], b"\x89PNG\0\0\x01", "UTF-8"),
        (["-"], b"x" * 1_000_001, "is over 1,000,000 bytes"),
        (["--file", "gone.md"], b"", "'gone.md' cannot be read: No such file"),
        (["--file", "."], b"", "Is a directory"),
        (["Work.", "--file", "-"], b"Work.", "Give one of them"),
    ],
    ids=["empty", "misspelt", "binary", "huge", "missing", "folder", "both"],
)
def test_bad_input_is_refused_and_leaves_no_vault(gca, stdin, arguments, data, words):
    stdin(data)
    assert words in gca("run", *arguments, expect=2).err
    assert not gca.vault.exists()
