"""Imports point down the rooms of docs/architecture.md only."""

import ast
from pathlib import Path

import subspace2d

ROOT = Path(subspace2d.__file__).parent
FLOORS = [
    ["core"],
    ["solvers"],
    ["registry", "plugin_files"],
    ["datasets", "persistence"],
    ["methods"],
    ["classifiers"],
    ["evaluation", "recognition"],
    ["report"],
    ["experiments"],
    ["papers"],
    ["cli"],
    ["__main__", "__init__"],
]
FLOOR = {room: number for number, rooms in enumerate(FLOORS) for room in rooms}


def imported_rooms(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for parts in (name.split(".") for name in names):
            if parts[0] == "subspace2d" and parts[1:2] not in ([], ["__version__"]):
                yield parts[1]


def test_imports_point_down():
    upward = [
        f"{file.relative_to(ROOT)} imports {room}"
        for file in ROOT.rglob("*.py")
        for room in imported_rooms(file)
        if FLOOR[room] > FLOOR[file.relative_to(ROOT).parts[0].removesuffix(".py")]
    ]
    assert upward == []
