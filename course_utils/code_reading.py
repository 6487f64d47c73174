"""Small questions about Python source."""

import ast
import functools
import symtable
import warnings
from collections.abc import Iterator


@functools.lru_cache(maxsize=512)
def parse(source: str) -> ast.Module:
    """The syntax tree, or an empty one for what is not plain Python. Callers must not change it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return ast.Module([], [])


def last_name(node: ast.AST) -> str:
    """The final word of `a.b.c` or `a.b.c(...)`."""
    match node:
        case ast.Call(func=inner):
            return last_name(inner)
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name
    return ""


def first_name(node: ast.AST) -> str:
    """The first word of `a.b[0].c(...)`."""
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def calls(tree: ast.AST, name: str) -> Iterator[ast.Call]:
    return (node for node in ast.walk(tree) if isinstance(node, ast.Call) and last_name(node) == name)


def walk_own_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Like ast.walk, but without entering the functions that are defined inside."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            yield from walk_own_scope(child)


def global_names(source: str) -> tuple[set[str], set[str]]:
    """The global names that the code binds, and those that it or its functions read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            top = symtable.symtable(source, "<cell>", "exec")
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return set(), set()
    bound = {symbol.get_name() for symbol in top.get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    read = set()
    tables = [top]
    for table in tables:
        tables += table.get_children()
        read |= {s.get_name() for s in table.get_symbols() if s.is_referenced() and (table is top or s.is_global())}
    return bound, {name for name in read if not name.startswith("__")}
