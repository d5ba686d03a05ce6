import os
from pathlib import Path

import pytest

from gca.sandbox.access import Access
from gca.sandbox.check_caches import CheckCaches
from gca.sandbox.protected import Protected
from gca.store.layout import Store

CACHES = [
    "work/a/__pycache__/{}.cpython-311.pyc",
    "work/.pytest_cache/v/cache/{}",
    "work/.mypy_cache/3.11/{}.json",
    "work/a/.ruff_cache/0.6.1/{}",
    "work/web/node_modules/.cache/babel-loader/{}.json",
    "work/node_modules/.vite/vitest/{}",
    "temp/jest_rs/jest-transform-cache-1/{}",
    "temp/tsx-1000/17-{}",
    "temp/node-compile-cache/v22.1.0-x64/{}",
    "cache/pylint/{}.stats",
    "cache/black/24.1.0/cache.{}.pickle",
]


@pytest.fixture
def caches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    work, vault = tmp_path / "work", tmp_path / "work" / "vault"
    return CheckCaches(Access(work, vault, tmp_path / "temp", Protected(work, (), vault)), Store(vault / ".gca"))


def write(name, text=""):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def clear(caches, jobs_running=False):
    with caches.for_check((), jobs_running=jobs_running) as (_, not_cleared):
        assert not not_cleared


@pytest.mark.parametrize("name", CACHES)
def test_only_what_the_baseline_left_is_kept(caches, name):
    with caches.for_baseline():
        kept, changed = write(name.format("a")), write(name.format("b"))
    write(changed, "new")
    write(name.format("c"), "new")
    clear(caches)
    assert list(kept.parent.iterdir()) == [kept]


def test_files_that_are_not_a_tools_own_stay_even_with_no_baseline(caches):
    names = """
        work/fx/__pycache__/old.pyc work/.pytest_cache/d/data/x work/.mypy_cache/.gitignore work/a/.ruff_cache
        work/node_modules/.cache/mongodb-memory-server/mongod work/node_modules/.vite/deps/ms.js
        temp/black/fix.py temp/pylint/a.stats temp/jest/package.json temp/tsx-1000/7.pipe cache/black/fix.py
    """
    kept = [write(name) for name in names.split()]
    clear(caches)
    assert [path for path in kept if not path.exists()] == []


def test_only_bytecode_is_removed_under_a_running_job(caches):
    bytecode, *others = [write(name.format("a")) for name in CACHES]
    clear(caches, jobs_running=True)
    assert [path for path in (bytecode, *others) if not path.exists()] == [bytecode]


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


def test_a_link_that_was_there_at_the_baseline_stays(caches, tmp_path):
    write("outside/x")
    write("work/a.py")
    (link := tmp_path / "work" / ".mypy_cache").symlink_to(tmp_path / "outside")
    with caches.for_baseline():
        pass
    clear(caches)
    assert link.is_symlink()


def test_each_check_starts_from_the_private_caches_of_the_baseline(caches):
    with caches.for_baseline() as variables:
        write(f"{variables['MYPY_CACHE_DIR']}/db", "baseline")
    for _ in range(2):
        with caches.for_check((), jobs_running=False) as (variables, _):
            path = Path(variables["MYPY_CACHE_DIR"], "db")
            assert path.read_text() == "baseline"
            path.write_text("later")
