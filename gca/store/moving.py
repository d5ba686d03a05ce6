"""Moves a vault's store to another folder. A crash at any moment leaves one whole store that the vault can find."""

import json
from contextlib import suppress
from pathlib import Path

from gca.errors import BadInput
from gca.store.layout import DEFAULT_FOLDER, POINTER, Store, point_to
from gca.util.files import copy_folder, empty_folder, is_temporary, write_atomically


def move_store(vault_root: Path, to: Path | None) -> Store:
    """Make sure that the vault's store is in the folder `to`, or in its default folder if that is None.

    The new folder is marked, the files are copied, the pointer is changed, the originals are deleted, and the mark is
    removed. The mark lets a later call finish a move that was interrupted.
    """
    default, now = vault_root / DEFAULT_FOLDER, Store.of_vault(vault_root)
    wanted = Store(to or default)
    _delete_originals(vault_root, now)
    if wanted != now:
        if wanted.root != default and not _is_free(wanted, vault_root, now):
            raise BadInput(f"The store cannot move to {wanted.root}. Name a new or empty folder in `store`.")
        write_atomically(wanted.move_in_progress, json.dumps([str(vault_root), str(now.root)]))
        empty_folder(wanted.root, keep=(wanted.move_in_progress, default / POINTER))
        if now.root.is_dir():
            copy_folder(now.root, wanted.root)
    point_to(vault_root, wanted)
    _delete_originals(vault_root, wanted)
    wanted.hide_local_files_from_git()
    return wanted


def take_own_copy(vault_root: Path) -> None:
    """Give a copied vault a copy of the original's store, in its default folder. The original's is only read."""
    shared, own = Store.of_vault(vault_root), Store(vault_root / DEFAULT_FOLDER)
    empty_folder(own.root, keep=(own.root / POINTER,))
    copy_folder(shared.root, own.root)
    for path in (own.temp_pointer, own.search_index):  # These name the original's folders.
        path.unlink(missing_ok=True)
    point_to(vault_root, own)


def _is_free(wanted: Store, vault_root: Path, now: Store) -> bool:
    """Tell whether `wanted` is empty, or holds only an interrupted copy of `now`."""
    if now.root in wanted.root.parents:
        return False
    is_empty = not wanted.root.exists() or all(map(is_temporary, wanted.root.iterdir()))
    return is_empty or _moved_from(vault_root, wanted) == now.root


def _delete_originals(vault_root: Path, store: Store) -> None:
    old = _moved_from(vault_root, store)
    if old and old.is_dir() and not store.root.is_relative_to(old):
        empty_folder(old, keep=(vault_root / DEFAULT_FOLDER / POINTER,))
    store.move_in_progress.unlink(missing_ok=True)


def _moved_from(vault_root: Path, store: Store) -> Path | None:
    with suppress(FileNotFoundError, ValueError):
        vault, old = json.loads(store.move_in_progress.read_bytes())
        if vault == str(vault_root):
            return Path(old)
    return None
