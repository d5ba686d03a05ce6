"""Reads the tags in a model's reply.

Models do not write well-formed XML, so this is no XML parser. It unescapes nothing, and accepts tags that are left
open, or spelt with another case or separator.
"""

import re
from typing import Literal, NamedTuple

from gca.core.schema.fingerprints import fingerprint
from gca.core.schema.handoff import FinalThought
from gca.core.schema.memory import Fact
from gca.core.schema.messages import Reply

MAX_NAME_CHARACTERS = 200
SECTIONS = ("state", "roadblocks", "next_steps")
Problem = Literal["cut", "refusal", "tool_call", "missing", "empty", "too_long"]
"""Why a reply holds no usable final thought. `prompts/termination_retry.md.j2` tells the model."""

# All the attributes of an opening tag, where a quoted value may hold `>`. The bounds keep matching fast on any text.
_ATTRIBUTES = r"""((?:"[^"\n]{0,20000}"|'[^'\n]{0,20000}'|[^<>"']){0,400})"""
# One attribute, with its value in double quotes, in single quotes or bare.
_ATTRIBUTE = re.compile(r"""\b(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'/]+))""")
# A tag with a backtick on both sides is only being quoted.
_NOT_QUOTED = r"(?!(?<=`)<[^<>\n]{0,200}>`)"
# This runs from an opening tag to the next tag of a final thought.
_UNREAD_FACT = re.compile(
    rf"{_NOT_QUOTED}<fact[\s>].*?(?=<fact[\s>]|</?(?:state|roadblocks|next[_ -]?steps|final[_ -]thought)\s*>|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_FINAL_THOUGHT_TAG = re.compile(r"</?final[_ -]thought\s*>", re.IGNORECASE)
_END_OF_FINAL_THOUGHT = re.compile(r"</(next[_ -]?steps|final[_ -]thought)\s*>", re.IGNORECASE)
_PLACEHOLDERS = {"", "todo", "tbd", "n a", "state", "next steps", "value", "text", "placeholder"}


class _Tag(NamedTuple):
    name: str
    is_closing: bool
    start: int
    end: int


def read_final_thought(reply: Reply, generation: int, form: str) -> FinalThought | Problem:
    """The final thought in `reply`. `form` is the example that the model was shown, and a copy of it does not count."""
    if reply.stop != "end":
        return reply.stop
    _, text = read_facts(reply.text, generation)
    sections = read_sections(_FINAL_THOUGHT_TAG.sub("", text), (*SECTIONS, "open"))
    if not sections:
        return "tool_call" if reply.calls else "missing"
    # Some servers report a reply that was cut off as complete, so a closing tag has to show that it ended.
    if not _END_OF_FINAL_THOUGHT.search(text):
        return "cut" if "next_steps" in sections else "empty"
    examples = read_sections(form, SECTIONS).values()
    copied = {_only_words(part) for example in examples for part in (example, example.split(",")[0])}
    if any(_only_words(sections.get(tag, "")) in copied | _PLACEHOLDERS for tag in ("state", "next_steps")):
        return "empty"
    return FinalThought(sections["state"], sections.get("roadblocks", ""), sections["next_steps"], generation)


def attempts_final_thought(text: str) -> bool:
    return bool(_FINAL_THOUGHT_TAG.search(text) or _find_tags(text, ("next_steps",)))


def read_facts(text: str, generation: int) -> tuple[list[Fact], str]:
    """The facts in `text`, and the text that remains without them. Two values with one name are both kept."""
    elements, rest = read_elements(text, "fact")
    facts: dict[str, Fact] = {}
    for attributes, content in elements:
        value = content.strip("\r\n") if content.strip() else attributes.get("value", "")
        if value.strip() in ("", "…", "..."):
            continue
        name = fact_name(attributes.get("name", ""), value)
        if name in facts and facts[name].value != value:
            name = f"{name} {fingerprint(value)[:6]}"
        facts[name] = Fact(
            name,
            value,
            "observed" if attributes.get("basis", "").lower() == "observed" else "inferred",
            attributes.get("check", ""),
            generation,
            kind="correction" if attributes.get("kind", "").lower() == "correction" else "context",
            skill=attributes.get("skill", ""),
        )
    return list(facts.values()), rest


def fact_name(given: str, value: str) -> str:
    """The name under which a fact is filed. A missing or overlong name gets a hash, so that no two facts share one."""
    name = " ".join(given.split())
    if name in ("", "…", "..."):
        return f"unnamed {fingerprint(value)[:6]}"
    if len(name) > MAX_NAME_CHARACTERS:
        return f"{name[: MAX_NAME_CHARACTERS - 8]}… {fingerprint(name)[:6]}"
    return name


def unread_facts(text: str) -> list[str]:
    """The text of each `<fact>` that `read_facts` cannot read, such as one that is never closed."""
    _, rest = read_elements(text, "fact")
    return [match[0].strip() for match in _UNREAD_FACT.finditer(rest)]


def read_elements(text: str, tag: str) -> tuple[list[tuple[dict[str, str], str]], str]:
    """The attributes and content of each closed `<tag ...>` element, and the text that remains without them."""
    opening = re.compile(rf"{_NOT_QUOTED}<{tag}(?=[\s>]){_ATTRIBUTES}>", re.IGNORECASE)
    closing = re.compile(rf"</{tag}\s*>", re.IGNORECASE)
    elements, rest, position = [], [], 0
    end = closing.search(text)
    while end and (start := opening.search(text, position)):
        if end.start() < start.end() and not (end := closing.search(text, start.end())):
            break
        if opening.search(text, start.end(), end.start()):  # The closing tag belongs to a later element.
            rest.append(text[position : start.end()])
            position = start.end()
            continue
        attributes = {key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(start[1])}
        elements.append((attributes, text[start.end() : end.start()]))
        rest.append(text[position : start.start()])
        if _is_inside_sentence(text, start.start()):  # A reference takes its place, so the sentence still reads.
            rest.append(f"[{tag} {attributes.get('name', '')}]")
        position = end.end()
    return elements, "".join([*rest, text[position:]])


def read_sections(text: str, names: tuple[str, ...]) -> dict[str, str]:
    """The content of each named tag. One left open ends at the next tag. Of two with one name, the later counts."""
    tags = _find_tags(text, names)
    sections, index = {}, 0
    while index < len(tags):
        tag = tags[index]
        index += 1
        if tag.is_closing:
            continue
        # A section may mention other tags, so it runs to its own closing tag if it has one.
        same_name = next((later for later in range(index, len(tags)) if tags[later].name == tag.name), None)
        if same_name is not None and tags[same_name].is_closing:
            index = same_name
        end = tags[index].start if index < len(tags) else len(text)
        sections[tag.name] = text[tag.end : end].strip()
    return sections


def without_tags(text: str, names: tuple[str, ...]) -> str:
    return re.sub(rf"</?({'|'.join(names)})\s*>", "", _FINAL_THOUGHT_TAG.sub("", text), flags=re.IGNORECASE).strip()


def says_nothing(text: str) -> bool:
    return _only_words(text) in {"", "none", "no", "n a", "nothing", "nothing to add", "no gaps", "no questions"}


def _find_tags(text: str, names: tuple[str, ...]) -> list[_Tag]:
    """Every opening and closing tag with one of these names. A tag that follows a backtick is only being quoted."""
    spellings = "|".join(name.replace("_", "[_ -]?") for name in names)
    name_of_letters = {name.replace("_", ""): name for name in names}
    return [
        _Tag(name_of_letters[re.sub("[_ -]", "", match[2]).lower()], bool(match[1]), match.start(), match.end())
        for match in re.finditer(rf"(?<!`)<(/?)({spellings})\s*>", text, re.IGNORECASE | re.ASCII)
    ]


def _is_inside_sentence(text: str, position: int) -> bool:
    line_so_far = text[text.rfind("\n", 0, position) + 1 : position].rstrip()
    return bool(line_so_far.strip("-* ")) and not line_so_far.endswith((">", ".", "!", "?"))


def _only_words(text: str) -> str:
    """The text in lower case, with single spaces in place of all punctuation."""
    return " ".join(re.findall(r"[^\W_]+", text.lower()))
