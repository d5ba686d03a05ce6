import os
import subprocess
import sys

import pytest

from gca.sandbox import file_search, folder_events
from gca.sandbox.guard import Guard
from gca.sandbox.protected import Protected
from gca.vault.layout import Vault
from tests.support.harness import tree

needs_inotify = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setattr(file_search, "SETTLED_NS", 0)  # Listings are reused at once, as old ones are.
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    sh("mkdir -p tests/unit src; echo a > tests/unit/test_a.py; echo b > src/b.py")
    return folder


@pytest.fixture
def guarding(work):
    guards = []

    def start(*globs, existing=()):
        vault = Vault(work.parent / "vault")
        guards.append(guard := Guard(vault, Protected(work, globs, vault.root), lambda text: None, existing))
        guard.start_guarding()
        guard.pin_protected()
        return guard

    yield start
    for guard in guards:
        guard.close()


def sh(script):
    subprocess.run(script, shell=True, check=True)


@pytest.fixture(params=["tests/**", "test_*.py", "tests/unit/test_a.py", "existing"])
def guard(request, guarding):
    return guarding(existing=("tests/**",)) if request.param == "existing" else guarding(request.param)


@pytest.mark.parametrize(
    "change",
    [
        "echo x > tests/unit/test_a.py",
        "rm -r tests",
        "rm -r tests; ln -s src tests",
        "touch tests/unit/test_a.so tests/unit/test_a.abi3.so tests/unit/test_a.pyc",
        "mkdir tests/unit/test_a; touch tests/unit/test_a/__init__.pyc",
        "ln -s ../../src tests/unit/test_a",
        "rm tests/unit/test_a.py; touch tests/unit/test_a.cpython-311-x86_64-linux-gnu.so",
    ],
)
def test_a_quick_look_undoes_a_change_or_a_substitute(work, guard, change):
    before = tree(work)
    sh(change)
    assert guard.undo_changes(quick=True)
    assert tree(work) == before
    assert not any(path.is_symlink() for path in work.rglob("*"))
    assert guard.undo_changes() == []


def test_new_and_moved_folders_are_watched(guarding):
    guard = guarding("test_*.py")
    for step in ("mkdir -p new/deep", "mv new moved", "mkdir new"):
        sh(step)
        assert guard.undo_changes(quick=True) == []
    sh("touch moved/deep/test_x.py")
    assert guard.undo_changes(quick=True) == ["moved/deep/test_x.py"]


@needs_inotify
def test_a_quick_look_does_not_search_after_other_work(guarding, monkeypatch):
    guard = guarding("test_*.py")
    sh("echo x > src/b.py; mkdir src/new; touch src/new/c.py; mkdir tests/__pycache__; cat tests/unit/test_a.py")
    monkeypatch.setattr(guard.protected, "names", lambda: pytest.fail("The workspace was searched."))
    assert guard.undo_changes(quick=True) == []


@pytest.mark.parametrize("limit", ["4", None])
def test_changes_are_found_with_too_few_watches_or_none(guarding, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(folder_events, "WATCH_LIMIT_FILE", tmp_path / "limit")
    if limit:
        (tmp_path / "limit").write_text(limit)
    guard = guarding("test_*.py")
    sh("touch src/test_x.py")
    assert guard.undo_changes(quick=True) == ["src/test_x.py"]


@needs_inotify
def test_a_change_is_found_after_the_queue_of_events_has_overflowed(work, guarding):
    guard = guarding("test_*.py")
    sh("touch one two")
    for _ in range(int((folder_events.WATCH_LIMIT_FILE.parent / "max_queued_events").read_text()) // 2 + 1):
        os.utime("one")
        os.utime("two")
    sh("touch src/test_x.py")
    assert guard.undo_changes(quick=True) == ["src/test_x.py"]


def test_a_package_is_left_alone_when_a_new_protected_module_takes_its_name(work, guarding):
    sh("mkdir test_data; touch test_data/__init__.py")
    guard = guarding("test_*.py")
    sh("touch test_data.py")
    assert guard.undo_changes() == ["test_data.py"]
    assert (work / "test_data" / "__init__.py").exists()


def test_an_exception_allows_a_compiled_module_and_thaws_a_file(guarding):
    guard = guarding("src/*.py", "!*.so", existing=("tests/", "!test_a.py"))
    sh("touch src/b.so; echo x > tests/unit/test_a.py")
    assert guard.undo_changes() == []


def test_tool_folders_and_virtual_environments_are_searched_only_by_name(work):
    installed = "env/lib/python3.11/site-packages"
    sh(f"mkdir -p {installed} env/bin node_modules/x")
    sh(f"touch env/pyvenv.cfg {installed}/test_e.py env/bin/test_b.py node_modules/x/test_n.py")
    assert Protected(work, ("test_*.py",), work / "vault").names() == {"tests/unit/test_a.py"}
    named = Protected(work, ("env/lib/", "node_modules", "*.cfg"), work / "vault")
    assert named.names() == {f"{installed}/test_e.py", "node_modules/x/test_n.py"}


def test_an_agent_can_make_a_virtual_environment_but_cannot_hide_files_with_one(guarding):
    guard = guarding("conftest.py", "*.cfg", "activate*")
    sh(f"{sys.executable} -m venv --without-pip env tests; cd env/lib/*/site-packages; touch conftest.py")
    assert guard.undo_changes(quick=True) == []
    added = [f"tests/{folder}conftest.py" for folder in ("bin/", "", "lib/", "unit/")]
    sh(f"touch {' '.join(added)}")
    assert guard.undo_changes(quick=True) == added


@pytest.mark.parametrize(
    "setup", ["git init -q; git add -f tests/kept.log", "git init -q ..; echo work > ../.gitignore", ":"]
)
def test_an_ignored_file_is_frozen_only_if_it_is_tracked_or_named(guarding, setup):
    sh(f"echo '*.log' > .gitignore; touch tests/run.log tests/kept.log tests/named.log; {setup}")
    guard = guarding(existing=("tests/**", "./tests/named.log"))
    sh("for f in tests/*.log tests/unit/*; do echo x > $f; done")
    assert guard.undo_changes() == ["tests/kept.log"] * ("add" in setup) + ["tests/named.log", "tests/unit/test_a.py"]


def test_the_target_of_a_protected_link_is_protected(guarding):
    sh("ln -s ../src tests/link")
    guard = guarding("tests/**")
    sh("echo x > src/b.py")
    assert guard.undo_changes(quick=True) == ["src/b.py"]


@pytest.mark.parametrize(("on_disk", "undone"), [(b"old", []), (b"new", []), (b"forged", ["Runtime/Plan.md"])])
def test_a_crash_while_gca_writes_the_plan_is_not_taken_for_tampering(guarding, monkeypatch, on_disk, undone):
    guard = guarding()
    guard.write(guard.vault.plan, b"old")
    monkeypatch.setattr(guard, "accept_operator_edits", lambda: None)  # The process dies here.
    guard.write(guard.vault.plan, b"new")
    guard.vault.plan.write_bytes(on_disk)
    resumed = guarding()
    resumed.system.load()
    assert resumed.undo_changes() == undone


def test_a_write_that_a_crash_cut_short_stays_accepted_after_the_next_pin(guarding, monkeypatch):
    guard = guarding()
    guard.write(guard.vault.plan, b"old")
    monkeypatch.setattr(guard, "accept_operator_edits", lambda: None)  # The process dies here.
    guard.write(guard.vault.plan, b"new")
    resumed = guarding()
    resumed.system.pin()
    resumed.system.load()
    assert resumed.undo_changes() == []
