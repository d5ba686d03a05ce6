"""Sizing and clipping of text."""

import re
from collections.abc import Iterable
from functools import lru_cache

BYTES_PER_TOKEN = 4
MAX_CACHED = 50_000

# Roughly where a BPE vocabulary splits. Hashes, tables of numbers and CJK are far denser than bytes suggest.
_PIECE = re.compile(r"[A-Za-z][a-z]{0,9}|[0-9]{1,3}|[!-/:-@\[-`{-~]{1,3}|[\u0080-\u07ff]{1,3}|[^ -~\s]|\n+")
_SURROGATE = re.compile("[\ud800-\udfff]")


def estimate(text: str) -> int:
    """Tokens in `text`, before calibration."""
    return _estimate(text) if len(text) < MAX_CACHED else _estimate.__wrapped__(text)


@lru_cache(maxsize=64)  # a result, or a prompt, is sized several times over
def _estimate(text: str) -> int:
    return max(-(-len(text.encode()) // BYTES_PER_TOKEN), len(_PIECE.findall(text)))


def clean(text: str) -> str:
    """Replace what an SDK or the journal cannot encode."""
    return _SURROGATE.sub("\ufffd", text.replace("\0", "\ufffd"))


def split(text: str, tokens: int) -> tuple[str, str]:
    """The head and tail of `text` that fit in `tokens`. Text that fits is all head."""
    if len(text) <= tokens * BYTES_PER_TOKEN and estimate(text) <= tokens:
        return text, ""
    keep = max(0, min(tokens * BYTES_PER_TOKEN, len(text) - 1)) // 2
    while keep and (size := estimate(text[:keep]) + estimate(text[-keep:])) > tokens:
        keep = min(keep - 1, keep * tokens // size)
    head, tail = text[:keep], text[len(text) - keep :]
    # Whole lines read better, if they cost little.
    if (end := head.rfind("\n")) > keep // 2:
        head = head[: end + 1]
    if 0 <= (start := tail.find("\n")) < keep // 2:
        tail = tail[start + 1 :]
    return head, tail


def clip(text: str, tokens: int) -> str:
    head, tail = split(text, tokens)
    return text if head == text else f"{head}[…]{tail}"


def one_line(text: str, width: int) -> str:
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def quote(text: str) -> str:
    """Fence text that has a line like a heading, so that it cannot pose as a section of a prompt."""
    if not re.search(r"(?m)^\s*(#+\s|```)", text):
        return text
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"\n{fence}\n{text}\n{fence}"


def take(items: Iterable[str], tokens: int) -> list[str]:
    """The leading items that fit in `tokens`."""
    taken = []
    for item in items:
        tokens -= estimate(item) + 1
        if tokens < 0:
            break
        taken.append(item)
    return taken
