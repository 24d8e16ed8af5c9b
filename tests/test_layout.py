import ast
from pathlib import Path

import pytest

import skdeconv

ROOT = Path(skdeconv.__file__).parent
LAYERS = [
    ["_solvers", "_progress", "exceptions"],
    ["_expression"],
    ["io", "preprocessing", "metrics", "_results"],
    ["basis"],
    ["deconvolution"],
    ["differential", "enrichment", "modules"],
    ["plotting", "datasets"],
    ["report"],
    ["cli"],
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


@pytest.mark.parametrize("name", HEIGHT)
def test_imports_run_one_way(name):
    files = [*ROOT.glob(f"{name}.py"), *ROOT.glob(f"{name}/*.py")]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))]
    paths = [f"{n.module}.{alias.name}" for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names]
    used = {path.split(".")[1] for path in paths if path.startswith("skdeconv.")} - {name, "__version__"}
    assert files
    assert not [other for other in used if HEIGHT[other] >= HEIGHT[name]]


def test_a_package_takes_only_what_another_offers():
    private = []
    for file in ROOT.rglob("*.py"):
        own = file.relative_to(ROOT).parts[0]
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            parts = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
            if len(parts) > 2 and parts[0] == "skdeconv" and parts[1] != own and parts[2].startswith("_"):
                private.append(f"{file.relative_to(ROOT)}: {node.module}")
    assert not private
