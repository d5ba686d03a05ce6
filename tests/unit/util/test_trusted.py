"""Which paths, programs and variables the supervisor trusts."""

import os

import pytest

from gca.util import trusted


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.setattr(trusted, "_agent_writable", frozenset())
    monkeypatch.chdir(tmp_path)
    for name in ("work/bin", "safe/bin"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "tool").touch(0o755)
    links = {"safe/in": "../work/bin", "work/out": "../safe/bin", "safe/through": "../work/out", "safe/ok": "bin"}
    for link, target in {**links, "safe/loop": "loop"}.items():
        (tmp_path / link).symlink_to(target)
    trusted.distrust(tmp_path / "work")


@pytest.mark.parametrize(
    "path", ["work", "work/new", "safe/in/tool", "work/out", "safe/through", "work/bin/../../safe"]
)
def test_a_path_that_an_agent_can_redirect_is_not_trusted(tmp_path, path):
    assert not trusted.is_trusted(tmp_path / path)


@pytest.mark.parametrize("path", ["safe/bin/tool", "safe/ok/tool", "workshop", "safe/bin/../ok", "safe/loop"])
def test_other_paths_are_trusted(tmp_path, path):
    assert trusted.is_trusted(tmp_path / path)


def test_a_program_is_found_past_writable_and_relative_folders(tmp_path, monkeypatch):
    (tmp_path / "safe/tool").symlink_to("../work/bin/tool")
    monkeypatch.setenv("PATH", f"{tmp_path}/work/bin::safe/bin:{tmp_path}/safe:{tmp_path}/safe/bin")
    assert trusted.find_program("tool") == f"{tmp_path}/safe/bin/tool"


def test_variables_lose_only_the_paths_that_agents_can_write(tmp_path):
    kept = {"ENV": "production", "PROJECT": f"{tmp_path}/work", "NODE_PATH": "/a b:/c"}
    given = {
        "PATH": f"{tmp_path}/work/bin",
        "LD_LIBRARY_PATH": f"{tmp_path}/work:/opt/lib:",
        "LD_PRELOAD": f"/a.so {tmp_path}/work/b.so",
        "BASH_ENV": f"{tmp_path}/work/rc",
        "PYTHONPATH": "src",
    }
    expected = {"PATH": os.defpath, "LD_LIBRARY_PATH": "/opt/lib", "LD_PRELOAD": "/a.so"}
    assert trusted.without_agent_code(given | kept) == expected | kept
