"""A program that finds the definitions in one source text with tree-sitter. It reads and writes JSON.

It runs as a process of its own, because an odd file can crash the parser or keep it busy for minutes. It imports
nothing from gca, because the mission can be to change gca's source.
"""

import ast
import importlib
import json
import re
import sys
from bisect import bisect_right
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tree_sitter import Node

# A node of one of these types belongs to the definition that it holds, if it holds only one.
WRAPPERS = """
    decorated_definition export_statement ambient_declaration expression_statement lexical_declaration
    variable_declaration type_declaration var_declaration var_spec_list const_declaration template_declaration
"""
ATTRIBUTES = ("attribute_item", "decorator")  # These belong to the definition that follows them.
FIRST_PARAGRAPH = re.compile(rb"(?:#!.*\n)?\s*(?:.+\n(?!\s*?\n))*.*")


class Source:
    def __init__(self, text: str, package: str, function: str) -> None:
        from tree_sitter import Language, Parser

        self.data = text.encode()
        self.lines = self.data.split(b"\n")
        self.line_starts = [0, *(match.end() for match in re.finditer(b"\n", self.data))]
        self.language = Language(getattr(importlib.import_module(package), function)())
        self.root = Parser(self.language).parse(self.data).root_node
        code = next((each for each in self.root.children if not is_comment(each)), self.root)
        paragraph = FIRST_PARAGRAPH.match(self.data)
        self.header_end = min(code.start_byte, paragraph.end() if paragraph else 0)
        self.error_line = self.first_error() or (indentation_error(text) if package == "tree_sitter_python" else None)

    def definitions(self, query: str) -> list[tuple[dict[str, Any], int, int]]:
        """Return the fields of each `Definition`, with the offsets of its start and its end."""
        from tree_sitter import Query, QueryCursor

        by_name = {}
        for _, captures in QueryCursor(Query(self.language, query)).matches(self.root):
            nodes = {label: found[0] for label, found in captures.items()}
            node, name = nodes.get("definition") or nodes["variable"], declared_name(nodes["name"])
            if "definition" in nodes or name.start_byte not in by_name:  # A function in a variable matches twice.
                fields = {
                    "name": ".".join(self.name(each) for each in (nodes.get("owner"), name) if each),
                    "heading": self.line(name.start_byte),
                    "is_variable": "variable" in nodes,
                }
                by_name[name.start_byte] = fields | self.extent(node), node.start_byte, node.end_byte
        return list(by_name.values())

    def extent(self, node: "Node") -> dict[str, Any]:
        is_shared = declares_others(node)
        while (parent := node.parent) and parent.type in WRAPPERS.split() and is_only_one_in(parent, node):
            node = parent
        first = top = node
        while (above := node_before(top)) and (above.type in ATTRIBUTES or self.is_comment_on(above, top)):
            top = above
            first = above if above.type in ATTRIBUTES else first
        top_line, last_line = self.line(top.start_byte), self.line(node.end_byte - 1)
        return {
            "top": top_line,
            "first": self.line(first.start_byte),
            "last": last_line,
            "shares_a_line": is_shared or not (self.starts_line(first) and self.ends_line(node)),
            "is_certain": not self.error_line or (not node.has_error and self.is_laid_out_alone(top_line, last_line)),
        }

    def is_laid_out_alone(self, top: int, last: int) -> bool:
        """Tell whether the layout confirms an extent: a blank line, and then a block that ends at its own indent.

        Half of all C files hold a macro that the grammar cannot parse, so an error elsewhere must not count.
        """
        lines = [line for line in self.lines[top - 1 : last] if line.strip()]
        indent = lines[0].removesuffix(lines[0].lstrip())
        closing = [index for index, line in enumerate(lines) if line.startswith(indent + b"}")]
        return closing == [len(lines) - 1] and (top == 1 or not self.lines[top - 2].strip())

    def is_comment_on(self, comment: "Node", node: "Node") -> bool:
        """A comment that opens the file, such as a licence, is about the file unless it is marked as documentation."""
        start = comment.start_byte
        is_header = start < self.header_end and not self.data.startswith((b"/**", b"///"), start)
        is_about_the_file = is_header or self.data.startswith((b"#!", b"//!"), start)
        is_adjacent = self.line(comment.end_byte - 1) + 1 == self.line(node.start_byte)
        return is_comment(comment) and is_adjacent and self.starts_line(comment) and not is_about_the_file

    def starts_line(self, node: "Node") -> bool:
        return not self.data[self.line_starts[self.line(node.start_byte) - 1] : node.start_byte].strip()

    def ends_line(self, node: "Node") -> bool:
        """Tell whether only separators and whole comments follow `node` on its last line."""
        line, position = self.line(node.end_byte - 1), node.end_byte
        end = self.line_starts[line - 1] + len(self.lines[line - 1])
        while rest := self.data[position:end].lstrip(b" \t\r;,"):
            after = self.root.named_descendant_for_byte_range(end - len(rest), end - len(rest) + 1)
            if not (after and is_comment(after) and self.line(after.end_byte - 1) == line):
                return False
            position = after.end_byte
        return True

    def name(self, node: "Node") -> str:
        """The node's text, without the marks of a pointer or type parameters: `*List[T]` gives `List`."""
        text = self.data[node.start_byte : node.end_byte].decode()
        return re.sub(r"^[*&]+|<[^<>]+>|\[[^][]+\]", "", text).replace("::", ".")

    def first_error(self) -> int | None:
        node = self.root
        while inner := next((child for child in node.children if child.has_error), None):
            node = inner
        return self.line(node.start_byte) if self.root.has_error else None

    def line(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)


def node_before(node: "Node") -> "Node | None":
    """In Python, the comments at the start of a block are outside the block's node."""
    block = node.parent if node.parent and node.parent.type == "block" and not node.prev_sibling else None
    return (block or node).prev_named_sibling


def is_comment(node: "Node") -> bool:
    return node.type.endswith(("comment", "hash_bang_line"))


def is_only_one_in(parent: "Node", node: "Node") -> bool:
    """One Go declaration can hold both types and aliases."""
    return sum(child.type in (node.type, "type_spec", "type_alias") for child in parent.named_children) == 1


def declares_others(node: "Node") -> bool:
    """Tell whether one statement declares several names, as in `var p, q`, `typedef int a, b` or `A = B = 5`."""
    if node.type == "variable_declarator" and node.parent and not is_only_one_in(node.parent, node):
        return True
    if node.type == "expression_statement":
        node = node.children[0]
    values = node.children_by_field_name("right") + node.children_by_field_name("value")
    names = node.children_by_field_name("name") + node.children_by_field_name("declarator")
    return len(names) > 1 or any(value.type.startswith("assignment") for value in values)


def declared_name(node: "Node") -> "Node":
    """In C and C++ the name is inside its declarators, as in `*name(void)`."""
    while node.type.endswith("declarator") and node.named_children:
        node = node.child_by_field_name("declarator") or node.named_children[-1]
    return node


def indentation_error(python: str) -> int | None:
    """The grammar accepts wrong indentation. Python's other complaints may be about syntax that is newer than it."""
    try:
        ast.parse(python)
    except (SyntaxError, RecursionError, MemoryError) as error:
        return error.lineno if isinstance(error, IndentationError) else None
    return None


if __name__ == "__main__":
    sys.path, text, (package, function, query, _) = json.load(sys.stdin.buffer)
    source = Source(text, package, function)
    json.dump([source.definitions(query), source.error_line], sys.stdout)
