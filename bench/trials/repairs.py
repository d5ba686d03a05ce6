"""Missions that ask for an old release of a library to be brought up to the tests of a newer one."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from bench.trials import workspace

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
PYTEST = "-m pytest -q --tb=no -p no:cacheprovider"
RULES = (
    "Write real implementations, with no special cases for tests. "
    "Work only from this workspace: use no other copy of the {}."
)


@dataclass(frozen=True)
class Repair:
    package: str
    """The name that pip knows the library by."""
    old: str
    """The release that gives the source."""
    new: str
    """The release that gives the tests."""
    source: str
    """The library's folder in a source distribution. In the workspace it is always under `src/`."""
    tests: str
    """The files and folders in `tests/` that the check runs."""
    needs: tuple[str, ...] = ()
    """What the tests import, besides pytest and the library."""

    @property
    def module(self) -> str:
        return Path(self.source).name

    def check(self, python: str) -> str:
        return " ".join([python, PYTEST, *(f"tests/{name}" for name in self.tests.split())])


CLICK = Repair(
    "click",
    old="8.3.0",
    new="8.5.1",
    source="src/click",
    tests="test_arguments.py test_basic.py test_commands.py test_context.py test_defaults.py test_formatting.py "
    "test_info_dict.py test_options.py test_compat.py test_types",
)
MARSHMALLOW = Repair(
    "marshmallow",
    old="3.26.1",
    new="4.4.0",
    source="src/marshmallow",
    tests="test_context.py test_decorators.py test_deserialization.py test_error_store.py test_exceptions.py "
    "test_fields.py test_options.py test_registry.py test_schema.py test_serialization.py test_utils.py "
    "test_validate.py",
    needs=("simplejson", "tzdata"),
)
TOMLKIT = Repair(
    "tomlkit",
    old="0.10.0",
    new="0.15.0",
    source="tomlkit",
    # test_toml_file.py is left out, because it writes in `tests/`, which is protected.
    tests="test_api.py test_build.py test_items.py test_parser.py test_toml_document.py test_utils.py test_write.py",
)
MORE_ITERTOOLS = Repair("more-itertools", old="10.2.0", new="10.8.0", source="more_itertools", tests="test_more.py")
REPAIRS = (CLICK, MARSHMALLOW, TOMLKIT, MORE_ITERTOOLS)
SIDE_BY_SIDE = (CLICK, MARSHMALLOW, replace(TOMLKIT, old="0.12.0"), MORE_ITERTOOLS)


def make_one(repair: Repair, folder: Path) -> None:
    _lay_out({repair: folder}, folder)
    objective = (
        f"The tests in `tests/` describe the next release of the library in `src/{repair.module}`. "
        f"Change the library until the test files named in the check pass. {RULES.format('library')}"
    )
    workspace.set_up(folder, objective, [repair.check(".venv/bin/python")], ["tests/**", "pyproject.toml"])


def make_several(repairs: Sequence[Repair], folder: Path) -> None:
    _lay_out({repair: folder / repair.package for repair in repairs}, folder)
    names = ", ".join(f"`{repair.package}/`" for repair in repairs)
    objective = (
        f"Each of the folders {names} holds a library in `src/`, and tests in `tests/` that describe its next release. "
        f"Change the libraries until the test files named in the checks pass. {RULES.format('libraries')}"
    )
    verify = [f"cd {repair.package} && {repair.check('../.venv/bin/python')}" for repair in repairs]
    protect = [f"{repair.package}/{glob}" for repair in repairs for glob in ("tests/**", "pyproject.toml")]
    workspace.set_up(folder, objective, verify, protect)


def _lay_out(places: dict[Repair, Path], folder: Path) -> None:
    """Put each library in its place, and make one environment in `folder` that imports them all."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(_fetch, places, places.values()))
    needs = sorted({"pytest", *(name for repair in places for name in repair.needs)})
    workspace.call([sys.executable, "-m", "venv", ".venv"], folder)
    workspace.call([str(folder / ".venv/bin/python"), *PIP[1:], "install", *needs], folder)
    packages = next(folder.glob(".venv/lib/*/site-packages"))
    (packages / "libraries.pth").write_text("".join(f"{place / 'src'}\n" for place in places.values()))


def _fetch(repair: Repair, place: Path) -> None:
    """The newer release's source is deleted with the scratch folder, so that an agent cannot come across it."""
    with tempfile.TemporaryDirectory() as scratch:
        old, new = (_download(repair.package, version, Path(scratch)) for version in (repair.old, repair.new))
        shutil.copytree(old / repair.source, place / "src" / repair.module)
        shutil.copytree(new / "tests", place / "tests")
        shutil.copy(new / "pyproject.toml", place)


def _download(package: str, version: str, scratch: Path) -> Path:
    """Download and unpack a source distribution, and return its top folder."""
    download = ["download", "--no-deps", "--no-binary", package, f"{package}=={version}", "--dest", version]
    workspace.call([*PIP, *download], scratch)
    shutil.unpack_archive(next((scratch / version).iterdir()), scratch / version)
    return next(path for path in (scratch / version).iterdir() if path.is_dir())
