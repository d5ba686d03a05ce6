"""Reads a verdict and caveats from a reviewer's own words. It knows only English, and gives no verdict when unsure."""

import re
from typing import Literal

_START = r"(?:^\W*|[.!]\s+|\bverdict\W+(?:is\W+)?)"  # where a word that stands alone as the verdict may begin
_END = (
    r"(?=[*_ ]*(?:$|[.,;!—\u2013]|- |:(?!\W*(?:\d+\s*(?:$|[.,;])|none\b))))"  # "Rejected: 0" is a count, not a verdict
)
_SUBJECT = r"(?:objective|order|task|item|work)"
_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE

_STATED_REJECTION = re.compile(
    rf"""
    \bI (?:\ must|\ have\ to|\ am|'m)? \ reject
    | \bI\ (?:cannot|can't|do\ not|don't|won't|will\ not)\ (?:approve|accept)
    | (?:\A\W*|\bverdict\W+(?:is\W+)?) (?:reject(?:ed|ing)?|not\ (?:approved|met)|changes\ requested) {_END}
    | {_START} fail(?:ed)? [*_ ]* (?:$|[.!])
    | {_START} (?:the|this)\ {_SUBJECT}\ (?:is|has)(?:\ not|n't)\ (?:yet\ |been\ |fully\ )*(?:met|done|completed?)\b
    """,
    _FLAGS,
)
_STATED_APPROVAL = re.compile(
    rf"""
    \bI\ (?:approve|accept)\b (?![^.\n]*\b(?:once|if|when|after|only)\b)
    | {_START} (?:approved?|accepted|lgtm) (?!\W*:\W*(?:no|false)\b) (?:{_END}|\ with\b)
    | \bverdict\W+(?:is\W+)? pass {_END}
    """,
    _FLAGS,
)
_FAULT = re.compile(
    r"""
    (?:^\W*(?=\w+[*_]*(?::|$))|(?:\bis|\bare|'s|\bstill)\ )  # a label such as "Missing:", or a statement
      (?:missing|incomplete|absent|broken|wrong)\b (?!\W*(?:none|nothing|0)\b)
    | \bmissing \W*$ | \breject(?:ed|ing)? \W*$ | \breject\ (?:this|the\ work) | \blacks\b
    | (?:\bnot|n't)\ (?:yet\ |been\ |fully\ )* (?:met|done|complete|exist|implemented|there\b)
    """,
    _FLAGS,
)
# After one of these words, the rest of a clause does not claim that something is so.
_NO_CLAIM = re.compile(r"\b(?:nothing|none|no|neither|if|whether|when|unless|anything|will\ not|not\ reject)\b", _FLAGS)
_ALL_IS_WELL = re.compile(
    rf"""
    ^\W* (?:the\ |this\ )? {_SUBJECT}\ (?:is|has\ been)\ (?:fully\ )?(?:met|done|complete)
    | \bnothing\ (?:is\ )?missing \W*$
    | {_START} (?:(?:it|this|all|everything)\ )?looks\ good | {_START} (?:all|everything)\b[^.\n]*?\ (?:is|are)\ there
    """,
    _FLAGS,
)
# With one of these words anywhere, only a stated approval counts.
_RESERVATION = re.compile(r"\b(?:once|until|claims?|fails?|failing)\b", _FLAGS)
_DOUBT = re.compile(
    r"""
    \b(?: caveats? | but | however | (?:al)?though | except | note\ that | note: | concerns? | minor
        | could(?:\ not|n't) | cannot | can't | unable | un(?:tested|verified|confirmed|clear)
        | not\ (?:been\ )?(?:run|test|verif|check|confirm)\w* ) (?!\w)
    """,
    _FLAGS,
)
_CAVEATS_LABEL = re.compile(r"(?<!\bno\ ) \bcaveats? [*_]* (?: : | $(?=\n) )", _FLAGS)
_NO_CAVEATS = re.compile(r"\bno\ (?:caveats|concerns)\b", _FLAGS)
_NOTHING = re.compile(rf"\W* (?: none | n/a | {_NO_CAVEATS.pattern} )? \W*", _FLAGS)
_CLAUSE_END = re.compile(r"[.;,!?](?:\s|$)|\n|\b(?:but|and|so|because)\b")
_QUOTED = re.compile(r"(`{3,}|~{3,}) (?s:.*?) \1 | `[^`\n]+` | ^\ *>.*", _FLAGS)  # code, or a Markdown quote


def verdict_in(text: str) -> Literal["approves", "rejects", "conflicts"] | None:
    """What the reviewer says of the work, apart from what it quotes. None means that it says neither."""
    text = _QUOTED.sub("quoted", _plain(text))
    clauses = [clause.strip() for clause in _CLAUSE_END.split(text)]
    has_reservation = caveats_in(text) or _RESERVATION.search(text)
    approves = _STATED_APPROVAL.search(text) or (
        any(_claims(_ALL_IS_WELL, clause) for clause in clauses) and not has_reservation
    )
    if _STATED_REJECTION.search(text) or any(_claims(_FAULT, clause) for clause in clauses):
        return "conflicts" if approves else "rejects"
    return "approves" if approves else None


def caveats_in(approval: str) -> str:
    """The text from the label "Caveats:", or with no label from the first sentence that raises a doubt, on one line."""
    if label := _CAVEATS_LABEL.search(approval):
        caveats = approval[label.end() :].lstrip("*_")
        return "" if _NOTHING.fullmatch(caveats) else " ".join(["Caveats:", *caveats.split()])
    sentences = re.split(r"(?<=[.!?])\s+|\n+", approval)
    doubts = (index for index, each in enumerate(sentences) if _DOUBT.search(_NO_CAVEATS.sub("", _plain(each))))
    return " ".join(sentences[next(doubts, len(sentences)) :]).strip()


def _claims(pattern: re.Pattern[str], clause: str) -> bool:
    found = pattern.search(clause)
    return found is not None and not _NO_CLAIM.search(clause[: found.start()])


def _plain(text: str) -> str:
    return text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
