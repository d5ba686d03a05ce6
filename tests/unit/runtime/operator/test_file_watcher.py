"""The watcher, with real files. Most tests run once for each observer, with the other one kept from reporting."""

import errno
import threading

import pytest
from watchdog.observers import Observer

from gca.runtime.operator import file_watcher
from gca.runtime.operator.file_watcher import watching_operator_files
from gca.vault.layout import Vault
from tests.support.harness import wait_for


class ObserverWithNoWatchesLeft(Observer):
    def schedule(self, *arguments, **options):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")


@pytest.fixture(params=["native", "polling"])
def observer(request, monkeypatch):
    if request.param == "native":
        monkeypatch.setattr(file_watcher, "POLL_SECONDS", 3600)
    else:
        monkeypatch.setattr(file_watcher, "POLL_SECONDS", 0.01)
        monkeypatch.setattr(file_watcher, "Observer", ObserverWithNoWatchesLeft)


@pytest.fixture
def vault(tmp_path):
    vault = Vault(tmp_path.resolve() / "Coffre à moi")
    for path in (vault.inbox / "old.md", vault.current_state, vault.scratch, vault.rules, vault.root / "draft.md"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("Old.")
    return vault


CHANGES = {
    "a note is added": lambda vault: (vault.inbox / "new.md").write_text("New."),
    "an empty note is added": lambda vault: (vault.inbox / "new.md").touch(),
    "a note is edited": lambda vault: (vault.inbox / "old.md").write_text("Edited by hand."),
    "a note is renamed": lambda vault: (vault.inbox / "old.md").rename(vault.inbox / "new.md"),
    "a note is moved in": lambda vault: (vault.root / "draft.md").rename(vault.inbox / "new.md"),
    "a note is moved out": lambda vault: (vault.inbox / "old.md").rename(vault.root / "old.md"),
    "a note is deleted": lambda vault: (vault.inbox / "old.md").unlink(),
    "the state is edited": lambda vault: vault.current_state.write_text("Edited by hand."),
    "the state is replaced by a file beside it": lambda vault: vault.scratch.replace(vault.current_state),
    "the state is deleted": lambda vault: vault.current_state.unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_reported(observer, vault, change):
    changed = threading.Event()
    with watching_operator_files(vault, changed.set):
        CHANGES[change](vault)
        wait_for(changed.is_set)


def test_the_state_is_still_watched_after_an_editor_replaces_it(observer, vault):
    seen = []
    with watching_operator_files(vault, lambda: seen.append(vault.current_state.read_text())):
        for text in ("The first edit.", "The second, longer edit."):
            (draft := vault.current_state.with_suffix(".tmp")).write_text(text)
            draft.replace(vault.current_state)
            wait_for(lambda text=text: text in seen)


def test_reading_and_changes_to_other_files_are_not_reported(observer, vault):
    (archived := vault.inbox / "Read" / "note.md").parent.mkdir()
    notes = [vault.inbox / f"{number}.md" for number in range(3)]
    for note in notes:
        note.touch()
    reports = []
    with watching_operator_files(vault, lambda: reports.append(None)):
        # Each deletion gives one report. Waiting for it shows that the observer has caught up, with no need to sleep.
        for deleted, note in enumerate(notes, 1):
            for path in (vault.inbox / "old.md", vault.current_state):
                path.read_text()
            for path in (vault.scratch, vault.plan, vault.rules, vault.dashboard, archived):
                path.write_text("Changed." * deleted)
            note.unlink()
            wait_for(lambda deleted=deleted: len(reports) >= deleted)
    assert len(reports) == len(notes)


def test_an_inbox_that_is_made_later_is_watched(tmp_path, monkeypatch):
    monkeypatch.setattr(file_watcher, "POLL_SECONDS", 0.01)
    vault, changed = Vault(tmp_path.resolve()), threading.Event()
    with watching_operator_files(vault, changed.set):
        vault.inbox.mkdir(parents=True)
        (vault.inbox / "new.md").write_text("New.")
        wait_for(changed.is_set)


def test_its_threads_end_even_if_the_run_fails(observer, vault):
    before = set(threading.enumerate())
    with pytest.raises(RuntimeError, match="The run failed"), watching_operator_files(vault, lambda: None):
        started = set(threading.enumerate()) - before
        raise RuntimeError("The run failed.")
    assert started
    wait_for(lambda: not any(thread.is_alive() for thread in started))
