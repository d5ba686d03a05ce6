"""Keeps a check from reading a cache that an agent wrote, because a tool may run a cache in place of its source.

A cached file is trusted only while it is as the baseline left it. Others are removed before each check, so a check
compiles only what has changed since the baseline.
"""

import json
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gca.sandbox.access import Access, cache_folder
from gca.sandbox.guard import printable
from gca.sandbox.pins import signature
from gca.sandbox.protected import TOOL_FOLDERS
from gca.store.layout import Store
from gca.util.files import write_atomically

BYTECODE = "__pycache__"
# These are caches wherever they are in the workspace.
IN_WORKSPACE = {BYTECODE, ".pytest_cache", ".mypy_cache", ".ruff_cache", ".eslintcache", ".stylelintcache"}
IN_NODE_MODULES = {".cache", ".vite", ".vitest"}
# These are caches at the top of the temp folder and of the user's cache folder. jest adds the user's id, in base 36.
IN_SHARED_FOLDERS = re.compile(
    r"jest|jest_(?P<user>[0-9a-z]+)|tsx-\d+|node-compile-cache|v8-compile-cache(-\d+)?|black|pylint"
)
# These keep a cache out of git and out of backups. A tool may write them only when it makes the folder.
MARKERS = {".gitignore", "CACHEDIR.TAG"}

Trusted = dict[str, list[int]]


class CheckCaches:
    def __init__(self, access: Access, store: Store) -> None:
        self._access, self._store = access, store

    @contextmanager
    def for_baseline(self) -> Iterator[dict[str, str]]:
        """Yield the variables for the baseline's commands. No agent has worked yet, so what they leave is trusted."""
        store = self._store
        shutil.rmtree(store.baseline_caches, ignore_errors=True)
        with self._private_folder(()):
            yield self._variables(jobs_running=False)
            store.private_caches.rename(store.baseline_caches)
        trusted: Trusted = {}
        for folder, name, descriptor in self._caches():
            with suppress(OSError):
                trusted |= {path: mark for path, mark, _, _ in _cached_files(folder, name, descriptor)}
        write_atomically(store.trusted_caches, json.dumps(trusted))

    @contextmanager
    def for_check(self, *, jobs_running: bool) -> Iterator[tuple[dict[str, str], list[str]]]:
        """Remove what is not trusted. Yield the variables for the commands, and the caches that could not be cleared.

        A job could write to a cache again. So while one runs, the commands get caches that it cannot reach.
        """
        trusted, not_cleared, to_hide = self._load_trusted(), [], []
        for folder, name, descriptor in self._caches():
            try:
                for path, mark, file_name, parent in _cached_files(folder, name, descriptor):
                    if not mark or trusted.get(path) != mark:
                        with suppress(FileNotFoundError):
                            os.unlink(file_name, dir_fd=parent)
            except OSError:
                not_cleared.append(printable(f"{folder}/{name}".removeprefix(f"{self._access.workspace}/")))
            # bubblewrap puts an empty, writable folder in place of one that is hidden.
            if jobs_running and self._access.has_mounts and name != BYTECODE and _is_folder(name, descriptor):
                to_hide.append(Path(folder, name))
        with self._private_folder(tuple(to_hide)):
            yield self._variables(jobs_running=jobs_running), not_cleared

    @contextmanager
    def _private_folder(self, to_hide: tuple[Path, ...]) -> Iterator[None]:
        """Copy the baseline's private caches. In the sandbox, only commands started in the block can write the copy."""
        access, folder = self._access, self._store.private_caches
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        if self._store.baseline_caches.is_dir():
            shutil.copytree(self._store.baseline_caches, folder, symlinks=True, dirs_exist_ok=True)
        rules = access.rules
        try:
            access.set_rule("hide", *to_hide)
            access.set_rule("write", folder)
            yield
        finally:
            access.rules = rules
            shutil.rmtree(folder, ignore_errors=True)

    def _variables(self, *, jobs_running: bool) -> dict[str, str]:
        """mypy always gets a private cache, because any run of it rewrites the cache, and it is slow without one."""
        folder = self._store.private_caches
        variables = {"MYPY_CACHE_DIR": str(folder / "mypy"), "RUFF_CACHE_DIR": str(folder / "ruff")}
        if jobs_running or os.environ.get("PYTHONPYCACHEPREFIX"):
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

    def _caches(self) -> Iterator[tuple[str, str, int]]:
        """Yield each cache as its folder, its name and an open descriptor of the folder.

        Files are removed through descriptors, so that a link which a job makes meanwhile cannot redirect the removal.
        """
        access = self._access
        left_alone = {str(path) for path in (access.vault, self._store.root, *access.hidden)}
        for folder, folders, files, descriptor in _walk(str(access.workspace)):
            if folder.endswith("/node_modules"):
                caches, is_searched = IN_NODE_MODULES, False
            else:
                caches, is_searched = IN_WORKSPACE, True
            yield from ((folder, name, descriptor) for name in caches.intersection(folders + files))
            folders[:] = [
                name
                for name in folders
                if is_searched and name not in caches and f"{folder}/{name}" not in left_alone
                if not self._is_installed_code(folder, name)
            ]
        for top in (access.temp, cache_folder().resolve()):
            for folder, folders, _, descriptor in _walk(str(top)):
                yield from ((folder, name, descriptor) for name in folders if _is_shared_cache(name))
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


def _is_shared_cache(name: str) -> bool:
    found = IN_SHARED_FOLDERS.fullmatch(name)
    return bool(found and (not found["user"] or int(found["user"], 36) == os.getuid()))


def _is_folder(name: str, descriptor: int) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(name, dir_fd=descriptor).st_mode)
    except OSError:
        return False


def _cached_files(folder: str, name: str, descriptor: int) -> Iterator[tuple[str, list[int], str, int]]:
    """Yield each file of a cache as its path, its mark, its name and a descriptor of its folder.

    The mark changes when the file does. For bytecode it also changes with the source, because Python compares only the
    source's size and mtime, and an agent can set both.
    """

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    if not _is_folder(name, descriptor):
        yield f"{folder}/{name}", _mark(name, descriptor), name, descriptor
        return
    for inner, folders, files, parent in os.fwalk(name, onerror=fail, dir_fd=descriptor):
        for file in {*files, *(link for link in folders if not _is_folder(link, parent))} - MARKERS:
            source = _mark(f"{file.partition('.')[0]}.py", descriptor) if name == BYTECODE else []
            yield f"{folder}/{inner}/{file}", _mark(file, parent) + source, file, parent


def _mark(name: str, descriptor: int) -> list[int]:
    """Return a file's signature. A link to a folder gets an empty mark, because the files in that can change."""
    try:
        info = os.stat(name, dir_fd=descriptor)
        return [] if stat.S_ISDIR(info.st_mode) else list(signature(info))
    except OSError:
        return []
