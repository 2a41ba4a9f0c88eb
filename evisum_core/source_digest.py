"""A digest of the source code and the library versions that determine a cache entry's content."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from evisum_core.files import digest

# These locate, store and report, and compute no content. Any other import is followed.
_INFRASTRUCTURE_MODULES = {
    "evisum_core.buckets",
    "evisum_core.cache_entries",
    "evisum_core.errors",
    "evisum_core.files",
    "evisum_core.hub",
    "evisum_core.progress",
    "evisum_core.source_digest",
    "evisum_core.temporary",
    "tqdm",
}
_FILENAME = re.compile(r"\w[\w/-]{0,100}(\.\w{1,10}){1,2}")


def compute_source_digest(module_name: str, excluded: Collection[str] = ()) -> str:
    """Returns a digest of `find_dependencies(module_name, excluded)`. It does not depend on the install path."""
    return digest(sorted(find_dependencies(module_name, excluded).items()))


def find_dependencies(module_name: str, excluded: Collection[str] = ()) -> dict[str, str]:
    """Follows the import statements from a module, including those in functions, without executing them.

    Args:
        module_name: The module that computes the content. Its package and `evisum_core` are first-party.
        excluded: Modules and libraries that do not affect the content. Their imports are not followed.

    Returns:
        The SHA-256 of each first-party module, and of each data file that it names by a path relative to its
        directory; and the version of each library that these modules import.
    """
    packages = {module_name.partition(".")[0], "evisum_core"}
    skipped = {*excluded, *_INFRASTRUCTURE_MODULES, *sys.stdlib_module_names}
    dependencies: dict[str, str] = {}
    pending = [module_name]
    while pending:
        imported_name = pending.pop()
        package = imported_name.partition(".")[0]
        name, path = _resolve_module(imported_name) if package in packages else (package, None)
        if name in dependencies or name in skipped:
            continue
        if path is None:
            dependencies[name] = get_library_version(name)
            continue
        dependencies[name] = hashlib.sha256(source := path.read_bytes()).hexdigest()
        nodes = list(ast.walk(ast.parse(source, path)))
        pending += _list_imports(nodes, name if path.stem == "__init__" else name.rpartition(".")[0])
        for filename in _list_data_files(nodes, path.parent):
            dependencies[f"{name}:{filename}"] = hashlib.sha256((path.parent / filename).read_bytes()).hexdigest()
    return dependencies


def get_library_version(import_name: str) -> str:
    """Returns the version of the distribution that provides `import_name`, or "" if none is installed."""
    try:
        return importlib.metadata.version(import_name)
    except importlib.metadata.PackageNotFoundError:
        return " ".join(sorted(map(importlib.metadata.version, _map_distributions().get(import_name, []))))


_map_distributions = cache(importlib.metadata.packages_distributions)  # Slow: it lists every installed file.


def _resolve_module(name: str) -> tuple[str, Path]:
    """Returns the name and the source file of the module that is, or that defines, the dotted `name`."""
    package, *parts = name.split(".")
    spec = importlib.util.find_spec(package)
    if spec and spec.origin:
        for part_count in range(len(parts), -1, -1):
            base = Path(spec.origin).parent.joinpath(*parts[:part_count])
            for path in (base / "__init__.py", base.with_suffix(".py")):
                if path.is_file():
                    return ".".join([package, *parts[:part_count]]), path
    raise ModuleNotFoundError(f"the source of {name} was not found")


def _list_imports(nodes: list[ast.AST], package: str) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _list_data_files(nodes: list[ast.AST], directory: Path) -> list[str]:
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return [string for string in strings if _FILENAME.fullmatch(string) and (directory / string).is_file()]
