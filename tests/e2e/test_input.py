"""Settings and paths as people really write them, through the command line."""

import re

import pytest

from tests.support.brains import bash, plays


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("max-cots = 5", "Did you mean `max-cost`"),
        ("[limits]\nmax-cost = 5", "no \\[section\\]"),
        ("max-cost = true", "dollars"),
        ('verify = "make"', "Objective.md"),
        ("lifespan = 64k", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_refused_before_the_start(gca, provider, line, cause):
    gca.settings(f"# mine\n{line}")
    error = gca("run", "Work.", *provider.flags(), expect=2).err
    assert re.search(cause, error)
    assert "gca.toml" in error
    assert "line 2" in error
    assert provider.seen == []


def test_accents_and_spaces_in_paths(gca, provider, monkeypatch):
    (workspace := gca.workspace / "Mes données [v2] l'été").mkdir()
    monkeypatch.chdir(workspace)
    gca.vault = workspace / "Coffre à moi"
    provider.brain = plays(bash("echo x > 'résumé final.txt'"))
    gca("run", "Écris.", *provider.flags(), "--vault", gca.vault, "--verify", "test -e r*.txt")
    assert "résumé final.txt" in gca("diff", "--vault", gca.vault).out
