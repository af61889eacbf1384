"""Finds the source of a user's class or function without running it, and hashes what it does.

The hash covers the definition, whatever it names in its own module and in the user's other
modules, and every statement there that may have an effect when it is imported. Comments,
docstrings, formatting and unrelated definitions do not count. Nor do other installed packages, or
files that the code reads.
"""

import ast
import importlib
import importlib.util
import site
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from study.files.stored import digest
from study.settings.statements import imports_in, in_use, without_docstrings

_OUR_PACKAGES = {"goodhart", "search_spaces", "study", "trainables", "vqa_data"}
_NOT_THE_USERS = _OUR_PACKAGES | sys.stdlib_module_names


@dataclass(frozen=True)
class ImportPaths:
    """The folders in which a user's modules are looked for, besides the installed packages."""

    before: tuple[Path, ...] = ()
    after: tuple[Path, ...] = ()

    def search_path(self) -> list[str]:
        """Return Python's search path with these folders in it, and without another study's."""
        if self == INSTALLED_ONLY:  # A method that is loaded may yet import from its folder.
            return list(sys.path)
        usual = [entry for entry in sys.path if not isinstance(entry, _StudyEntry)]
        return [*map(_StudyEntry, self.before), *usual, *map(_StudyEntry, self.after)]


class _StudyEntry(str):
    """Marks an entry of Python's search path as one that is there for a study's code."""


INSTALLED_ONLY = ImportPaths()


@dataclass(frozen=True)
class Source:
    hash: str
    files: dict[str, bytes]  # By their path as a module.


_last_seen: dict[str, Source] = {}  # What this process last found for each reference.


def read_source(reference: str, roots: Sequence[Path]) -> Source:
    """Read the source of "module:name", taking the modules under `roots` as the user's.

    Raises SyntaxError for a module that is not valid Python.
    """
    files: dict[str, bytes] = {}
    trees: dict[str, ast.Module] = {}
    wanted: dict[str, set[str]] = {}
    first_module, _, first_name = reference.partition(":")
    waiting = [(first_module, first_name)]
    for module, name in waiting:
        names = wanted.setdefault(module, set())
        location = _locate(module, first_module, roots)
        if name in names or location is None:
            continue
        names.add(name)
        root, relative = location
        if module not in trees:
            files[relative] = (root / relative).read_bytes()
            trees[module] = ast.parse(files[relative], relative)
        parent = module.rpartition(".")[0]
        package = module if relative.endswith("__init__.py") else parent
        waiting.append((parent, ""))
        waiting += imports_in(in_use(trees[module], names), package)

    used = [
        (module, without_docstrings(in_use(trees[module], wanted[module])))
        for module in sorted(trees)
    ]
    return Source(digest([repr(used).encode()]), files)


def stored_hash(reference: str, folder: Path) -> str | None:
    """Return the hash of the source in a folder, or None if that is not valid Python."""
    try:
        return read_source(reference, [folder]).hash
    except (SyntaxError, ValueError):
        return None


def current_source(reference: str, import_paths: ImportPaths) -> Source | None:
    """Return the source that an import would find now, or None if it is built in or has none.

    If it was edited since this process last asked, or its namesake was imported from elsewhere, its
    modules are forgotten, so that the next import reads them anew.
    """
    roots = _roots_of(reference, import_paths)
    if roots is None:
        return None
    try:
        source = read_source(reference, roots)
    except (SyntaxError, ValueError):  # Importing it will say why.
        return None
    earlier = _last_seen.get(reference, source)
    if any(source.files.get(name) != content for name, content in earlier.files.items()):
        _forget(earlier, roots)
    if any(_is_imported_from_elsewhere(relative, roots) for relative in source.files):
        _forget(source, roots)
    _last_seen[reference] = source
    return source if source.files else None


def is_importable(reference: str, import_paths: ImportPaths) -> bool:
    """Return whether a reference's module is one of the user's, and can be found."""
    roots = _roots_of(reference, import_paths)
    module = reference.partition(":")[0]
    return roots is not None and _locate(module, module, roots) is not None


def require_source(reference: str, expected: str, import_paths: ImportPaths) -> None:
    """Raise ValueError unless the code has the `expected` hash.

    A process that has imported the right code goes on with it, whatever has become of the file.
    """
    source = _last_seen.get(reference)
    if source is None or source.hash != expected:
        source = current_source(reference, import_paths)
    if source and source.hash != expected:
        raise ValueError(
            f"The code of {reference} is not what the study was started with. Undo the edit, or "
            "train its entry again with `--redo LABEL`."
        )


def _roots_of(reference: str, import_paths: ImportPaths) -> list[Path] | None:
    """Return the folders that hold the user's modules, or None if the reference is not theirs."""
    importlib.invalidate_caches()
    top = reference.partition(":")[0].partition(".")[0]
    if ":" not in reference or top in _NOT_THE_USERS or not top.isidentifier():
        return None
    spec = PathFinder.find_spec(top, import_paths.search_path())
    if spec is None and top != "__main__":
        spec = importlib.util.find_spec(top)
    if spec is None:
        return None
    places = spec.submodule_search_locations or [spec.origin or ""]
    homes = [Path(place).parent for place in places]
    return [*import_paths.before, *homes, *import_paths.after]


def _module_name(relative: str) -> str:
    return relative.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _is_imported_from_elsewhere(relative: str, roots: Sequence[Path]) -> bool:
    imported = getattr(sys.modules.get(_module_name(relative)), "__file__", None)
    wanted = next(root / relative for root in roots if (root / relative).is_file())
    return imported is not None and Path(imported).resolve() != wanted.resolve()


def _forget(source: Source, roots: Sequence[Path]) -> None:
    for relative in source.files:
        sys.modules.pop(_module_name(relative), None)
        for root in roots:  # Python overlooks an edit of the same size within the same second.
            Path(importlib.util.cache_from_source(str(root / relative))).unlink(missing_ok=True)


def _locate(module: str, first_module: str, roots: Sequence[Path]) -> tuple[Path, str] | None:
    """Return the root that holds a module of the user's, and the module's path from there."""
    top = module.partition(".")[0]
    if not top or top in _NOT_THE_USERS:
        return None
    installed = {Path(path) for path in (*site.getsitepackages(), site.getusersitepackages())}
    is_own_package = top == first_module.partition(".")[0]
    stem = module.replace(".", "/")
    for root in roots:
        for relative in (f"{stem}/__init__.py", f"{stem}.py"):
            if (root / relative).is_file() and (is_own_package or root not in installed):
                return root, relative
    return None
