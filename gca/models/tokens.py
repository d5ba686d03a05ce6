"""Counts tokens with tiktoken if its vocabulary is already on disk, and otherwise estimates them.

gca never downloads the vocabulary.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gca.core.text import estimate

VOCABULARY = "o200k_base"
# tiktoken names the cached file after the SHA-1 of the vocabulary's URL, and checks its content against a SHA-256.
VOCABULARY_FILE_NAME = "fb374d419588a4632f3f557e76b4b70aebbca790"
VOCABULARY_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
# Text is encoded in chunks, because a very long run of whitespace overflows the stack of tiktoken's regex engine.
CHUNK_CHARACTERS = 20_000


def token_counter() -> Callable[[str], int]:
    """Return the best available function for counting the tokens in a text."""
    if not _vocabulary_is_cached():
        return estimate
    import tiktoken

    return counter_for(tiktoken.get_encoding(VOCABULARY))


def counter_for(encoding: Any) -> Callable[[str], int]:
    """Return a function that counts tokens with a tiktoken encoding."""

    def count_tokens(text: str) -> int:
        chunks = (text[start : start + CHUNK_CHARACTERS] for start in range(0, len(text), CHUNK_CHARACTERS))
        # With `disallowed_special=()`, a marker such as "<|endoftext|>" is ordinary text instead of an error.
        return sum(len(encoding.encode(chunk, disallowed_special=())) for chunk in chunks)

    return count_tokens


def _vocabulary_is_cached() -> bool:
    """Say whether tiktoken's cache holds an intact vocabulary. If not, tiktoken would download it, with no timeout."""
    # tiktoken chooses its cache folder in this same way, and takes an empty name to mean that there is no cache.
    default_folder = os.environ.get("DATA_GYM_CACHE_DIR", str(Path(tempfile.gettempdir(), "data-gym-cache")))
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", default_folder)
    if not folder:
        return False
    try:
        content = Path(folder, VOCABULARY_FILE_NAME).read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content).hexdigest() == VOCABULARY_SHA256
