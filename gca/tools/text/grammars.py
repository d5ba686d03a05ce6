"""Lists the languages whose definitions can be found. Each grammar is a package that is imported on first use."""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Query


class Grammar(NamedTuple):
    language: "Language"
    query: "Query"
    """It captures each definition as `@definition` or `@variable`, with its `@name` and sometimes its `@owner`."""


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
    (source_file (_ [(var_spec name: (_) @name) (const_spec name: (_) @name)] @variable))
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


@cache
def grammar_for(suffix: str) -> Grammar | None:
    """Return the grammar for files whose names end in `suffix`, if there is one."""
    match suffix.lower():
        case ".py" | ".pyi":
            import tree_sitter_python

            return _load(tree_sitter_python.language(), _PYTHON)
        case ".js" | ".jsx" | ".mjs" | ".cjs":
            import tree_sitter_javascript

            return _load(tree_sitter_javascript.language(), _JAVASCRIPT)
        case ".ts" | ".mts" | ".cts":
            import tree_sitter_typescript

            return _load(tree_sitter_typescript.language_typescript(), _TYPESCRIPT)
        case ".tsx":
            import tree_sitter_typescript

            return _load(tree_sitter_typescript.language_tsx(), _TYPESCRIPT)
        case ".go":
            import tree_sitter_go

            return _load(tree_sitter_go.language(), _GO)
        case ".rs":
            import tree_sitter_rust

            return _load(tree_sitter_rust.language(), _RUST)
        case ".java":
            import tree_sitter_java

            return _load(tree_sitter_java.language(), _JAVA)
        case ".c":
            import tree_sitter_c

            return _load(tree_sitter_c.language(), _C)
        case ".h" | ".cc" | ".cpp" | ".cxx" | ".hh" | ".hpp":
            import tree_sitter_cpp

            return _load(tree_sitter_cpp.language(), _CPP)
    return None


def _load(handle: object, query: str) -> Grammar:
    from tree_sitter import Language, Query

    language = Language(handle)
    return Grammar(language, Query(language, query))
