"""Finding definitions, and editing them by name."""

import pytest

from gca.tools.text.outline import outline_of
from tests.unit.core.support import table

SOURCES = {
    "a.py": (
        "X = [\n  1]\nclass A:\n    # Why.\n    @d\n    async def f(s):\n        '''\ndef no(): pass\n'''\n# End.\n",
        {"X": (1, 2), "A": (3, 9), "A.f": (4, 9)},
    ),
    "a.js": (
        "/** Doc. */\nexport const f = () => {\n  return `}`;\n};\nclass A {\n  m() {}\n}\nexports.g = () => 1;\n",
        {"f": (1, 4), "A": (5, 7), "A.m": (6, 6), "exports.g": (8, 8)},
    ),
    "a.ts": (
        "interface I {\n  a: 1\n}\nclass A {\n  @d()\n  m<T>() {}\n}\n",
        {"I": (1, 3), "A": (4, 7), "A.m": (5, 6)},
    ),
    "a.tsx": ("export default function A() {\n  return <b>{'}'}</b>;\n}\n", {"A": (1, 3)}),
    "a.go": (
        "package a\n// L is.\ntype L[T any] struct {\n}\nfunc (l *L[T]) Len() int {\n\treturn 0\n}\n",
        {"L": (2, 4), "L.Len": (5, 7)},
    ),
    "a.rs": (
        "//! Crate.\n/// Doc.\n#[derive(Debug)]\nstruct S;\nimpl<T> Tr for V<T> {\n    #[inline]\n    fn f() {}\n}\n",
        {"S": (2, 4), "V": (5, 8), "V.f": (6, 7)},
    ),
    "A.java": ("class A {\n  /** Doc. */\n  @Override\n  int f() {\n  }\n}\n", {"A": (1, 6), "A.f": (2, 5)}),
    "a.c": ("int f(void);\nstatic char *\nf(void)\n{\n}\nstruct s {\n};\n", {"f": (2, 5), "s": (6, 7)}),
    "a.cpp": ("namespace n {\ntemplate <class T>\nT &A<T>::f() {\n}\n}\n", {"n": (1, 5), "n.A.f": (2, 4)}),
    "a.md": ("---\na: 1\n---\n# A\n```\n# no\n```\n## B\nb\n\n# C\n", {"A": (4, 9), "A.B": (8, 9), "C": (11, 11)}),
}
CLASS = "class A:\n    # Why.\n    @cache\n    def f(self):\n        return 1\n\n    def g(self):\n        return 1\n"
F = "    def f(self):\n        return 1\n"


@pytest.mark.parametrize("name", SOURCES)
def test_the_extents_in_each_language(name):
    text, expected = SOURCES[name]
    outline = outline_of(name, text)
    assert {each.name: (each.top, each.last) for each in outline.definitions} == expected
    assert not outline.error_line
    assert not any(each.shares_a_line for each in outline.definitions)


@table(
    {
        "replace": (
            {"name": "A.f", "new": "    def f(self): ..."},
            CLASS.replace(f"    @cache\n{F}", "    def f(self): ...\n"),
            "line 3 in A.f (replacing 3 lines, and dropping `@cache`)",
        ),
        "with a comment": (
            {"name": "f", "new": f"    # How.\n    @cache\n{F}"},
            CLASS.replace("Why", "How"),
            "lines 2-5 in A.f",
        ),
        "delete the last": ({"name": "g", "new": ""}, CLASS[: CLASS.index("\n    def g")], "replacing 3 lines"),
        "insert": ({"name": "g", "insert": "after", "new": "    h = 1"}, f"{CLASS}\n    h = 1\n", "line 10 in A."),
        "inside it": ({"name": "g", "old": "1", "new": "(2"}, f"{CLASS[:-2]}(2\n", "seems to have a syntax error"),
    },
    "edit, after, said",
)
def test_an_edit_by_name(files, edit, after, said):
    file = files.put("a.py", CLASS.replace("\n", "\r\n"))
    assert said in files.edit("a.py", edit)
    assert file.read_bytes().decode() == after.replace("\n", "\r\n")


@table(
    {
        "two of one name": ("a.py", "def f(): ...\ndef f(): ...\n", "f#2 is f at line 2"),
        "no such name": ("a.py", "def ff(): ...\n", "Similar: ff."),
        "another indent": ("a.py", CLASS, 'is indented by "    ", and new by ""'),
        "a stray dedent": ("a.py", "def f():\n    a\nb\n    c\n", "line 4 could not be parsed"),
        "a stray brace": ("a.js", "function f() {\n  if (a) b();\n  }\n  c();\n}\n", "could not be parsed"),
        "a shared line": ("a.js", "function f() {} g();\n", "shares a line"),
        "two Go names": ("a.go", "package a\nvar f, q = 1, 2\n", "a statement"),
        "a chain": ("a.py", "f = g = 5\n", "a statement"),
        "two JavaScript names": ("a.js", "const a = 1,\n  f = 2;\n", "a statement"),
        "two C types": ("a.c", "typedef int f, *g;\n", "a statement"),
        "a private method after it": ("a.js", "class A {\n  f() {} #g() {}\n}\n", "shares a line"),
        "an open fence": ("a.md", "## f\n```\nrun\n## FAQ\n", "line 2 could not be parsed"),
        "a fence that a later one ends": ("a.md", "## f\n```sh\n## FAQ\n```sh\nx\n```\n", "line 2 could not"),
        "a heading that HTML hides": ("a.md", "## f\n</details>\n## FAQ\n", "line 2 could not be parsed"),
        "the end of a title": ("a.md", "# A\n## Node.f\n", "no definition named f. Similar: A.Node.f"),
        "too deep for the parser": (
            "a.py",
            "".join(f"{' ' * n}if x:\n" for n in range(900)) + " " * 900 + "''",
            "pars",
        ),
    },
    "name, text, said",
)
def test_an_edit_by_name_is_refused_unless_its_extent_is_sure(files, name, text, said):
    file = files.put(name, text)
    assert said in files.edit(name, {"name": "f", "new": "x"})
    assert file.read_text() == text


@table(
    {
        "a licence": ("a.py", "# coding: utf-8\n# MIT\ndef f(): ...\n", "f", "", "# coding: utf-8\n# MIT\n", "1 line)"),
        "after a shebang": ("a.js", "#!/bin/x\n\n// MIT\nlet f;\n", "f", "", "#!/bin/x\n\n// MIT\n", "1 line)"),
        "its comment": ("a.py", "# MIT\n\n# Why.\nf = 1  # One.\n", "f", "", "# MIT\n", "dropping `# Why.`"),
        "a Go group": ("a.go", "var (\n\tu = 1\n\tv = 2\n)\n", "u", "", "var (\n\tv = 2\n)\n", "1 line)"),
        "beside an alias": ("a.go", "type (\n\tu int\n\tv = int\n)\n", "u", "", "type (\n\tv = int\n)\n", "1 line)"),
        "a private method": (
            "a.js",
            "class A {\n// Why.\n#f() {}\n}",
            "#f",
            "#f(a) {}",
            "class A {\n// Why.\n#f(a) {}\n}",
            "1 line)",
        ),
    },
    "path, before, name, new, after, said",
)
def test_nothing_else_goes_without_a_word(files, path, before, name, new, after, said):
    file = files.put(path, before)
    assert said in files.edit(path, {"name": name, "new": new})
    assert file.read_text() == after


def test_a_number_picks_one_of_two_and_a_macro_elsewhere_does_not_matter(files):
    file = files.put("a.c", "EACH(x y z) ]\n;\n\nint f() {\n}\n\nint f() {\n}\n")
    files.edit("a.c", {"name": "f#2", "new": "int g();"})
    assert file.read_text() == "EACH(x y z) ]\n;\n\nint f() {\n}\n\nint g();\n"
