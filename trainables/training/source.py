"""The source of a user's method or backbone, and a hash of what it does. Nothing here runs that code.

The hash covers the class, whatever it names in its own module and in the user's other modules, and every statement
there that may have an effect when it is imported. Comments, docstrings, formatting and unrelated definitions do not
count. Nor do other installed packages, or files that the code reads.
"""

import ast
import importlib
import importlib.util
import site
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from study.files.stored import digest

_NOT_THE_USERS = {
    "goodhart",
    "search_spaces",
    "study",
    "trainables",
    "vqa_data",
    *sys.stdlib_module_names,
}
_EVERYTHING = "*"


@dataclass(frozen=True)
class Source:
    hash: str
    files: dict[str, bytes]  # By their path as a module.


_imported: dict[str, Source] = {}  # What this process last found for each reference.


def read_source(reference: str, roots: Sequence[Path]) -> Source:
    """Of "module:Class", with the modules under `roots` as the user's. Raises SyntaxError for one that is no Python."""
    files: dict[str, bytes] = {}
    trees: dict[str, tuple[ast.Module, str]] = {}
    wanted: dict[str, set[str]] = {}
    start, _, name = reference.partition(":")
    waiting = [(start, name)]
    for module, name in waiting:
        if name in wanted.setdefault(module, set()) or not (found := _locate(module, start, roots)):
            continue
        wanted[module].add(name)
        if module not in trees:
            root, relative = found
            files[relative] = (root / relative).read_bytes()
            package = module if relative.endswith("__init__.py") else module.rpartition(".")[0]
            trees[module] = ast.parse(files[relative], relative), package
        tree, package = trees[module]
        waiting += [
            (module.rpartition(".")[0], ""),
            *_imports(_in_use(tree, wanted[module]), package),
        ]
    used = [(module, _plain(_in_use(trees[module][0], wanted[module]))) for module in sorted(trees)]
    return Source(digest([repr(used).encode()]), files)


def current_source(reference: str, import_paths: Sequence[Path]) -> Source | None:
    """As an import would find it now; None for what is built in or has no source.

    If it has been edited since this process last asked, its modules are forgotten, so that it is imported anew.
    """
    importlib.invalidate_caches()
    top = reference.partition(":")[0].partition(".")[0]
    if ":" not in reference or top in _NOT_THE_USERS or not top.isidentifier():
        return None
    spec = PathFinder.find_spec(top, [*sys.path, *map(str, import_paths)])
    if not (spec := spec or (None if top == "__main__" else importlib.util.find_spec(top))):
        return None
    roots = [
        *(Path(place).parent for place in spec.submodule_search_locations or [spec.origin or ""]),
        *import_paths,
    ]
    try:
        source = read_source(reference, roots)
    except (SyntaxError, ValueError):  # Importing it says why.
        return None
    for relative, content in _imported.get(reference, source).files.items():
        if source.files.get(relative) != content:
            _forget(_imported[reference], roots)
            break
    _imported[reference] = source
    return source if source.files else None


def require_source(reference: str, expected: str, import_paths: Sequence[Path]) -> None:
    """A process that has imported the right code goes on with it, whatever has become of the file."""
    found = _imported.get(reference)
    if not (found and found.hash == expected):
        found = current_source(reference, import_paths)
    if found and found.hash != expected:
        raise ValueError(
            f"The code of {reference} is not what the study was started with. Undo the edit, or train its entry "
            "again with `--redo LABEL`."
        )


def _forget(source: Source, roots: Sequence[Path]) -> None:
    for relative in source.files:
        sys.modules.pop(
            relative.removesuffix(".py").removesuffix("/__init__").replace("/", "."), None
        )
        for root in roots:  # Python takes an edit of the same size within the same second for none.
            Path(importlib.util.cache_from_source(str(root / relative))).unlink(missing_ok=True)


def _locate(module: str, start: str, roots: Sequence[Path]) -> tuple[Path, str] | None:
    top, stem = module.partition(".")[0], module.replace(".", "/")
    installed = {Path(path) for path in (*site.getsitepackages(), site.getusersitepackages())}
    if not top or top in _NOT_THE_USERS:
        return None
    for root in roots:
        for relative in (f"{stem}/__init__.py", f"{stem}.py"):
            if (root / relative).is_file() and (
                root not in installed or top == start.partition(".")[0]
            ):
                return root, relative
    return None


def _in_use(tree: ast.Module, wanted: set[str]) -> list[ast.stmt]:
    """The module's statements, with each import on its own, less those that only define what nothing uses."""
    statements = [
        part
        for statement in tree.body
        if not _is_main(statement)
        for part in _one_by_one(statement)
    ]
    names, kept = set(wanted), set[ast.stmt]()
    while more := [each for each in statements if each not in kept and _is_needed(each, names)]:
        kept.update(more)
        names |= {node.id for each in more for node in ast.walk(each) if isinstance(node, ast.Name)}
    in_order = [each for each in statements if each in kept]
    imports = [each for each in in_order if isinstance(each, ast.Import | ast.ImportFrom)]
    rest = [each for each in in_order if each not in imports]
    return sorted(imports, key=ast.unparse) + rest  # Formatters sort imports.


def _one_by_one(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(statement, ast.Import):
        return [ast.Import([alias]) for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        return [
            ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names
        ]
    return [statement]


def _is_needed(statement: ast.stmt, names: set[str]) -> bool:
    defined = _only_defines(statement)
    return defined is None or bool({defined, _EVERYTHING} & names)


def _only_defines(statement: ast.stmt) -> str | None:
    """The name, for a statement that has no other effect."""
    match statement:
        case (
            ast.FunctionDef(name=name, decorator_list=[])
            | ast.ClassDef(name=name, decorator_list=[])
        ):
            return name
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != _EVERYTHING:
            return alias.asname or alias.name.partition(".")[0]
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return None if any(isinstance(node, ast.Call) for node in ast.walk(statement)) else name
    return None


def _is_main(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _imports(statements: list[ast.stmt], package: str) -> Iterator[tuple[str, str]]:
    """Each module that they import, with the name that they take from it."""
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            yield from ((alias.name, _EVERYTHING) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            module = ".".join(filter(None, [above, node.module]))
            for alias in node.names:  # The name may be that of a submodule.
                yield from ((module, alias.name), (f"{module}.{alias.name}", _EVERYTHING))


def _plain(node: object) -> object:
    """Without docstrings, and without empty fields, of which each Python adds some."""
    if isinstance(node, list):
        bare = [
            each
            for each in node
            if isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant)
        ]
        return [_plain(each) for each in node if each not in bare]
    if isinstance(node, ast.AST):
        fields = [(name, _plain(value)) for name, value in ast.iter_fields(node) if name != "kind"]
        return type(node).__name__, [
            (name, value) for name, value in fields if value not in (None, [])
        ]
    return node
