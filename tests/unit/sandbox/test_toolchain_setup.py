import os
import shutil

import pytest

from gca.sandbox.access import Access, credential_paths
from gca.sandbox.protected import Protected
from gca.sandbox.toolchain_setup import ToolchainSetup
from tests.support.harness import tree
from tests.toolchains.registry import write

CRATE = "registry/cache/company/a-1.crate"
INDEX = "registry/index/company/.cache/1/a"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home/.cache"))
    (tmp_path / "home/.cache").mkdir(parents=True)
    return tmp_path / "home"


def set_up(home, *markers, environment=(), writable=(), hidden=(), mounts=True, network=True, work=None):
    work = work or home.parent / "work"
    write(work, dict.fromkeys(markers, ""))
    access = Access(work, work / "vault", work, Protected(work, (), work / "vault"), has_mounts=mounts)
    access.set_rule("hide", *credential_paths(), *hidden)
    access.set_rule("write", work, home / ".cache", *writable)
    setup = ToolchainSetup(access, dict(environment), home.parent / "copies", writable, hidden, network)
    setup.apply()
    return setup


def test_downloads_are_shared_and_follow_the_users_folder(home):
    write(home / ".cargo", {CRATE: "crate", INDEX: "one", "config.toml": "", "bin/cargo": ""})
    folder = home / ".cache/gca/cargo"
    assert set_up(home, "native/lib/Cargo.toml").variables["CARGO_HOME"] == str(folder)
    assert tree(folder) == {CRATE: b"crate", INDEX: b"one", "config.toml": b""}
    assert [(folder / name).is_symlink() for name in (CRATE, INDEX)] == [True, False]

    shutil.rmtree(home / ".cargo/registry/cache")
    (home / ".cargo/config.toml").unlink()
    (home / ".cargo" / INDEX).write_text("two")
    os.utime(folder / INDEX, (0, 0))
    set_up(home)
    assert tree(folder) == {INDEX: b"two"}
    assert not any(path.is_symlink() for path in folder.rglob("*"))


@pytest.mark.parametrize("link", ["gca", "gca/cargo", "gca/cargo/registry/cache/company", f"gca/cargo/{INDEX}"])
def test_a_link_in_the_cache_is_not_written_through(home, link):
    write(home, {f".cargo/{CRATE}": "crate", f".cargo/{INDEX}": "one", ".cargo/config.toml": "", "own/file": "mine"})
    (home / ".cache" / link).parent.mkdir(parents=True, exist_ok=True)
    (home / ".cache" / link).symlink_to(home / ("own/file" if link.endswith(INDEX) else "own"))
    set_up(home, "Cargo.toml")
    assert os.listdir(home / "own") == ["file"]  # noqa: PTH208
    assert (home / "own/file").read_text() == "mine"


def test_what_the_user_hides_is_neither_copied_nor_replaced(home):
    write(home, {f".cargo/{INDEX}": "one", ".npmrc": "registry=x"})
    setup = set_up(home, "Cargo.toml", hidden=[home / ".cargo/registry", home / ".npmrc"])
    assert (tree(home / ".cache"), setup.access.shown_instead) == ({}, {})


def test_a_home_that_the_user_made_writable_is_used_as_it_is(home):
    write(home, {".cargo/config.toml": 'token = "x"', ".npmrc": "registry=x"})
    setup = set_up(home, "Cargo.toml", writable=[home / ".cargo", home / ".npm", home / "go"])
    assert not {"CARGO_HOME", "npm_config_cache", "GOPATH", "GOMODCACHE"} & setup.variables.keys()
    assert list(setup.access.shown_instead) == [home / ".npmrc"]


def test_cargo_does_not_read_its_configuration_twice(home):
    write(home, {".cargo/config.toml": ""})
    set_up(home, "Cargo.toml", work=home / "projects/app")
    assert tree(home / ".cache") == {}


def test_maven_keeps_its_options_and_can_rewrite_the_users_own_builds(home):
    settings = "<s><!-- <localRepository>/x</localRepository> --><localRepository>${user.home}/m</localRepository></s>"
    write(home, {".m2/settings.xml": settings, "m/a/1/a-1.jar": "", "m/b/1/b-1.jar": ""})
    write(home, {"m/b/maven-metadata-local.xml": ""})
    folder = home / ".cache/gca/maven/repository"
    setup = set_up(home, "pom.xml", environment={"MAVEN_OPTS": "-Xmx1g"})
    assert setup.variables["MAVEN_OPTS"] == f"-Xmx1g -Dmaven.repo.local={folder}"
    assert {path.name: path.is_symlink() for path in folder.rglob("*.jar")} == {"a-1.jar": True, "b-1.jar": False}


def test_go_finds_downloads_under_the_first_entry_of_gopath(home):
    write(home, {"one/pkg/mod/cache/download/a/@v/v1.zip": "zip"})
    set_up(home, "go.mod", environment={"GOPATH": f"{home}/one:{home}/two"})
    assert tree(home / ".cache/gca/go") == {"pkg/mod/cache/download/a/@v/v1.zip": b"zip"}


def test_with_no_network_and_no_marker_the_users_folder_is_read(home):
    assert "CARGO_HOME" not in set_up(home, network=False).variables


def test_without_mounts_npm_is_pointed_at_the_copy(home):
    write(home, {".npmrc": "registry=x\n_auth=y", ".m2/settings.xml": "<password>y</password>"})
    setup = set_up(home, mounts=False)
    (copy,) = setup.access.shown_instead.values()
    assert (setup.variables["npm_config_userconfig"], copy.read_text()) == (str(copy), "registry=x")


def test_a_toolchain_that_cannot_be_moved_gets_a_warning(home):
    assert set_up(home).warnings == []
    assert f"--writable {home}/.nuget" in set_up(home, "App/App.csproj").warnings[0]
