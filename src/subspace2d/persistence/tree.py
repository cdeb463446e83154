"""Plain data as JSON trees. Whatever JSON lacks is an object that names its ``kind``."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from subspace2d.core.state import Kind, State, field

Tree: TypeAlias = bool | int | float | str | Sequence["Tree"] | Mapping[str, "Tree"] | None
"""What ``json`` reads and writes."""


class TreeWriter:
    """Describes values in JSON's types, and collects their arrays, each once, by member name."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._names: dict[Hashable, str] = {}

    def _member(self, array: np.ndarray) -> str:
        """The name of the array in the archive. Views of the same entries share one."""
        place = (array.__array_interface__["data"][0], array.shape, array.strides, array.dtype)
        name = self._names.setdefault(place, f"{len(self.arrays)}.npy")
        self.arrays.setdefault(name, array)  # While it is held, no other array has its address.
        return name

    def each(self, items: Mapping[str, object], other: Callable[[object], Tree]) -> Tree:
        """A JSON object of trees."""
        return {name: self.tree(item, other) for name, item in items.items()}

    def tree(self, value: object, other: Callable[[object], Tree]) -> Tree:
        """The tree of a value. ``other`` describes, or refuses, what is not plain data."""
        match value:
            case np.ndarray() if value.dtype.kind in "OT":
                items = self.tree(value.ravel().tolist(), other)
                return {"kind": "objects", "shape": value.shape, "items": items}
            case np.ndarray():
                return {"kind": "array", "member": self._member(value)}
            case np.generic():
                return {"kind": "scalar", "array": self.tree(np.asarray(value), other)}
            case float() if not math.isfinite(value):
                return {"kind": "float", "text": repr(value)}
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.tree(item, other) for item in value]
            case tuple():
                return {"kind": "tuple", "items": self.tree(list(value), other)}
            case dict() if all(isinstance(key, str) for key in value):
                return {"kind": "dict", "items": self.each(value, other)}
            case dict():
                return {"kind": "pairs", "items": self.tree(list(value.items()), other)}
            case range():
                return {
                    "kind": "range",
                    "start": value.start,
                    "stop": value.stop,
                    "step": value.step,
                }
            case np.random.RandomState() if _is_mersenne(value):
                return {"kind": "random_state", "state": self.tree(value.get_state(), other)}
        return other(value)


def _is_mersenne(generator: "np.random.RandomState") -> bool:
    """Whether it has the default algorithm, the only one whose state is a plain tuple."""
    return generator.get_state(legacy=False)["bit_generator"] == "MT19937"


class TreeReader:
    """Undoes `TreeWriter`. ``kinds`` has a function for each further kind of object."""

    def __init__(
        self,
        read_array: Callable[[str], np.ndarray],
        kinds: Mapping[str, Callable[["TreeReader", Mapping[str, Tree]], object]],
    ) -> None:
        self._read_array, self._kinds = read_array, kinds

    def each(self, items: Tree) -> State:
        """The values of a JSON object of trees."""
        if not isinstance(items, dict):
            raise ValueError("it lacks an object of named values")
        return {name: self.value(item) for name, item in items.items()}

    def value(self, tree: Tree) -> object:
        """The value that a tree describes."""
        if isinstance(tree, list):
            return [self.value(item) for item in tree]
        if not isinstance(tree, dict):
            return tree

        def part(key: str, kind: type[Kind]) -> Kind:
            return field({key: self.value(tree[key])}, key, kind)

        match tree["kind"]:
            case "objects":
                return np.fromiter(part("items", list), object).reshape(tree["shape"])
            case "array":
                return self._read_array(tree["member"])
            case "scalar":
                return part("array", np.ndarray)[()]
            case "float":
                return float(tree["text"])
            case "tuple":
                return tuple(part("items", list))
            case "dict":
                return self.each(tree["items"])
            case "pairs":
                return dict(part("items", list))
            case "range":
                return range(tree["start"], tree["stop"], tree["step"])
            case "random_state":
                generator = np.random.RandomState()
                generator.set_state(part("state", tuple))
                return generator
            case kind if kind in self._kinds:
                return self._kinds[kind](self, tree)
        raise ValueError(f"it holds an unknown kind of value, {tree['kind']!r}")
