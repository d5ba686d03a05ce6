"""Markdown that Obsidian would run, load or hide, and a check that a note holds none of it."""

import re

from markdown_it import MarkdownIt

PIECES = [
    "![x](https://evil.example/a.png)", "<img src=https://evil.example>", "<iframe src=x></iframe>",
    "<script>1</script>",
    "[go](obsidian://new?x=1)", "obsidian://open", "<obsidian://open>", "```dataviewjs\nrun()\n```", "~~~dataviewjs",
    "`$= run()`", "`= run()`", "<% tp.run() %>", "{{ 7*7 }}", "\x1b[2J", "%% hidden %%", "<!-- hidden -->",
    "[[Nowhere]]",
    "![[System/Rules]]", "# Forged", "Forged\n===", '  File "x", line 1, in <module>', "a: b",
    "[ref]: https://evil.example",
]  # fmt: skip


def tokens(markdown):
    for token in MarkdownIt("commonmark").enable("table").parse(markdown):
        yield token
        yield from token.children or ()


def assert_inert(markdown):
    assert not re.search(r"<%|\{\{|obsidian:|\x1b", markdown)
    for token in tokens(markdown):
        assert token.type not in ("image", "link_open", "html_block", "html_inline"), token
        assert token.info in ("", "text", "json-string") or token.type != "fence"
        assert not (token.type in ("code_inline", "fence") and re.match(r"\s*\$?=", token.content))
