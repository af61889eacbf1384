"""Works out which statements of a Python module matter to some of its names."""

import ast
from collections.abc import Iterator

EVERYTHING = "*"


def in_use(tree: ast.Module, wanted: set[str]) -> list[ast.stmt]:
    """Return the statements that the `wanted` names need, or that may do something on import."""
    statements = []
    for statement in tree.body:
        if not _is_main_guard(statement):
            statements += _one_by_one(statement)

    names = set(wanted)
    kept: set[ast.stmt] = set()
    while True:
        needed = [
            statement
            for statement in statements
            if statement not in kept and _is_needed(statement, names)
        ]
        if not needed:
            break
        kept.update(needed)
        for statement in needed:
            names |= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}

    in_order = [statement for statement in statements if statement in kept]
    imports = [node for node in in_order if isinstance(node, ast.Import | ast.ImportFrom)]
    rest = [statement for statement in in_order if statement not in imports]
    return [*sorted(imports, key=ast.unparse), *rest]  # Formatters reorder imports.


def imports_in(statements: list[ast.stmt], package: str) -> Iterator[tuple[str, str]]:
    """Yield each module that the statements import, with the name that they take from it."""
    for statement in statements:
        for node in ast.walk(statement):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield alias.name, EVERYTHING
            elif isinstance(node, ast.ImportFrom):
                above = package.rsplit(".", node.level - 1)[0] if node.level else ""
                module = ".".join(filter(None, [above, node.module]))
                for alias in node.names:
                    yield module, alias.name
                    yield f"{module}.{alias.name}", EVERYTHING  # The name may be a submodule's.


def without_docstrings(node: object) -> object:
    """Return a tree as plain values, without its docstrings.

    Empty fields are left out too, since each version of Python adds some.
    """
    if isinstance(node, list):
        return [without_docstrings(item) for item in node if not _is_bare_constant(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = [
        (name, without_docstrings(value)) for name, value in ast.iter_fields(node) if name != "kind"
    ]
    return type(node).__name__, [(name, value) for name, value in fields if value not in (None, [])]


def _is_bare_constant(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _one_by_one(statement: ast.stmt) -> list[ast.stmt]:
    """Split an import of several names into an import of each."""
    if isinstance(statement, ast.Import):
        return [ast.Import([alias]) for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        return [
            ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names
        ]
    return [statement]


def _is_needed(statement: ast.stmt, names: set[str]) -> bool:
    defined = _only_defines(statement)
    return defined is None or defined in names or EVERYTHING in names


def _only_defines(statement: ast.stmt) -> str | None:
    """Return the name that a statement defines, if it has no other effect."""
    match statement:
        case ast.FunctionDef(name=name, decorator_list=[]):
            return name
        case ast.ClassDef(name=name, decorator_list=[]):
            return name
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != EVERYTHING:
            return alias.asname or alias.name.partition(".")[0]
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            has_call = any(isinstance(node, ast.Call) for node in ast.walk(statement))
            return None if has_call else name
    return None
