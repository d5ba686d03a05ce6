"""Reads the tags in a model's reply. They are not well-formed XML, so nothing is unescaped and little is required."""

import re

from gca.core.schema.messages import Reply
from gca.core.schema.mission import Fact, FinalThought
from gca.core.text import one_line

SECTIONS = ("state", "roadblocks", "next_steps")
_ATTRIBUTES = r"""((?:"[^"\n]{0,2000}"|'[^'\n]{0,2000}'|[^<>"']){0,400})"""
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'/]+))""")
_WRAPPER = re.compile(r"</?final[_ -]thought\s*>", re.IGNORECASE)
# A section that says only one of these is no handoff.
_FILLER = {"", "todo", "tbd", "n a", "state", "next steps", "value", "text", "placeholder"}


def elements(text: str, tag: str) -> tuple[list[tuple[dict[str, str], str]], str]:
    """The attributes and content of each closed `tag`, and the text that remains without them."""
    opening = re.compile(rf"<{tag}\s{_ATTRIBUTES}>", re.IGNORECASE)
    closing = re.compile(rf"</{tag}\s*>", re.IGNORECASE)
    found, rest, at = [], [], 0
    while (start := opening.search(text, at)) and (end := closing.search(text, start.end())):
        if opening.search(text, start.end(), end.start()):  # never closed: its text is not its value
            rest.append(text[at : start.end()])
            at = start.end()
            continue
        attributes = {key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(start[1])}
        found.append((attributes, text[start.end() : end.start()]))
        # Taken out of the middle of a sentence, it would leave a hole.
        before = text[text.rfind("\n", 0, start.start()) + 1 : start.start()].rstrip()
        in_sentence = before.strip("-* ") and not before.endswith((">", ".", "!", "?"))
        rest.append(text[at : start.start()] + f"[{tag} {attributes.get('name', '')}]" * bool(in_sentence))
        at = end.end()
    return found, "".join([*rest, text[at:]])


def read_facts(text: str, generation: int) -> tuple[list[Fact], str]:
    found, rest = elements(text, "fact")
    facts = [
        Fact(
            one_line(attributes["name"], 200),
            value.strip("\r\n"),
            "observed" if attributes.get("basis", "").lower() == "observed" else "inferred",
            attributes.get("check", ""),
            generation,
            kind="correction" if attributes.get("kind", "").lower() == "correction" else "context",
            skill=attributes.get("skill", ""),
        )
        for attributes, value in found
        if _words(attributes.get("name", "")) and value.strip() not in ("", "…", "...")
    ]
    return facts, rest


def read_sections(text: str, tags: tuple[str, ...]) -> dict[str, str]:
    """The content of each tag. One left open ends where the next begins; of two with one name, the later counts."""
    names = "|".join(tag.replace("_", "[_ -]?") for tag in tags)
    canonical = {tag.replace("_", ""): tag for tag in tags}
    marks = [
        (mark, bool(mark[1]), canonical[re.sub("[_ -]", "", mark[2]).lower()])
        for mark in re.finditer(rf"(?<!`)<(/?)({names})\s*>", text, re.IGNORECASE | re.ASCII)
    ]
    sections, index = {}, 0
    while index < len(marks):
        mark, closes, tag = marks[index]
        index += 1
        if closes:
            continue
        # A section may mention other tags, so prefer its own closing tag to whichever tag comes next.
        own = next((i for i in range(index, len(marks)) if marks[i][2] == tag), None)
        if own is not None and marks[own][1]:
            index = own
        end = marks[index][0].start() if index < len(marks) else len(text)
        sections[tag] = text[mark.end() : end].strip()
    return sections


def read_final_thought(reply: Reply, generation: int, prompt: str) -> FinalThought | str:
    """The final thought in `reply`, or the name of what is wrong with it. `prompt` is what asked for it."""
    if reply.stop != "end":
        return reply.stop
    _, text = read_facts(reply.text, generation)
    sections = read_sections(_WRAPPER.sub("", text), (*SECTIONS, "open"))
    if not sections:
        return "tool_call" if reply.calls else "missing"
    # Some servers report a cut reply as complete, so its end has to be seen.
    if not re.search(r"</(next[_ -]?steps|final[_ -]thought)\s*>", text, re.IGNORECASE):
        return "cut" if "next_steps" in sections else "empty"
    examples = read_sections(prompt, SECTIONS).values()
    placeholders = {_words(part) for example in examples for part in (example, example.split(",")[0])} | _FILLER
    if any(_words(sections.get(tag, "")) in placeholders for tag in ("state", "next_steps")):
        return "empty"
    return FinalThought(sections["state"], sections.get("roadblocks", ""), sections["next_steps"], generation)


def without_tags(text: str, tags: tuple[str, ...]) -> str:
    return re.sub(rf"</?({'|'.join(tags)})\s*>", "", _WRAPPER.sub("", text), flags=re.IGNORECASE).strip()


def is_nothing(text: str) -> bool:
    return _words(text) in {"", "none", "no", "n a", "nothing", "nothing to add", "no gaps", "no questions"}


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))
