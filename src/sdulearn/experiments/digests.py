"""A digest of the code that can change a stage's result.

It covers the stage's module, its method's estimator, and all that those import, without comments,
docstrings and layout; and the templates beside them. DVC reruns a stage when its digest changes,
and a study's name holds the digest of its tune stage.
"""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import sdulearn
from sdulearn.models.method import Method

# These check, store, log or show, and compute nothing. What they pass on is data, such as a
# setting or a method's row, and a stage depends on that data itself.
_PLUMBING = (
    "sdulearn.core.errors",
    "sdulearn.core.atomic",
    "sdulearn.models.method_table",
    "sdulearn.persistence",
    "sdulearn.experiments.digests",
    "sdulearn.experiments.entries",
    "sdulearn.experiments.params",
    "sdulearn.experiments.studies",
    "sdulearn.experiments.tracking",
    "sdulearn.core.processes",
    "sdulearn.core.progress",
)
# No row of a public data set passes through these.
_FOR_USERS_FILES = ("sdulearn.experiments.own_data", "sdulearn.tables")


@dataclass(frozen=True)
class _Module:
    code: str
    """The source as Python would write it back, without docstrings."""
    imports: frozenset[str]


def stage_digest(stage: str, method: Method | None = None, *, users_files: bool = False) -> str:
    digest = hashlib.sha256()
    modules = stage_modules(stage, method, users_files=users_files)
    for name, file in modules.items():
        digest.update(f"{name}\n{_parse(name, file).code}\n".encode())
    for folder in dict.fromkeys(file.parent for file in modules.values()):
        for template in sorted(folder.glob("templates/*.jinja")):
            digest.update(template.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:16]


def stage_modules(
    stage: str, method: Method | None = None, *, users_files: bool = False
) -> dict[str, Path]:
    """The modules that a stage's digest covers, in order, with their files."""
    roots = [f"sdulearn.experiments.stages.{stage}"]
    if method is not None:
        roots.append(method.estimator_class().__module__)
    left_out = _PLUMBING if users_files else _PLUMBING + _FOR_USERS_FILES
    return _import_closure(roots, left_out)


def own_code(method: Method) -> list[Path]:
    """The top-level modules and packages of the user's that a method's estimator needs."""
    modules = _import_closure([method.estimator_class().__module__], left_out=("sdulearn",))
    paths = set()
    for name, file in modules.items():
        depth = name.count(".") + (file.name == "__init__.py")
        top = file.parents[depth - 1] if depth else file
        paths.add(top.relative_to(Path.cwd()) if top.is_relative_to(Path.cwd()) else top)
    return sorted(paths)


def _import_closure(roots: Iterable[str], left_out: tuple[str, ...]) -> dict[str, Path]:
    """Follow imports within the roots' packages and the project, but into no other library."""
    waiting = list(roots)
    packages = {"sdulearn"} | {root.partition(".")[0] for root in waiting}
    left_out = tuple(f"{name}." for name in left_out)
    found: dict[str, Path] = {}
    while waiting:
        name = waiting.pop()
        if name in found or f"{name}.".startswith(left_out):
            continue
        package = name.partition(".")[0]
        if package not in packages and not _is_in_project(package):
            continue
        file = _source_file(name)
        if file is not None:
            found[name] = file
            waiting += _parse(name, file).imports
    return dict(sorted(found.items()))


@cache
def _is_in_project(package: str) -> bool:
    file = _source_file(package)
    if file is None or file.is_relative_to(sysconfig.get_path("purelib")):
        return False
    return file.is_relative_to(Path.cwd()) and package not in sys.stdlib_module_names


@cache
def _source_file(name: str) -> Path | None:
    """Find a module without importing it. None if the name is no module with Python source."""
    top, *below = name.split(".")
    loaded = sys.modules.get(top)
    spec = PathFinder.find_spec(top) if loaded is None else loaded.__spec__
    for part in below:
        if spec is None or spec.submodule_search_locations is None:
            return None
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
    if spec is None or not (spec.origin or "").endswith(".py"):
        return None
    return Path(spec.origin or "").absolute()


def _parse(name: str, file: Path) -> _Module:
    package = name if file.name == "__init__.py" else name.rpartition(".")[0]
    return _parse_source(file.read_bytes(), package)


@cache
def _parse_source(source: bytes, package: str) -> _Module:
    tree = _WithoutProse().visit(ast.parse(source))
    return _Module(ast.unparse(tree), frozenset(_imported_modules(tree, package)))


class _WithoutProse(ast.NodeTransformer):
    """Drops docstrings, and what only a type checker reads. The parser has dropped comments."""

    def visit(self, node: ast.AST) -> Any:
        # An expression holds no statement, and most nodes lie within one.
        return node if isinstance(node, ast.expr) else super().visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)

        return node.orelse if _is_name(node.test, "TYPE_CHECKING") else node


def _imported_modules(tree: ast.AST, package: str) -> Iterator[str]:
    """Imports inside functions count too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield _home_of(module, alias.name)
        elif isinstance(node, ast.Attribute) and _is_name(node.value, "sdulearn"):
            yield _home_of("sdulearn", node.attr)


def _home_of(module: str, name: str) -> str:
    """The module that `from module import name` takes its code from."""
    if module == "sdulearn" and name in sdulearn.__all__:
        # These are imported on first use, so no statement says where they are.
        return getattr(sdulearn, name).__module__
    submodule = f"{module}.{name}"
    return submodule if _source_file(submodule) else module


def _is_name(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name
