"""Packing loses nothing but the oldest checkpoints over the quota."""

import os
import shutil
import threading
from pathlib import Path

import pytest

from gca.store.packing import Packer
from gca.store.snapshots import NoteSnapshots, object_files
from gca.workspace.comparing import MissingCheckpoint, extras_folder

RELEASED = Path(__file__).parents[2] / "data/release-0.1.0/project/GCA_Vault/.gca/checkpoints"


def packer(checkpoints, quota, *kept):
    return Packer(checkpoints.snapshots, extras_folder(checkpoints.snapshots), quota, set(kept))


def take_versions(checkpoints, count):
    """Take checkpoints of 10 kB each, and return their content by id."""
    versions = {}
    for _ in range(count):
        (checkpoints.workspace / "data").write_bytes(data := os.urandom(10_000))
        versions[checkpoints.take()] = data
    return versions


def readable(checkpoints, versions):
    return [
        number
        for number, (key, data) in enumerate(versions.items())
        if checkpoints.snapshots.content(key, "data") == data
    ]


def test_the_oldest_go_first_and_notes_stay(project):
    project.sh("touch .GIT")  # git cannot hold this file, so each checkpoint has a label.
    checkpoints = project.checkpoints()
    versions = take_versions(checkpoints, 7)
    (note := project.store.root.parent / "note").write_text("fact")
    notes = NoteSnapshots(project.store, note.parent).take_of(note)
    ids = list(versions)
    project.sh(f"cd {project.store.checkpoints}; mkdir packing-x; touch objects/pack/{{tmp_pack_x,pack-x.keep}}")

    assert not packer(checkpoints, 100_000).is_due()
    assert packer(checkpoints, 60_000).is_due()
    packer(checkpoints, 60_000, ids[0]).run()
    assert readable(checkpoints, versions) == [0, 4, 5, 6]
    assert checkpoints.snapshots.content(notes, "note") == b"fact"
    assert len({path.stem for path in project.store.checkpoints.glob("objects/*/*")}) == 1
    checkpoints.snapshots.git("fsck", "--full")
    for action in (lambda: checkpoints.changes(ids[0], ids[1]), lambda: project.restore(ids[1])):
        with pytest.raises(MissingCheckpoint, match="checkpoint_quota"):
            action()

    packer(checkpoints, 1, ids[0]).run()
    assert readable(checkpoints, versions) == [0, 6]
    assert not packer(checkpoints, 1, ids[0]).is_due()


def test_a_released_store_loses_nothing(project):
    shutil.copytree(RELEASED, project.store.checkpoints)
    checkpoints = project.checkpoints()
    listing = ("cat-file", "--batch-all-objects", "--batch-check")
    before = set(checkpoints.snapshots.git(*listing).splitlines())
    (empty := project.store.checkpoints / "objects" / "00" / ("0" * 37 + "1")).parent.mkdir()
    empty.touch()
    take_versions(checkpoints, 2)
    packer(checkpoints, 1).run()
    assert before < set(checkpoints.snapshots.git(*listing).splitlines())
    assert all(path.parent.name == "pack" for path in object_files(project.store.checkpoints))


def test_packing_waits_for_a_reader_and_keeps_what_is_taken_meanwhile(project, monkeypatch):
    checkpoints = project.checkpoints()
    versions = take_versions(checkpoints, 4)
    ids, packing, waiting = list(versions), packer(checkpoints, 1), threading.Event()
    wait = packing.cancelled.wait
    monkeypatch.setattr(packing.cancelled, "wait", lambda seconds: waiting.set() or wait(0.01))
    thread = threading.Thread(target=packing._repack, args=[set(ids[:3])])
    with checkpoints.read_only() as view:
        thread.start()
        assert waiting.wait(60)
        (project.root / "data").write_bytes(versions[ids[0]])
        assert checkpoints.take() == ids[0]
        (project.root / "data").rename(project.root / "moved")
        (project.root / "moved").write_bytes(versions[ids[1]])
        latest = checkpoints.take()
        assert readable(view, versions) == [0, 1, 2, 3]
    thread.join()
    assert readable(checkpoints, versions) == [0, 3]
    assert checkpoints.snapshots.content(latest, "moved") == versions[ids[1]]
    checkpoints.require(ids[0])
