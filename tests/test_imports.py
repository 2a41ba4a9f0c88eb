import ast

import pytest

from tests.helpers import ROOT

MAY_IMPORT = {
    "evisum": {"esca_jax", "ease_jax", "evisum_core"},
    "esca_jax": {"evisum_core"},
    "ease_jax": {"evisum_core"},
    "evisum_core": set(),
}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_go_one_way(package):
    forbidden = {*MAY_IMPORT, "experiments", "benchmarks", "tests", "torch"} - MAY_IMPORT[package] - {package}
    files = list((ROOT / package).rglob("*.py"))
    assert files
    assert [(path.name, name) for path in files for name in imported_packages(path) if name in forbidden] == []


def test_one_module_imports_tensorflow():
    heavy = {"tensorflow", "tensorflow_datasets", "seqio"}
    files = [path for package in MAY_IMPORT for path in (ROOT / package).rglob("*.py")]
    assert [path.name for path in files if heavy & set(imported_packages(path))] == ["tasks.py"]
