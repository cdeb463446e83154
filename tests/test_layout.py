"""Imports point down the rooms of docs/architecture.md only."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import subspace2d

ROOT = Path(subspace2d.__file__).parent
FLOORS = [
    ["core"],
    ["solvers"],
    ["registry", "plugin_files"],
    ["datasets"],
    ["methods"],
    ["classifiers"],
    ["recognition"],
    ["catalogue"],
    ["persistence"],
    ["evaluation"],
    ["report"],
    ["experiments"],
    ["papers"],
    ["cli"],
    ["__main__", "__init__"],
]
FLOOR = {room: number for number, rooms in enumerate(FLOORS) for room in rooms}


def imports(file):
    """The full name of all that a file imports, be it only for types or inside a function."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def imported_rooms(file):
    for parts in (name.split(".") for name in imports(file)):
        if parts[0] == "subspace2d" and parts[1:2] not in ([], ["__version__"]):
            # The public names stand above everything but the commands.
            yield "cli" if parts[1] in subspace2d.__all__ else parts[1]


def test_imports_point_down():
    upward = [
        f"{file.relative_to(ROOT)} imports {room}"
        for file in ROOT.rglob("*.py")
        for room in imported_rooms(file)
        if FLOOR[room] > FLOOR[file.relative_to(ROOT).parts[0].removesuffix(".py")]
    ]
    assert upward == []


def test_no_files_import_each_other_in_a_circle():
    names = {
        ".".join(file.relative_to(ROOT.parent).with_suffix("").parts): file
        for file in ROOT.rglob("*.py")
    }
    graph = {
        name: {part for each in imports(file) for part in (each, each.rpartition(".")[0])}
        for name, file in names.items()
    }
    order = TopologicalSorter(graph).static_order()  # A cycle raises an error that lists it.
    assert set(order) >= names.keys()


# These only read a flag's text, print, or tell one error from another.
PLUMBING = {
    "subspace2d.core.dimensions",
    "subspace2d.core.memory.NoRoomError",
    "subspace2d.registry.literal",
    "subspace2d.report.escaping.visible",
    "subspace2d.report.terminal.console",
    "subspace2d.report.terminal.print_table",
    "subspace2d.report.terminal.say",
}


def private_uses(file):
    """What a command's file uses of the package that a user's program may not."""
    public = {"subspace2d", *(f"subspace2d.{name}" for name in subspace2d.__all__), *PLUMBING}
    for name in imports(file):
        if name.startswith("subspace2d") and not name.startswith("subspace2d.cli."):
            yield from {name} - public
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if not isinstance(node, ast.Attribute) or node.attr.startswith("__"):
            continue
        owner = ast.unparse(node.value)
        is_inner = owner in ("s2d", "subspace2d") and node.attr not in subspace2d.__all__
        if is_inner or (node.attr[0] == "_" and node.attr not in ("_asdict", "_exit")):
            yield f"{owner}.{node.attr}"


def test_commands_call_only_public_names():
    uses = {file.name: list(private_uses(file)) for file in ROOT.glob("cli/*.py")}
    assert {name: found for name, found in uses.items() if found} == {}


def test_a_private_call_would_be_found(tmp_path):
    file = tmp_path / "command.py"
    file.write_text("from subspace2d.core import eigen\nmodel._matcher = s2d.report", "utf-8")
    assert set(private_uses(file)) == {"subspace2d.core.eigen", "model._matcher", "s2d.report"}
