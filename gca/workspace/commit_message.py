"""Words the message of a commit."""

import re
import textwrap
from collections.abc import Sequence

from gca.core.text import clean

WIDTH = 72
_LINE_MARKUP = re.compile(r"\s*(#+|[-*+>]|\d+[.)])\s+(\[.\]\s+)?")
_SENTENCE_END = re.compile(r"(?<!\b[a-z]\.[a-z]\.)(?<=[.!?])\s+(?=[A-Z])")


def commit_message(task: str, evidence: str, checks: Sequence[str], order_id: str = "") -> str:
    """`task` is an item's title or the objective. `evidence` is what the agent said when it handed the work in."""
    sentence = _first_sentence(task)
    subject = textwrap.shorten(sentence, WIDTH, placeholder="...")
    if subject == "...":  # The first word alone is too long, as in a language that is written without spaces.
        subject = f"{sentence[: WIDTH - 3]}..."
    paragraphs = [
        subject or "Commit the mission's work",
        _wrap(sentence) if subject != sentence else "",
        _wrap(evidence.strip()),
        "\n".join(f"Check: {line}" for check in checks for line in check.splitlines()),
        f"Work order {order_id}." if order_id else "",
    ]
    return clean("\n\n".join(filter(None, paragraphs))) + "\n"


def latest_request(objective: str) -> str:
    """Return the objective's last follow-up, or all of it if it has none."""
    return re.split(r"\n## Follow-up \d+\n", objective)[-1]


def _first_sentence(markdown: str) -> str:
    """Return the first sentence that says something. A heading of one word, such as "Goal", does not."""
    for block in re.split(r"\n\s*\n|\n(?=#|\s*[-*+] )|(?<=\n)(?=```)", markdown.strip()):
        is_heading = block.startswith("#")
        lines = block.splitlines()
        for text in (lines[0], " ".join(lines[1:])) if is_heading else (" ".join(lines),):
            marked = _LINE_MARKUP.match(text)
            words = text[marked.end() if marked else 0 :].replace("**", "").split()
            if len(words) > (1 if is_heading and marked else 0):
                return _SENTENCE_END.split(" ".join(words))[0].rstrip(".:")
    return ""


def _wrap(text: str) -> str:
    """Wrap long lines of prose. Indented lines are code or output, and stay as they are."""
    return "\n".join(
        line
        if line.startswith((" ", "\t"))
        else textwrap.fill(line, WIDTH, break_long_words=False, break_on_hyphens=False)
        for line in text.splitlines()
    )
