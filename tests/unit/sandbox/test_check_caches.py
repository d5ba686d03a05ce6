import os
from pathlib import Path

import pytest

from gca.sandbox.access import Access
from gca.sandbox.check_caches import CheckCaches
from gca.sandbox.protected import Protected
from gca.store.layout import Store

CACHES = [
    "work/a/__pycache__",
    "work/.pytest_cache/v/cache",
    "work/.mypy_cache/3.11",
    "work/a/.ruff_cache",
    "work/web/node_modules/.cache/babel-loader",
    "work/node_modules/.vite/vitest",
    "temp/jest/transform",
    "temp/node-compile-cache",
    "cache/pylint",
]


@pytest.fixture
def caches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    work, vault = tmp_path / "work", tmp_path / "work" / "vault"
    return CheckCaches(Access(work, vault, tmp_path / "temp", Protected(work, (), vault)), Store(vault / ".gca"))


def write(name, text=""):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def clear(caches):
    with caches.for_check(jobs_running=False) as (_, not_cleared):
        assert not not_cleared


@pytest.mark.parametrize("folder", CACHES)
def test_only_what_the_baseline_left_is_kept(caches, folder):
    with caches.for_baseline():
        write(f"{folder}/kept")
        write(f"{folder}/changed")
    for name in ("changed", "added", ".gitignore"):
        write(f"{folder}/{name}", "new")
    clear(caches)
    assert sorted(path.name for path in Path(folder).iterdir()) == [".gitignore", "kept"]


def test_bytecode_goes_when_its_source_changes_though_size_and_time_are_put_back(caches):
    source = write("work/a.py", "1")
    with caches.for_baseline():
        bytecode = write("work/__pycache__/a.cpython-311-pytest-9.0.0.pyc")
    before = source.stat()
    write("work/b.py", "2").replace(source)
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    clear(caches)
    assert not bytecode.exists()


def test_links_are_removed_and_nothing_else_is_touched(caches, tmp_path):
    kept = [write(name) for name in ("outside/x", "outside/__pycache__/x", "temp/jest_notes/x", "work/.cache/x")]
    (tmp_path / "work" / ".pytest_cache").mkdir()
    links = [Path("work", name) for name in ("__pycache__", ".pytest_cache/v", "elsewhere")]
    for link in links:
        link.symlink_to(tmp_path / "outside")
    clear(caches)
    assert [link.is_symlink() for link in links] == [False, False, True]
    assert all(path.exists() for path in kept)


def test_each_check_starts_from_the_private_caches_of_the_baseline(caches):
    with caches.for_baseline() as variables:
        write(f"{variables['MYPY_CACHE_DIR']}/db", "baseline")
    for _ in range(2):
        with caches.for_check(jobs_running=False) as (variables, _):
            path = Path(variables["MYPY_CACHE_DIR"], "db")
            assert path.read_text() == "baseline"
            path.write_text("later")
