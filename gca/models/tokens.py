"""Counts tokens with tiktoken where its vocabulary is already on disk. It is never downloaded."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gca.core.text import estimate

VOCABULARY = "o200k_base"
CACHE_NAME = "fb374d419588a4632f3f557e76b4b70aebbca790"
SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
CHUNK = 20_000  # a very long run of whitespace overflows tiktoken's pattern


def token_counter() -> Callable[[str], int]:
    if not _at_hand():
        return estimate
    import tiktoken

    return counter_for(tiktoken.get_encoding(VOCABULARY))


def counter_for(encoding: Any) -> Callable[[str], int]:
    def count(text: str) -> int:
        return sum(len(encoding.encode(text[i : i + CHUNK], disallowed_special=())) for i in range(0, len(text), CHUNK))

    return count


def _at_hand() -> bool:
    """tiktoken fetches the vocabulary, with no time-out, unless the cached file is exactly right."""
    default = os.environ.get("DATA_GYM_CACHE_DIR", str(Path(tempfile.gettempdir(), "data-gym-cache")))
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", default)
    try:
        return bool(folder) and hashlib.sha256(Path(folder, CACHE_NAME).read_bytes()).hexdigest() == SHA256
    except OSError:
        return False
