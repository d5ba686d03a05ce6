"""What a player reads: the instructions and the requests, in pages that a shell will not cut."""

from bench.trials.chat import Part, render
from bench.trials.seats import extends

PAGE_LIMIT = 28_000
FOOTER_ROOM = 300
INSTRUCTIONS = """\
You are the model in a conversation. Its request follows these instructions: first the tools, then the messages.
Answer only through this bridge. The request's tools run elsewhere, and you use them only by calling them in a reply.
Use your own shell for nothing but the curl commands given here, and read all that they print.
Where the request gives the path of an image to open, look at that file with your image viewer before you reply.

A reply is any text, followed by any number of tool calls. Each call starts on a new line, as CALL name {{json}}.
To reply:

curl -s {url} --data-binary @- <<'END_OF_REPLY'
Text, if there is any.
CALL tool_name {{"argument": "value"}}
CALL other_tool_name {{"argument": "value"}}
END_OF_REPLY

That command waits for up to {seconds:.0f} seconds, and prints what is new in the next request. Reply to that in the
same way, and go on until the bridge says that your seat is over. To wait longer, or to see the request again:

curl -s {url}
"""


def request_text(context: list[Part], answered: list[Part]) -> str:
    """The parts that a player has not seen. The part after those that it answered is its own reply."""
    if extends(context, answered):
        return render(context[len(answered) + 1 :])
    notice = "=== a new context, which replaces all the earlier messages ===\n" if answered else ""
    return notice + render(context)


def paginate(text: str, url: str) -> list[str]:
    pieces = [text] if len(text) <= PAGE_LIMIT else _split(text, PAGE_LIMIT - FOOTER_ROOM)
    for number in range(1, len(pieces)):
        footer = f"[Page {number} of {len(pieces)}. Read the next page before you reply:]\ncurl -s {url}/{number + 1}"
        pieces[number - 1] += f"\n{footer}"
    if len(pieces) > 1:
        pieces[-1] += f"\n[Page {len(pieces)} of {len(pieces)}. That is the whole request.]"
    return pieces


def _split(text: str, limit: int) -> list[str]:
    """Cut at the end of a line where there is one in the second half of the page."""
    pieces = []
    while len(text) > limit:
        end = text.rfind("\n", limit // 2, limit) + 1 or limit
        pieces.append(text[:end])
        text = text[end:]
    return [*pieces, text]
