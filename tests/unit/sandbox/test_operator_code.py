"""Which of git's files become read-only, and which configured commands count as running an agent's code."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from gca.core.schema.settings import Settings
from gca.sandbox import operator_code
from gca.sandbox.access import Access
from gca.sandbox.operator_commands import agent_code_in, needs_safe_python_path
from gca.sandbox.protected import Protected
from tests.support.harness import git


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.delenv("UV_CACHE_DIR", raising=False)
    return repository(tmp_path / "work")


def repository(folder):
    git("init", "-q", "--template=", folder)
    git("commit", "-qm", "Start", "--allow-empty", cwd=folder)
    return folder


def rules(work, *writable, hidden=(), **settings):
    access = Access(work, work / "vault", work.parent / "temp", Protected(work, (), work / "vault"))
    access.set_rule("write", work, *writable)
    access.set_rule("hide", *hidden)
    operator_code.protect_operator_code(access, Settings(**settings))
    return access


def read_only(access):
    """The sandbox can enforce a rule only for a path that exists."""
    paths = [path for path, rule in access.rules.items() if rule == "read" and path.exists()]
    return {os.path.relpath(path, access.workspace) for path in paths}


def test_nested_repositories_submodules_and_worktrees(work):
    repository(work / "vendor/lib")
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", repository(work.parent / "x"), "a/b", cwd=work)
    git("worktree", "add", "-q", "side", cwd=work)
    git("config", "extensions.worktreeConfig", "true", cwd=work)
    access = rules(work)
    folders = (".git", "vendor/lib/.git", ".git/modules/a/b")
    assert read_only(access) == {
        *(f"{folder}/{name}" for folder in folders for name in ("hooks", "config")),
        *(f".git/worktrees/side/{name}" for name in ("commondir", "gitdir", "config.worktree")),
        *(".git/config.worktree", "a/b/.git", "side/.git"),
    }
    assert access.warnings == []
    assert git("status", "--short", cwd=work / "side") == ""


def test_repositories_in_ignored_folders_get_no_rules(work):
    (work / ".gitignore").write_text("build\n.worktrees/\n*.o\n")
    repository(work / "build/_deps/fmt-src")
    repository(work / "vendor/lib")
    (work / "vendor/x.o").touch()
    git("worktree", "add", "-q", ".worktrees/x", cwd=work)
    assert read_only(rules(work)) == {
        f"{top}.git/{name}" for top in ("", "vendor/lib/") for name in ("hooks", "config")
    }


def test_a_hooks_folder_that_gca_made_is_removed(work):
    (work / "tools").mkdir()
    git("config", "core.hooksPath", "tools/git/hooks", cwd=work)
    access = rules(work)
    assert "tools/git/hooks" in read_only(access)
    operator_code.remove_placeholders(access)
    assert list((work / "tools").iterdir()) == []


def test_uvs_cache_is_read_only_if_notify_runs_from_it(work):
    cache = work.parent / ".cache"
    assert "../.cache/uv" not in read_only(rules(work, cache, notify="true"))
    assert "../.cache/uv" in read_only(rules(work, cache, notify="true && uvx apprise"))


def test_a_linked_worktree_whose_repository_is_writable(work):
    git("worktree", "add", "-q", "../side", cwd=work)
    names = ("hooks", "config", "worktrees/side/commondir", "worktrees/side/gitdir")
    assert read_only(rules(work.parent / "side", work / ".git")) == {".git", *(f"../work/.git/{n}" for n in names)}


def test_includes_and_linked_hooks(work):
    (work / "shared").write_text('[includeIf "onbranch:other"]\npath = deeper\n[include]\npath = shared\n')
    (work / "deeper").write_text("[core]\nhooksPath = other-hooks\n")
    (work / "personal").touch()
    (work.parent / ".gitconfig").write_text("[include]\npath = ~/work/personal\n")
    git("config", "include.path", "../shared", cwd=work)
    (work / "lint.sh").touch()
    (work / ".git/hooks").mkdir()
    (work / ".git/hooks/pre-commit").symlink_to("../../lint.sh")
    access = rules(work)
    assert read_only(access) == {".git/hooks", ".git/config", "shared", "deeper", "personal", "other-hooks", "lint.sh"}
    assert access.warnings == []


def test_what_cannot_be_read_only_gets_a_warning(work, monkeypatch):
    git("config", "include.path", "../missing", cwd=work)
    (work / "hooks").mkdir()
    (work / ".git/hooks").symlink_to("../hooks")
    repository(work / "extra")
    monkeypatch.setattr(operator_code, "MAX_REPOSITORIES", 1)
    too_many, missing, link = rules(work).warnings
    assert f"such as {work}/extra" in too_many
    assert f"{work}/missing, which is missing" in missing
    assert f"the link {work}/.git/hooks" in link
    assert not (work / "missing").exists()


def test_hidden_damaged_and_unwritable_repositories(work, monkeypatch):
    repository(work / "secret")
    for name, text in {"a": b"", "b": b"gitdir: \0\xff", "c": b"gitdir: gone"}.items():
        (work / name).mkdir()
        (work / name / ".git").write_bytes(text)
    (work / ".git/config").write_text("[include\n")

    def refuse(*arguments, **options):
        raise PermissionError

    monkeypatch.setattr(Path, "mkdir", refuse)  # File modes would not stop root.
    access = rules(work, hidden=[work / "secret"])
    assert read_only(access) == {".git/config"}
    assert access.rule(work / "secret/.git/config") == "hide"


def test_a_commondir_left_by_a_crashed_run_is_set_aside(work):
    (work / ".git/commondir").write_text("../other")
    access = rules(work)
    assert ".git/config" in read_only(access)
    assert "commondir.set-aside" in access.warnings[0]
    assert git("rev-parse", "--git-common-dir", cwd=work) == ".git\n"


def test_gca_in_the_workspace_is_read_only_unless_the_settings_say_otherwise(work, monkeypatch):
    (work / ".venv").mkdir()
    monkeypatch.setattr(sys, "prefix", str(work / ".venv"))
    access = rules(work)
    assert ".venv" in read_only(access)
    assert "install gca elsewhere" in access.warnings[0]
    access = rules(work, work / ".venv")
    assert ".venv" not in read_only(access)
    assert "your next gca command could run their code" in access.warnings[0]


def test_under_uvx_agents_get_another_uv_cache(work, monkeypatch):
    cache = work.parent / ".cache"
    assert operator_code.replacement_caches(rules(work, cache)) == {}
    (cache / "uv/archive-v0/x").mkdir(parents=True)
    monkeypatch.setattr(sys, "prefix", str(cache / "uv/archive-v0/x"))
    (work / "uv.lock").touch()
    access = rules(work, cache)
    assert "agents get a separate one" in access.warnings[0]
    assert "../.cache/uv" in read_only(access)
    assert access.rule(Path(operator_code.replacement_caches(access)["UV_CACHE_DIR"])) == "write"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("python server.py", "server.py"),
        ("python -u -m app.main", "app"),
        ("env A=1 timeout 5 node app", "app"),
        ("./missing", "missing"),
        ("npx -y some-server", "node_modules"),
        ("sh -c 'true && cd app; python3 ../server.py'", "app/../server.py"),
        ("python -m installed.app", None),
        ("uvx mcp-server-sqlite --db-path=data.db", None),
        ("sh -c 'cat data.db | wc > server.py'", None),
        ('sh -c "echo \'open"', None),
    ],
)
def test_what_a_command_would_load_from_the_workspace(work, command, expected):
    for name in ("app", "node_modules"):
        (work / name).mkdir()
    for name in ("server.py", "data.db"):
        (work / name).touch()
    assert agent_code_in(shlex.split(command), work, rules(work)) == (expected and work / expected)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("uv --directory ../srv run server.py .", None),
        ("uv run --with mcp --project=../srv serve", None),
        ("npm start --prefix ../srv", None),
        ("npx -y --prefix ../srv serve", None),
        ("pnpm -C ../srv start", None),
        ("uv run --project ../srv server.py", "server.py"),
        ("uv run --project ../srv python -m server", "server.py"),
        ("uv --directory app run serve", "pyproject.toml"),
        ("uv run -q serve --directory ../srv", "pyproject.toml"),
        ("npx -y serve --prefix ../srv", "package.json"),
    ],
)
def test_an_option_can_name_another_project(work, command, expected):
    for folder in (work, work.parent / "srv"):
        folder.mkdir(exist_ok=True)
        for name in ("server.py", "pyproject.toml", "package.json"):
            (folder / name).touch()
    assert agent_code_in(shlex.split(command), work, rules(work)) == (expected and work / expected)


def test_python_keeps_its_usual_path_unless_agents_can_write_it(work):
    for command, expected in {"--project ../srv": True, "--directory ../srv": False}.items():
        assert needs_safe_python_path(f"uv run {command} python -m srv".split(), work, rules(work)) is expected
