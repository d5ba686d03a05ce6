"""Lists the languages whose definitions can be found."""

from typing import NamedTuple


class Grammar(NamedTuple):
    package: str
    function: str
    """The package's function that returns the language."""
    query: str
    """It captures each definition as `@definition` or `@variable`, with its `@name` and sometimes its `@owner`."""
    comment_marks: tuple[str, ...] = ("//", "/*")


def _named(kinds: str) -> str:
    return "".join(f"({kind} name: (_) @name) @definition" for kind in kinds.split())


_PYTHON = f"""
    {_named("function_definition class_definition")}
    (module (expression_statement (assignment left: (identifier) @name)) @variable)
"""
_JAVASCRIPT = f"""
    {_named("function_declaration generator_function_declaration class_declaration method_definition")}
    (variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression) (class)]) @definition
    (program (_ (variable_declarator name: (identifier) @name) @variable))
    (export_statement (_ (variable_declarator name: (identifier) @name) @variable))
    (pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @definition
    (expression_statement (assignment_expression left: (_) @name right: [(arrow_function) (function_expression)]))
        @definition
"""
_TYPESCRIPT = f"""
    {_JAVASCRIPT}
    {_named("abstract_class_declaration interface_declaration type_alias_declaration enum_declaration")}
    {_named("internal_module function_signature method_signature abstract_method_signature")}
    (public_field_definition name: (_) @name value: (arrow_function)) @definition
"""
_GO = f"""
    {_named("function_declaration type_spec type_alias")}
    (method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @definition
    (source_file (_ [(var_spec name: (_) @name) (const_spec name: (identifier) @name)] @variable))
    (source_file (_ (var_spec_list (var_spec name: (_) @name) @variable)))
"""
_RUST = f"""
    {_named("function_item function_signature_item struct_item enum_item union_item trait_item type_item")}
    {_named("macro_definition")}
    (mod_item name: (_) @name body: (_)) @definition
    (impl_item type: (_) @name) @definition
    [(const_item name: (_) @name) (static_item name: (_) @name)] @variable
"""
_JAVA = _named("""
    class_declaration interface_declaration enum_declaration record_declaration annotation_type_declaration
    method_declaration constructor_declaration
""")
_C = """
    [(function_definition declarator: (_) @name) (type_definition declarator: (_) @name)] @definition
    [(struct_specifier name: (_) @name body: (_)) (enum_specifier name: (_) @name body: (_))] @definition
    (union_specifier name: (_) @name body: (_)) @definition
"""
_CPP = f"{_C} (class_specifier name: (_) @name body: (_)) @definition {_named('namespace_definition')}"

_BY_SUFFIXES = {
    ".py .pyi": Grammar("tree_sitter_python", "language", _PYTHON, ("#",)),
    ".js .jsx .mjs .cjs": Grammar("tree_sitter_javascript", "language", _JAVASCRIPT),
    ".ts .mts .cts": Grammar("tree_sitter_typescript", "language_typescript", _TYPESCRIPT),
    ".tsx": Grammar("tree_sitter_typescript", "language_tsx", _TYPESCRIPT),
    ".go": Grammar("tree_sitter_go", "language", _GO),
    ".rs": Grammar("tree_sitter_rust", "language", _RUST),
    ".java": Grammar("tree_sitter_java", "language", _JAVA),
    ".c": Grammar("tree_sitter_c", "language", _C),
    ".h .cc .cpp .cxx .hh .hpp": Grammar("tree_sitter_cpp", "language", _CPP),
}
GRAMMARS = {suffix: grammar for suffixes, grammar in _BY_SUFFIXES.items() for suffix in suffixes.split()}
