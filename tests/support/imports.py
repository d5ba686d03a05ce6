"""Reads gca's source, without running it, to find what each module imports."""

import ast
import importlib.util
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Source:
    path: str  # The path is relative to the repository, as in "gca/core/text.py".
    text: str

    @property
    def module(self):
        return self.path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    @cached_property
    def nodes(self):
        return list(ast.walk(ast.parse(self.text)))

    def imports(self):
        """Return the line and the full name of everything that an import statement names, wherever it stands."""
        return [(line, name) for line, name, _, _ in self._aliases()]

    def uses(self):
        """Return the line and the full name of each use of an imported name, such as `sys.modules`."""
        meanings = {}
        for _, _, local, meaning in self._aliases():
            meanings.setdefault(local, set()).add(meaning)
        inner = {node.value for node in self.nodes if isinstance(node, ast.Attribute)}
        found = []
        for node in self.nodes:
            if isinstance(node, ast.Name | ast.Attribute) and node not in inner:
                first, attributes = node, ""
                while isinstance(first, ast.Attribute):
                    first, attributes = first.value, f".{first.attr}{attributes}"
                if isinstance(first, ast.Name):
                    found += [(node.lineno, meaning + attributes) for meaning in meanings.get(first.id, ())]
        return found

    def names_read(self):
        """Return the line and the name of each variable or builtin that is read."""
        names = [node for node in self.nodes if isinstance(node, ast.Name)]
        return [(node.lineno, node.id) for node in names if isinstance(node.ctx, ast.Load)]

    def modules_in_strings(self):
        """Return the line and the name of each string like "gca.module" or "gca.module:Class"."""
        strings = [node for node in self.nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        return [
            (node.lineno, node.value.replace(":", "."))
            for node in strings
            if re.fullmatch(r"gca(\.\w+)+(:[\w.]+)?", node.value)
        ]

    def _aliases(self):
        """Yield the line, the full name that is imported, the local name that is bound, and what that stands for."""
        package = ".".join(PurePosixPath(self.path).parent.parts)
        for node in self.nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    yield node.lineno, alias.name, alias.asname or top, alias.name if alias.asname else top
            elif isinstance(node, ast.ImportFrom):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    name = f"{module}.{alias.name}"
                    yield node.lineno, name, alias.asname or alias.name, name


def gca_sources():
    paths = sorted((ROOT / "gca").rglob("*.py"))
    return [Source(path.relative_to(ROOT).as_posix(), path.read_text(encoding="utf-8")) for path in paths]
