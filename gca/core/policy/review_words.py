"""Reads a verdict and caveats from a reviewer's own words. It knows only English, and gives no verdict when unsure."""

import re
from typing import Literal

_START = r"(?:^\W*|[.!]\s+|\bverdict\W+(?:is\W+)?)"  # where a word that stands alone as the verdict may begin
_END = r"(?=[*_ ]*(?:$|[.,:;!(—\u2013]|- ))"
_SUBJECT = r"(?:objective|order|task|item|work)"
_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE

_STATED_REJECTION = re.compile(
    rf"""
    \bI (?:\ must|\ have\ to|\ am|'m)? \ reject
    | \bI\ (?:cannot|can't|do\ not|don't|won't|will\ not)\ (?:approve|accept)
    | (?:\A\W*|\bverdict\W+(?:is\W+)?) (?:reject(?:ed|ing)?|fail(?:ed)?|not\ (?:approved|met)|changes\ requested) {_END}
    | {_START} (?:the|this)\ {_SUBJECT}\ (?:is|has)(?:\ not|n't)\ (?:yet\ |been\ |fully\ )*(?:met|done|completed?)\b
    """,
    _FLAGS,
)
_STATED_APPROVAL = re.compile(
    rf"""
    \bI\ (?:approve|accept)\b (?![^.\n]*\b(?:once|if|when|after|only)\b)
    | {_START} (?:approved?|accepted|lgtm|pass) (?:{_END}|\ with\b)
    """,
    _FLAGS,
)
_FAULT = re.compile(
    r"""
    (?:^\W*|(?:\bis|\bare|'s|\bstill)\ ) (?:missing|incomplete|absent|broken|wrong)\b (?!\W*(?:none|nothing)\b)
    | \bmissing \W*$ | \breject(?:ed|ing)? \W*$ | \breject\ (?:this|the\ work) | \blacks\b
    | (?:\bnot|n't)\ (?:yet\ |been\ |fully\ )* (?:met|done|complete|exist|implemented|there\b)
    """,
    _FLAGS,
)
# After one of these words, the rest of a clause does not claim that something is so.
_NO_CLAIM = re.compile(r"\b(?:nothing|none|no|neither|if|whether|when|unless|anything|will\ not|not\ reject)\b", _FLAGS)
_ALL_IS_WELL = re.compile(
    rf"""
    \b{_SUBJECT}\ (?:is|has\ been)\ (?:fully\ )?(?:met|done|complete) | \bnothing\ (?:is\ )?missing
    | {_START} (?:(?:it|this|all|everything)\ )?looks\ good | {_START} (?:all|everything)\b[^.\n]*?\ (?:is|are)\ there
    """,
    _FLAGS,
)
_DOUBT = re.compile(
    r"""
    \b(?: caveats? | but | however | (?:al)?though | except | note\ that | note: | concerns? | minor
        | could(?:\ not|n't) | cannot | can't | unable | un(?:tested|verified|confirmed|clear)
        | not\ (?:been\ )?(?:run|test|verif|check|confirm)\w* ) (?!\w)
    """,
    _FLAGS,
)
_NO_CAVEATS = re.compile(r"\bno\ (?:caveats|concerns)\b | \bcaveats?\W+(?:none|n/a)\W*$", _FLAGS)
_CLAUSE_END = re.compile(r"[.;,!?](?:\s|$)|\n|\b(?:but|and|so|because)\b")


def verdict_in(text: str) -> Literal["approves", "rejects"] | None:
    """A verdict that is stated outright counts for more than any fault that the text names."""
    text = _plain(text)
    if states_rejection(text):
        return "rejects"
    if _STATED_APPROVAL.search(text):
        return "approves"
    clauses = _CLAUSE_END.split(text)
    if any(_claims(_FAULT, clause) for clause in clauses):
        return "rejects"
    if any(_claims(_ALL_IS_WELL, clause.strip()) for clause in clauses) and not caveats_in(text):
        return "approves"
    return None


def states_rejection(text: str) -> bool:
    return bool(_STATED_REJECTION.search(_plain(text)))


def caveats_in(approval: str) -> str:
    """The text from the first sentence that raises a doubt, on one line."""
    sentences = re.split(r"(?<=[.!?])\s+|\n+", _NO_CAVEATS.sub("", approval))
    first = next((index for index, each in enumerate(sentences) if _DOUBT.search(_plain(each))), None)
    return "" if first is None else " ".join(sentences[first:]).strip()


def _claims(pattern: re.Pattern[str], clause: str) -> bool:
    found = pattern.search(clause)
    return found is not None and not _NO_CLAIM.search(clause[: found.start()])


def _plain(text: str) -> str:
    return text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
