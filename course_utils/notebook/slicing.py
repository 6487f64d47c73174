"""Picks, from all that a notebook has run, the statements that one DAG is made of."""

import ast
import builtins
from dataclasses import dataclass
from typing import Any

from course_utils.code_reading import first_name, global_names, last_name, parse, walk_own_scope
from course_utils.errors import CourseError
from course_utils.notebook.journal import Entry, Journal
from course_utils.notebook_file import code_of

_WIRING = {"chain", "chain_linear", "cross_downstream", "set_upstream", "set_downstream", "as_teardown", "as_setup"}
_CHANGING = {"update", "append", "extend", "setdefault", "pop", "add", "insert", "remove", *_WIRING}


@dataclass(frozen=True, eq=False)
class _Statement:
    text: str
    binds: set[str]
    needs: set[str]
    changes: set[str]
    builds: set[int]
    """The identities of the DAGs that it created or added to."""
    is_import: bool
    is_definition: bool


def source_of(dag: Any, journal: Journal) -> str:
    statements = [statement for entry in journal.entries if not entry.checked for statement in _statements(entry)]
    needed = {index for index, statement in enumerate(statements) if id(dag) in statement.builds}
    if not needed:
        raise CourseError(f"No cell that ran without an error built {dag.dag_id}. Run its cells again.")
    binders: dict[str, list[int]] = {}
    for index, statement in enumerate(statements):
        for name in statement.binds:
            binders.setdefault(name, []).append(index)

    def origin(name: str, reader: int) -> int | None:
        """A function looks names up when it runs, so it also sees those that were bound after it."""
        places = binders.get(name, [])
        earlier = [place for place in places if place < reader]
        if places and (statements[reader].is_definition or not earlier):
            return places[-1]
        return earlier[-1] if earlier else None

    while True:
        more = set()
        for index in needed:
            for name in statements[index].needs:
                if (place := origin(name, index)) is not None:
                    more.add(place)
                elif name in journal.shell.user_ns and not hasattr(builtins, name):
                    raise CourseError(
                        f"The cell that defines {name} ran before course_utils was imported. Run it again."
                    )
        for index, statement in enumerate(statements):
            if not statement.builds and any(origin(name, index) in needed for name in statement.changes):
                more.add(index)
        if more <= needed:
            break
        needed |= more
    chosen = [statements[index] for index in sorted(needed)]
    imports = "\n".join(statement.text for statement in chosen if statement.is_import)
    return "\n\n".join([imports, *(statement.text for statement in chosen if not statement.is_import)]) + "\n"


def _statements(entry: Entry) -> list[_Statement]:
    if entry.error:
        return []
    code = code_of(entry.source)
    lines = code.splitlines()
    found = []
    for node in parse(code).body:
        start = min([node.lineno, *(mark.lineno for mark in getattr(node, "decorator_list", ()))])
        end = node.end_lineno or start
        builds = {id(_dag_of(made)) for made, line in entry.built if start <= line <= end}
        while start > 1 and lines[start - 2].startswith("#") and not lines[start - 2].startswith("###"):
            start -= 1
        text = "\n".join(line for line in lines[start - 1 : end] if not line.lstrip().startswith("### "))
        is_import, is_definition = isinstance(node, ast.Import | ast.ImportFrom), hasattr(node, "decorator_list")
        changes = set() if is_definition else _changed_names(node)
        binds, reads = global_names(text)
        # `x = x()` and `n += 1` build on the earlier value, while a `with` block uses what it binds itself.
        needs = (
            reads
            if isinstance(node, ast.Assign)
            else binds | reads
            if isinstance(node, ast.AugAssign)
            else reads - binds
        )
        found.append(_Statement(text, binds, needs, changes, builds, is_import, is_definition))
    return found


def _dag_of(node: Any) -> Any:
    try:
        return node.dag
    except AttributeError, RuntimeError:
        return None


def _changed_names(statement: ast.stmt) -> set[str]:
    names = set()
    for node in walk_own_scope(ast.Module([statement], [])):
        wires = isinstance(node, ast.BinOp) and isinstance(node.op, ast.RShift | ast.LShift)
        if wires or (isinstance(node, ast.Call) and last_name(node) in _WIRING):
            names |= {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} - _WIRING - {"Label"}
        elif (isinstance(node, ast.Call) and last_name(node) in _CHANGING) or (
            isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load)
        ):
            names.add(first_name(node))
    return names
