"""Keeps a check from reading a cache that an agent wrote, because a tool may run a cache in place of its source.

A cached file is trusted only while it is as the baseline left it. Others are removed before each check, so a check
compiles only what has changed since the baseline.
"""

import json
import os
import re
import shutil
import stat
import string
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gca.sandbox.access import Access, cache_folder
from gca.sandbox.guard import printable
from gca.sandbox.pins import signature
from gca.sandbox.protected import TOOL_FOLDERS
from gca.store.layout import Store
from gca.util.files import write_atomically

BYTECODE = "__pycache__"
# Each table maps the name of a cache to a pattern for its tool's files. The pattern is empty if the cache is one file.
ANYWHERE_IN_WORKSPACE = {
    BYTECODE: r"[^/]+\.[^/]+\.pyc",
    ".mypy_cache": r"\d+\.\d+/.+",
    ".ruff_cache": r"(\d[\d.]*|content)/.+",
    ".eslintcache": "",
    ".stylelintcache": "",
}
# These folders also hold downloads and installed code, so only the caches that are named here are cleared.
IN_FOLDER = {
    ".pytest_cache": {"v": r"cache/\w+"},
    "node_modules": {".vitest": ".+"},
    "node_modules/.vite": {"vitest": ".+"},
    "node_modules/.cache": dict.fromkeys(
        ("@babel", "ava", "babel-loader", "eslint", "jiti", "nyc", "prettier", "webpack"), ".+"
    ),
}
IN_USER_CACHE = {"black": r"[^/]+/cache\.[^/]*pickle", "pylint": r"[^/]+\.stats"}


def _in_temp_folder(user: int) -> dict[str, str]:
    in_base_36 = ""
    rest = user
    while rest or not in_base_36:
        rest, digit = divmod(rest, 36)
        in_base_36 = (string.digits + string.ascii_lowercase)[digit] + in_base_36
    return {
        f"jest_{in_base_36}": r"(jest-transform-cache|haste-map|perf-cache)-.+",
        f"tsx-{user}": r"\d+-[0-9a-f]+",
        f"v8-compile-cache-{user}": r".+\.(BLOB|MAP)",
        "node-compile-cache": r"v\d[^/]*/[0-9a-f]+",
    }


Trusted = dict[str, list[int]]


class Cache(NamedTuple):
    folder: str
    name: str
    pattern: str
    descriptor: int
    """This is the open `folder`. Files are removed through it, so that a job cannot redirect a removal with a link."""


class CheckCaches:
    def __init__(self, access: Access, store: Store) -> None:
        self._access, self._store = access, store

    @contextmanager
    def for_baseline(self) -> Iterator[dict[str, str]]:
        """Yield the variables for the baseline's commands. No agent has worked yet, so what they leave is trusted."""
        store = self._store
        shutil.rmtree(store.baseline_caches, ignore_errors=True)
        with self._private_folder():
            yield self._variables(private_bytecode=False)
            store.private_caches.rename(store.baseline_caches)
        trusted: Trusted = {}
        for cache in self._caches():
            with suppress(OSError):
                trusted |= {path: mark for path, mark, _, _ in _cached_files(cache)}
        write_atomically(store.trusted_caches, json.dumps(trusted))

    @contextmanager
    def for_check(
        self, project_files: Collection[str], *, jobs_running: bool
    ) -> Iterator[tuple[dict[str, str], list[str]]]:
        """Remove what is not trusted. Yield the variables for the commands, and the caches that could not be cleared.

        `project_files`, whose names are relative to the workspace, are never removed. Nor is a link to a folder that
        was there at the baseline. If that leaves bytecode that is not trusted, Python is given a private cache.

        A job may be using a cache folder, and could write to it again. So while one runs, such folders are left as they
        are, and the commands get empty ones if the sandbox can arrange that. No process needs bytecode to stay.
        """
        trusted, not_cleared, to_hide = self._load_trusted(), [], []
        top, private_bytecode = f"{self._access.workspace}/", jobs_running
        for cache in self._caches():
            if jobs_running and cache.name != BYTECODE and _is_folder(cache.name, cache.descriptor):
                if self._access.has_mounts:  # bubblewrap puts an empty, writable folder in place of a hidden one.
                    to_hide.append(Path(cache.folder, cache.name))
                continue
            try:
                for path, mark, file_name, parent in _cached_files(cache):
                    as_at_baseline = trusted.get(path) == mark
                    if as_at_baseline and mark:
                        continue
                    if as_at_baseline or path.removeprefix(top) in project_files:
                        private_bytecode |= cache.name == BYTECODE
                    else:
                        with suppress(FileNotFoundError):
                            os.unlink(file_name, dir_fd=parent)
            except OSError:
                not_cleared.append(printable(f"{cache.folder}/{cache.name}".removeprefix(top)))
        with self._access.hiding(*to_hide), self._private_folder():
            yield self._variables(private_bytecode=private_bytecode), not_cleared

    @contextmanager
    def _private_folder(self) -> Iterator[None]:
        """Copy the baseline's private caches. In the sandbox, only commands started in the block can write the copy."""
        folder = self._store.private_caches
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        if self._store.baseline_caches.is_dir():
            shutil.copytree(self._store.baseline_caches, folder, symlinks=True, dirs_exist_ok=True)
        try:
            with self._access.temporarily("write", folder):
                yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _variables(self, *, private_bytecode: bool) -> dict[str, str]:
        """mypy always gets a private cache, because any run of it rewrites the cache, and it is slow without one."""
        folder = self._store.private_caches
        variables = {"MYPY_CACHE_DIR": str(folder / "mypy"), "RUFF_CACHE_DIR": str(folder / "ruff")}
        if private_bytecode or os.environ.get("PYTHONPYCACHEPREFIX"):
            variables["PYTHONPYCACHEPREFIX"] = str(folder / "python")
        if os.environ.get("NODE_COMPILE_CACHE"):
            variables["NODE_COMPILE_CACHE"] = str(folder / "node")
        return variables

    def _load_trusted(self) -> Trusted:
        """If the record is missing or damaged, nothing is trusted, which only makes a check slower."""
        try:
            trusted = json.loads(self._store.trusted_caches.read_text())
        except (OSError, ValueError):
            return {}
        return trusted if isinstance(trusted, dict) else {}

    def _caches(self) -> Iterator[Cache]:
        access = self._access
        left_alone = {str(path) for path in (access.vault, self._store.root, *access.hidden)}
        for folder, folders, files, descriptor in _walk(str(access.workspace)):
            place = next((place for place in IN_FOLDER if folder.endswith(f"/{place}")), None)
            known = IN_FOLDER[place] if place else ANYWHERE_IN_WORKSPACE
            yield from (Cache(folder, name, known[name], descriptor) for name in known.keys() & (folders + files))
            folders[:] = [
                name
                for name in folders
                if name not in known and f"{folder}/{name}" not in left_alone
                if (f"{place}/{name}" in IN_FOLDER if place else not self._is_installed_code(folder, name))
            ]
        for top, known in ((access.temp, _in_temp_folder(os.getuid())), (cache_folder().resolve(), IN_USER_CACHE)):
            for folder, folders, _, descriptor in _walk(str(top)):
                yield from (Cache(folder, name, known[name], descriptor) for name in known.keys() & folders)
                folders.clear()

    def _is_installed_code(self, folder: str, name: str) -> bool:
        """Tell whether a folder belongs to a tool, and holds no protected file."""
        if name == "node_modules" or (name not in TOOL_FOLDERS and name != "site-packages"):
            return False
        path = Path(folder, name)
        return not any(path.is_relative_to(p) or p.is_relative_to(path) for p in self._access.protected.read_only_paths)


def _walk(top: str) -> Iterator[tuple[str, list[str], list[str], int]]:
    with suppress(FileNotFoundError, PermissionError):
        yield from os.fwalk(top)


def _is_folder(name: str, descriptor: int) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(name, dir_fd=descriptor).st_mode)
    except OSError:
        return False


def _cached_files(cache: Cache) -> Iterator[tuple[str, list[int], str, int]]:
    """Yield each of the tool's files in a cache as its path, its mark, its name and a descriptor of its folder.

    A link to a folder counts whatever its name is, because the tool could find files through it.

    The mark changes when the file does. For bytecode it also changes with the source, because Python compares only the
    source's size and mtime, and an agent can set both.
    """

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    folder, name, pattern, descriptor = cache
    if not _is_folder(name, descriptor):
        if not (mark := _mark(name, descriptor)) or not pattern:
            yield f"{folder}/{name}", mark, name, descriptor
        return
    for inner, folders, files, parent in os.fwalk(name, onerror=fail, dir_fd=descriptor):
        of_tool = [file for file in files if re.fullmatch(pattern, f"{inner}/{file}".removeprefix(f"{name}/"))]
        for file in (*of_tool, *(link for link in folders if not _is_folder(link, parent))):
            if (mark := _mark(file, parent)) and name == BYTECODE:
                mark += _mark(f"{file.partition('.')[0]}.py", descriptor)
            yield f"{folder}/{inner}/{file}", mark, file, parent


def _mark(name: str, descriptor: int) -> list[int]:
    """Return a file's signature. A link to a folder gets an empty mark, because the files in that can change."""
    try:
        info = os.stat(name, dir_fd=descriptor)
        return [] if stat.S_ISDIR(info.st_mode) else list(signature(info))
    except OSError:
        return []
