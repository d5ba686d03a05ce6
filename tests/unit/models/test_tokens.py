"""Counting tokens."""

import tiktoken

from gca.core.text import estimate
from gca.models import tokens


def test_tiktoken_is_used_only_when_its_vocabulary_is_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    (tmp_path / tokens.VOCABULARY_FILE_NAME).write_text("half a download")
    assert tokens.token_counter() is estimate

    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding(
        "bytes", pat_str=r"\s+|\S+", mergeable_ranks=ranks, special_tokens={"<|endoftext|>": 256}
    )
    assert tokens.counter_for(encoding)("<|endoftext|>" + " " * 50_000) == 50_013
