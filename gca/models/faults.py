"""Sorts what providers say went wrong into the few kinds that the core acts on."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from gca.core.schema.messages import Fault, FaultKind
from gca.core.text import clean, one_line

_BILLING = re.compile(
    r"insufficient_quota|spend_limit|usage_limit|usage limits|credit.balance|billing_(not_active|error|hard_limit)"
)
_THROTTLED = re.compile(r"rate.?limit|overloaded|slow_down|throttl|too many (requests|tokens, please wait)")
_OVERFLOW = re.compile(
    r"context_length_exceeded|prompt is too long|input is too long|exceed context limit|maximum context length"
    r"|exceeds the (available )?context|context size has been exceeded|exceed_context_size"
)
_TOO_LARGE = re.compile(r"request too large.{0,300}limit \d")  # than a whole minute's allowance, so waiting cannot help
_COUNTS_OUTPUT = re.compile(r"request too large|max_tokens|in the completion|output tokens")
_STALE = re.compile(r"invalid_encrypted_content|bound to a different conversation|invalid .?signature.? in .?thinking")
_INVALID = re.compile(r"invalid_(request|prompt)|data_residency")
_LIMIT = re.compile(
    r"(?:tokens > |\d \+ \d{1,9} > |maximum context length is |available context size \(|\): limit )(\d[\d,]*)"
)


def classify(status: int | None, body: object, headers: Mapping[str, str] | None = None) -> Fault:
    """`status` is None or 200 for an error inside a stream."""
    text = str(body).lower()
    kind = _kind(status or 200, text)
    message = one_line(clean(_message(body)), 400)
    limit = _LIMIT.search(text) if kind == "overflow" else None
    return Fault(
        kind,
        f"HTTP {status}: {message}" if status and status != 200 else message,
        _retry_after(headers or {}),
        int(limit[1].replace(",", "")) if limit else None,
        counts_output=bool(limit and _COUNTS_OUTPUT.search(text)),
    )


def _kind(status: int, text: str) -> FaultKind:
    # Order matters: billing errors arrive as 429s, and throttling can be worded like an overflow.
    if status == 402 or _BILLING.search(text):
        return "billing"
    if "misalignment_policy" in text:
        return "policy"
    if _TOO_LARGE.search(text):
        return "overflow"
    if status in (401, 403) or "authentication_error" in text:
        return "key"
    if status in (429, 502, 503, 504, 529) or _THROTTLED.search(text):
        return "busy"
    if status == 413 or _OVERFLOW.search(text):
        return "overflow"
    if status in (404, 405, 501) or re.search(r"model_not_found|not a valid model", text):
        return "not_found"
    if _STALE.search(text):
        return "stale"
    if status in (408, 409, 499) or status >= 500 or (status == 200 and not _INVALID.search(text)):
        return "broken"
    return "rejected"


def _message(body: object) -> str:
    if isinstance(body, dict):
        if isinstance(stop := body.get("misalignment"), dict) and stop.get("detailed_explanation"):
            return str(stop["detailed_explanation"])
        return _message(body.get("error") or body.get("message") or body.get("detail") or str(body))
    return str(body or "no reason given")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except ValueError:
        return None
