import os
import sys
from pathlib import Path

from gca.sandbox.access import Access, credential_paths, shared_writable_folders
from gca.sandbox.programs import bubblewrap, seatbelt
from gca.sandbox.protected import Protected


def test_the_seatbelt_profile_puts_deeper_rules_later(tmp_path):
    workspace, vault = tmp_path / 'a "b"', tmp_path / 'a "b"' / "vault"
    access = Access(workspace, vault, tmp_path / "temp", Protected(workspace, (), vault))
    access.set_rule("write", vault / "scratch", workspace)
    access.set_rule("read", vault)
    profile = seatbelt(access, network=False)[1]
    order = ["(deny file-write*)", '\\"b\\""))', "(deny file-write* (subpath", 'scratch"))']
    assert sorted(order, key=profile.index) == order
    assert "(deny network*)" in profile


def access_in(folder):
    return Access(folder / "work", folder / "vault", folder / "temp", Protected(folder / "work", (), folder / "vault"))


def test_the_seatbelt_profile_denies_the_ways_to_start_a_program_outside_it(tmp_path):
    access = access_in(tmp_path)
    access.set_rule("write", tmp_path)
    access.set_rule("hide", tmp_path / "docker" / "socket")
    profile = seatbelt(access, network=True)[1].splitlines()
    assert {"(deny lsopen)", "(deny appleevent-send)", "(deny file-mount file-unmount)"} <= set(profile)
    assert f'(deny network-outbound (remote unix-socket (subpath "{tmp_path}/docker/socket")))' in profile
    assert f'(deny file-write-unlink (literal "{tmp_path}/docker"))' in profile
    assert "(deny network*)" not in profile


def test_the_sockets_that_start_windows_programs_are_hidden(tmp_path):
    access = access_in(tmp_path)
    access.set_rule("hide", *credential_paths())
    assert access.rule(Path("/run/WSL/410_interop")) == "hide"


def test_on_macos_the_folders_that_ignore_tmpdir_are_writable(monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(os, "confstr", {65537: "/var/folders/x/T/", 65538: "/var/folders/x/C/"}.get)
    expected = ["~/Library/Caches", "~/.cache", "/tmp", "/var/folders/x/T", "/var/folders/x/C"]
    assert shared_writable_folders() == [Path(name).expanduser() for name in expected]


def test_a_writable_path_that_has_become_a_link_is_not_mounted(tmp_path):
    access = access_in(tmp_path)
    access.set_rule("write", tmp_path / "build")
    (tmp_path / "build").symlink_to(tmp_path)
    assert str(tmp_path / "build") not in bubblewrap(access, network=True)
