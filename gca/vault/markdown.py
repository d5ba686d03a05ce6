"""Writes Markdown in which an agent's text stays text: nothing loads, runs, hides or poses as a heading."""

import contextlib
import json
import re
from collections.abc import Mapping

import msgspec

_BREAK = "\u200b"  # Templater and Dataview read the raw file, where a backslash would not stop them
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FENCED = re.compile(r"^(`{3,})[\w+-]*[ ]*\n(.*?)\n\1[ ]*$", re.MULTILINE | re.DOTALL)
_SPAN = re.compile(r"((?<!`)`[^`\n]+`(?!`))")
_SPECIAL = re.compile(r"[\\`<\[\]#|$~]|%(?=%)|(?<=%)%|&(?=#?\w+;)")


def visible(text: str) -> str:
    """Show control characters instead of obeying them. The terminal needs this as much as a note does."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def prose(text: str) -> str:
    """Lists, emphasis and code keep their look."""
    pieces = _FENCED.split(visible(text).strip())
    blocks = [
        code_block(piece) if index % 3 == 2 else "\n".join(map(_line, piece.strip("\n").split("\n")))
        for index, piece in enumerate(pieces)
        if index % 3 != 1 and piece.strip()
    ]
    return "\n\n".join(blocks)


def plain(line: str) -> str:
    """A line of `prose` as it was first written."""
    pieces = _SPAN.split(line.replace(_BREAK, ""))
    return "".join(p if i % 2 else re.sub(r"\\([\\`<\[\]#|$~%&^=-])", r"\1", p) for i, p in enumerate(pieces))


def code_block(text: str, language: str = "text") -> str:
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}{language}\n{_defuse_code(visible(text)).rstrip(chr(10))}\n{fence}"


def code(text: str) -> str:
    line = _defuse_code(visible(text).replace("\n", " ").strip()) or " "
    fence, pad = "`" * (_longest_run(line) + 1), " " * ("`" in line)
    return f"{fence}{pad}{line}{pad}{fence}"


def exact_block(text: str) -> str:
    """A block from which `read_exact` gets `text` back, byte for byte."""
    if text == text.strip() and _defuse_code(visible(text)) == text and "\ufeff" not in text:
        return code_block(text)
    return code_block(quoted(text), "json-string")


def read_exact(body: str) -> str:
    """The value in a note's body. Anything but one whole block is a person's writing, and stands as it is."""
    block = re.fullmatch(r"(`{3,})(text|json-string)\n((?:(?!\n\1).)*)\n\1", body.strip(), re.DOTALL)
    if block and block[2] == "json-string":
        with contextlib.suppress(ValueError):
            return str(msgspec.json.decode(block[3], type=str))
    return block[3] if block else body.strip()


def properties_text(properties: Mapping[str, object]) -> str:
    """Flat YAML. JSON's quoting is valid there, and keeps a string a string."""
    lines = []
    for name, value in properties.items():
        if isinstance(value, list):
            lines += [f"{name}:" + " []" * (not value), *(f"  - {quoted(item)}" for item in value)]
        elif value is not None:
            is_time = isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", value)
            number = f"{value:.6f}".rstrip("0").rstrip(".") if isinstance(value, float) else None
            lines.append(f"{name}: {value if is_time else number or quoted(value)}")
    return "".join(f"{line}\n" for line in lines)


def frontmatter(properties: Mapping[str, object]) -> str:
    return f"---\n{properties_text(properties)}---\n"


def quoted(value: object) -> str:
    """JSON that is inert as it stands, and still decodes to exactly `value`."""
    text = json.dumps(value, ensure_ascii=False)
    live = f"{_CONTROL.pattern}|[`\ufeff\ufffe\uffff]|(?<=<)%|(?<=\\{{)\\{{|(?<=(?i:obsidian)):"
    return re.sub(live, lambda match: f"\\u{ord(match[0]):04x}", text)


def _line(line: str) -> str:
    # Every backtick outside a simple span is escaped, so a parser finds exactly the spans found here.
    pieces = _SPAN.split(line)
    text = "".join(code(p[1:-1]) if i % 2 else _SPECIAL.sub(r"\\\g<0>", _defuse(p)) for i, p in enumerate(pieces))
    if re.fullmatch(r"[\s>]*[-=]+\s*", text):  # it would make the line above a heading
        return re.sub(r"[-=]", r"\\\g<0>", text, count=1)
    return text


def _defuse(text: str) -> str:
    return re.sub(r"(?i)<(?=%)|\{(?=\{)|obsidian(?=:)", rf"\g<0>{_BREAK}", text)


def _defuse_code(text: str) -> str:
    """Dataview evaluates code that starts with = or $=."""
    return re.sub(r"\A\s*(?=\$?=)", rf"\g<0>{_BREAK}", _defuse(text))


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
