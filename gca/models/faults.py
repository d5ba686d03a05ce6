"""Sorts the errors that servers report into the few kinds of `Fault` that the core acts on.

Servers disagree about status codes, so the patterns below also search the error's whole body, in lower case.
"""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from gca.core.schema.messages import Fault, FaultKind
from gca.core.text import clean, one_line

MAX_MESSAGE_CHARACTERS = 400

# The account has run out of credit, or has reached a spending limit.
_BILLING = re.compile(
    r"insufficient_quota|spend_limit|usage_limit|usage limits|credit.balance|billing_(not_active|error|hard_limit)"
)
# The error's code or type says that a classifier declined this request, as "cyber_policy" and "invalid_prompt" do.
_REFUSED = re.compile(r"""(?:code|type)['"]: ['"](\w+_policy(?:_violation)?|invalid_prompt|content_filter)['"]""")
# The server is rate-limiting the account or is overloaded, so the same request may succeed later.
_THROTTLED = re.compile(r"rate.?limit|overloaded|slow_down|throttl|too many (requests|tokens, please wait)")
# The request does not fit in the model's window.
_OVERFLOW = re.compile(
    r"context_length_exceeded|prompt is too long|input is too long|exceed context limit|maximum context length"
    r"|exceeds the (available )?context|context size has been exceeded|exceed_context_size"
)
# This one request has more tokens than the account may use in a minute, as in "Request too large for ... (TPM):
# Limit 30000". It is reported as a rate limit, but only a smaller request can succeed.
_EXCEEDS_MINUTE_ALLOWANCE = re.compile(r"request too large.{0,300}limit \d")
# The server does not have the model.
_UNKNOWN_MODEL = re.compile(r"model_not_found|not a valid model")
# The server no longer accepts the thinking that an earlier reply in this context holds.
_STALE_THINKING = re.compile(
    r"invalid_encrypted_content|bound to a different conversation|invalid .?signature.? in .?thinking"
)
# The model cannot take images. llama.cpp and Ollama report that with status 500, as if it might pass.
_NO_IMAGE_INPUT = re.compile(r"image input|multi-?modal (model|support)|mmproj")
# An error inside a stream blames the request, so sending the request again would not help.
_INVALID_REQUEST = re.compile(r"invalid_request|data_residency")
# This captures the token limit that an overflow error states. Each comment shows a wording whose limit is N.
_STATED_LIMIT = re.compile(
    r"(?:tokens > "  # "210000 tokens > N maximum"
    r"|\d \+ \d{1,9} > "  # "190000 + 32000 > N"
    r"|maximum context length is "  # "maximum context length is N tokens"
    r"|available context size \("  # "exceeds the available context size (N tokens)"
    r"|\): limit )"  # "tokens per min (tpm): limit N"
    r"(\d[\d,]*)"
)
# The stated limit applies to the input and the longest allowed reply together.
_LIMIT_INCLUDES_OUTPUT = re.compile(r"request too large|max_tokens|in the completion|output tokens")
# This matches a plain decimal number. It excludes "inf", "nan" and absurdly long numbers, which `float` would accept.
_DECIMAL = re.compile(r"\d{1,12}(\.\d+)?")


def classify(status: int | None, body: object, headers: Mapping[str, str] | None = None) -> Fault:
    """Turn an error response into a `Fault`. For an error that arrives inside a stream, `status` is None or 200."""
    status = status or 200
    text = str(body).lower()
    kind = _fault_kind(status, text)
    message = one_line(clean(_find_message(body)), MAX_MESSAGE_CHARACTERS)
    if kind == "refused" and (category := _REFUSED.search(text)):
        return Fault(kind, f"{category[1]}: {message}")
    stated_limit = _STATED_LIMIT.search(text) if kind == "overflow" else None
    return Fault(
        kind,
        message if status == 200 else f"HTTP {status}: {message}",
        retry_after=_retry_after(headers or {}),
        limit=int(stated_limit[1].replace(",", "")) if stated_limit else None,
        counts_output=bool(stated_limit and _LIMIT_INCLUDES_OUTPUT.search(text)),
    )


def _fault_kind(status: int, text: str) -> FaultKind:
    # The order matters: a billing error can have status 429, and throttling can be worded like an overflow.
    if status == 402 or _BILLING.search(text):
        return "billing"
    if "misalignment_policy" in text:
        return "policy"
    if _REFUSED.search(text):
        return "refused"
    if _EXCEEDS_MINUTE_ALLOWANCE.search(text):
        return "overflow"
    if status in (401, 403) or "authentication_error" in text:
        return "key"
    if status in (429, 502, 503, 504, 529) or _THROTTLED.search(text):  # 529 is Anthropic's status for an overload.
        return "busy"
    if status == 413 or _OVERFLOW.search(text):
        return "overflow"
    if status in (404, 405, 501) or _UNKNOWN_MODEL.search(text):  # With 405 or 501, the server lacks this API.
        return "not_found"
    if _STALE_THINKING.search(text):
        return "stale"
    if _NO_IMAGE_INPUT.search(text):
        return "rejected"
    if status in (408, 409, 499) or status >= 500:  # These are a timeout, a conflict and a cancelled request.
        return "broken"
    if status == 200 and not _INVALID_REQUEST.search(text):
        return "broken"
    return "rejected"


def _find_message(body: object) -> str:
    """Return the part of an error's body that is meant for a person. Servers nest it under various keys."""
    if not isinstance(body, dict):
        return str(body or "no reason given")
    misalignment = body.get("misalignment")  # A provider's safety monitor explains here why it stopped the work.
    if isinstance(misalignment, dict) and misalignment.get("detailed_explanation"):
        return str(misalignment["detailed_explanation"])
    return _find_message(body.get("error") or body.get("message") or body.get("detail") or str(body))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the server asks us to wait, which it may give in milliseconds, seconds or as a date."""
    for name, seconds_per_unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        value = headers.get(name, "").strip()
        if _DECIMAL.fullmatch(value):
            return float(value) * seconds_per_unit
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except ValueError:
        return None
