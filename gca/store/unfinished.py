"""Records a command that takes several steps, from before its first change until after its last.

If the command is interrupted, the record stays. `gca status` then names it, and `commands/recovery.py` finishes it.
"""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from gca.core.schema.mission import Objective
from gca.errors import DamagedStore
from gca.store.layout import Store
from gca.util.files import write_atomically


class Restoring(msgspec.Struct, tag="restore"):
    target: str
    save_point: str
    """The name under which the mission was saved before any file changed."""
    old_checkpoint: str
    new_checkpoint: str


class Amending(msgspec.Struct, tag="amend"):
    more: Objective


class Moves(msgspec.Struct):
    """Each dict maps a path to its new path. Both are relative, so they stay right if the vault or the store moves."""

    in_vault: dict[str, str] = {}
    in_store: dict[str, str] = {}


class Starting(msgspec.Struct, tag="start"):
    """A new mission is being set up. `moves` archive the last one."""

    objective: str
    flags: dict[str, Any]
    moves: Moves


class Unarchiving(msgspec.Struct, tag="unarchive"):
    """A new mission could not start, so the last one is being put back."""

    moves: Moves


class Forking(msgspec.Struct, tag="fork"):
    """This is recorded in the new vault's store."""

    original: str
    generation: int


Unfinished = Restoring | Amending | Starting | Unarchiving | Forking


@contextmanager
def recorded(store: Store, command: Unfinished) -> Iterator[None]:
    """Keep the record while the block runs. If the block raises, the record stays."""
    # The standard encoder is used, because it can write a file name that is not valid UTF-8.
    write_atomically(store.unfinished_command, json.dumps(msgspec.to_builtins(command, enc_hook=str)))
    yield
    store.unfinished_command.unlink()


def unfinished_command(store: Store) -> Unfinished | None:
    path = store.unfinished_command
    try:
        command: Unfinished = msgspec.convert(json.loads(path.read_bytes()), Unfinished)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        raise DamagedStore(f"{path} is damaged. Delete it, and give the interrupted command again.") from error
    return command


def describe(command: Unfinished) -> str:
    match command:
        case Restoring():
            return f"`gca restore {command.target}`"
        case Amending():
            return "`gca amend`"
        case Starting() | Unarchiving():
            return "the start of a new mission"
        case Forking():
            return f"`gca fork --generation {command.generation} --vault {shlex.quote(command.original)}`"
