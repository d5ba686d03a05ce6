"""Adds the quotes that YAML needs around commands and globs, so that people can type them in frontmatter with none."""

import itertools
import json
import re

import yaml

_NO_BREAK_SPACE = "\xa0"

# An unindented name and its colon.
_PROPERTY_START = re.compile(r"[^\s#-][^:]*:")
# A name whose colon is followed by a tab, a no-break space or no space at all. `https://` is not such a name.
_NAME_WITH_BAD_SPACING = re.compile(r"^([\w-]+) *:(?:[\t\xa0]\s*|(?=[^\s/]))")
_LINE_WITH_VALUE = re.compile(
    r"""
    (?P<lead> \s* (?:
        -[ ]+                                   # the dash of a list item,
        | (?!-[ ]) [^\s:\#"'\[{] [^:]*? :[ ]+   # or an unquoted name and its colon
    ))
    (?P<value> \S.*?) \s*
    """,
    re.VERBOSE,
)
# The `|` or `>` that announces indented lines of text, with YAML's options for it and perhaps a comment.
_BLOCK_TEXT_HEADER = re.compile(r"[|>][+-]?\d?(\s+#.*)?")
_QUOTED_STRING = re.compile(
    r"""
    (
        " ( \\["\\/nt] | \\u[0-9a-fA-F]{4} | [^"\\] )* "    # double quotes, with only the common escapes,
        | ' ( '' | [^'] )* '                                # or single quotes, in which a quote is doubled,
    )
    (\s+\#.*)?                                              # and perhaps a comment
    """,
    re.VERBOSE,
)
# A shell test such as `[ -f done ]` or `[[ "$a" ]]`, which YAML would read as a list.
_SHELL_TEST = re.compile(r"""\[\[? +[-!"$].* \]""")
# Text that goes on after its first brackets, such as `[file] [line]` or `[[One]], [[Two]]`.
_TEXT_AFTER_BRACKETS = re.compile(r"""(\[[^\[\]"']*\]|\[\[[^\[\]"']*\]\])\s*[^\s#]""")
# A closing bracket that is followed by nothing, or only by a comment.
_FINAL_BRACKET = re.compile(r"\](\s+#.*)?$")
# A list in brackets with no quotes in it. `[[` starts an Obsidian link instead.
_UNQUOTED_LIST = re.compile(r"""\[(?!\[)[^"']*\]""")
# An item of such a list that starts with `*` or `!`, which YAML would read as an alias or a tag.
_GLOB_IN_LIST = re.compile(r"(?<=[\[,])\s*([*!][^,]*?)\s*(?=,|\]$)")
# YAML starts a comment at any `#` that follows white space.
_COMMENT_START = re.compile(r"\s#")
# A `#` that is joined to a word, as in `issue #12`, is part of the value and not a comment.
_HASH_BEFORE_WORD = re.compile(r"\s#\w")
# A colon that YAML would take for the end of a name, or a tab, which it refuses.
_COLON_OR_TAB = re.compile(r":(\s|$)|\t")
# YAML gives a special meaning to a value that starts with one of these.
_SPECIAL_STARTS = ("*", "!", "&", "%", "@", "`", ",", "|", ">", "{ ", "- ", "? ")


def quote_as_typed(lines: list[str]) -> list[str]:
    """Return the same number of lines, changed so that YAML reads each value as it was typed.

    A property is left as it is if it is valid YAML and the quotes would break it, as they would a list of mappings.
    """
    starts = [number for number, line in enumerate(lines) if number == 0 or _PROPERTY_START.match(line)]
    result = []
    for start, end in itertools.pairwise([*starts, len(lines)]):
        typed = lines[start:end]
        quoted = _quote_values(typed)
        is_broken = len(typed) > 1 and quoted != typed and not _is_yaml(quoted) and _is_yaml(typed)
        result += typed if is_broken else quoted
    return result


def _is_yaml(lines: list[str]) -> bool:
    """A tag does not count as valid, because YAML would silently drop the `!` of a command such as `! grep TBD f`."""
    try:
        return not any(getattr(event, "tag", None) for event in yaml.parse("\n".join(lines), yaml.BaseLoader))
    except (yaml.YAMLError, ValueError, OverflowError):
        return False


def _quote_values(lines: list[str]) -> list[str]:
    result = []
    block_text_indent = None  # the indent of the `name: |` line, while the text below it is being copied
    for line in lines:
        indent = len(line) - len(line.lstrip())
        if block_text_indent is not None and (indent > block_text_indent or not line.strip()):
            result.append(line)
            continue
        block_text_indent = None
        line = _fix_spacing(line, indent)
        if found := _LINE_WITH_VALUE.fullmatch(line):
            lead, value = found["lead"], found["value"]
            if _BLOCK_TEXT_HEADER.fullmatch(value):
                block_text_indent = indent
            elif _needs_quotes(value):
                line = lead + json.dumps(value, ensure_ascii=False)
            elif _UNQUOTED_LIST.fullmatch(value):
                line = lead + _GLOB_IN_LIST.sub(r' "\1"', value)
        result.append(line)
    return result


def _fix_spacing(line: str, indent: int) -> str:
    """Use plain spaces in the indent and after the name's colon, since YAML accepts nothing else there."""
    line = line[:indent].replace(_NO_BREAK_SPACE, " ").expandtabs(2) + line[indent:]
    return _NAME_WITH_BAD_SPACING.sub(r"\1: ", line)


def _needs_quotes(value: str) -> bool:
    """Return whether YAML would refuse `value`, or read it as something other than what was typed."""
    if value.startswith(('"', "'")):
        return _is_only_partly_quoted(value)
    if value.startswith("["):
        continues_after_bracket = "]" in value and not _FINAL_BRACKET.search(value)
        return continues_after_bracket or bool(_SHELL_TEST.match(value) or _TEXT_AFTER_BRACKETS.match(value))
    if value.startswith("#"):
        return False  # it is a comment
    if value.startswith(_SPECIAL_STARTS) or _HASH_BEFORE_WORD.search(value):
        return True
    before_comment = _COMMENT_START.split(value)[0]
    hash_is_inside_quotes = before_comment != value and any(before_comment.count(quote) % 2 for quote in "\"'")
    return hash_is_inside_quotes or bool(_COLON_OR_TAB.search(before_comment))


def _is_only_partly_quoted(value: str) -> bool:
    """Return True for a command that starts with a quoted word, such as `"./my check" -v`."""
    quote = value[0]
    if quote == value[-1] == '"' and '"' not in value[1:-1].replace('\\"', ""):
        return False
    # A quote that is never closed is left for YAML, which continues the string on the next line or reports it.
    return value.count(quote) > 1 and not _QUOTED_STRING.fullmatch(value)
