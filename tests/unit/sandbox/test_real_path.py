import os
from pathlib import Path

import pytest

from gca.errors import ToolError
from gca.sandbox.access import Access
from gca.sandbox.protected import Protected
from gca.sandbox.real_path import real_path


@pytest.fixture
def ignoring_case(tmp_path, monkeypatch):
    """Make `lstat` find the lower-case files in `tmp_path` by any case, as a volume on macOS does."""
    lstat = os.lstat

    def folded(path, **options):
        inside = Path(path).is_relative_to(tmp_path)
        return lstat(tmp_path / str(Path(path).relative_to(tmp_path)).lower() if inside else path, **options)

    monkeypatch.setattr(os, "lstat", folded)


@pytest.mark.parametrize("name", [".SSH/id", ".Git/HOOKS/pre-commit", "TESTS/new.py"])
def test_another_case_does_not_get_round_a_rule(tmp_path, ignoring_case, name):
    for folder in (".ssh", ".git/hooks", "tests"):
        (tmp_path / folder).mkdir(parents=True)
    access = Access(tmp_path, tmp_path / "vault", tmp_path, Protected(tmp_path, ("tests/**",), tmp_path / "vault"))
    access.set_rule("write", tmp_path)
    access.set_rule("hide", tmp_path / ".ssh")
    access.set_rule("read", tmp_path / ".git/hooks")
    with pytest.raises(ToolError):
        access.for_writing(name)
    assert access.for_writing(".GIT/New") == tmp_path / ".git/New"


def test_names_that_differ_in_case_stay_apart_where_the_volume_keeps_them_apart(tmp_path):
    (tmp_path / "a").touch()
    if (tmp_path / "A").exists():
        pytest.skip("this volume ignores case")
    (tmp_path / "A").hardlink_to(tmp_path / "a")
    assert [real_path(tmp_path / name).name for name in "aA"] == ["a", "A"]
