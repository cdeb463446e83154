"""Read result files of format 2."""

from typing import Any


def upgraded(node: dict[str, Any]) -> dict[str, Any]:
    """A node of the file, as format 3 has it.

    Format 2 had no held-out picks. For accuracy and balanced accuracy they follow from the
    predictions. With any other metric, the dimension stays the best on the test images.
    """
    if node["kind"] == "dict":
        return node | {"items": [upgraded(item) for item in node["items"]]}
    if node["kind"] != "comparison":
        return node
    return node | {"runs": [run | {"held_out": None} for run in node["runs"]]}
