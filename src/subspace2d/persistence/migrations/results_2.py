"""Read result files of format 2."""

from typing import Any


def upgraded(node: dict[str, Any]) -> dict[str, Any]:
    """A node of the file, as format 3 has it.

    Format 2 had no held-out picks. For accuracy and balanced accuracy they follow from the
    predictions. With any other metric, the dimension stays the best on the test images.
    """
    if node["kind"] == "dict":
        return node | {"items": [upgraded(item) for item in node["items"]]}
    if node["kind"] == "reconstruction":
        return node | _added_to_reconstruction(node)
    if node["kind"] != "comparison":
        return node
    runs = [
        run | {"held_out": None, "tuning": run["tuning"] and run["tuning"] | {"test_scores": None}}
        for run in node["runs"]
    ]
    return node | {"runs": runs, "fits": {}}


def _added_to_reconstruction(node: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept only mean errors, with neither the splits nor each image's error."""
    columns = node["n_components"]
    return {
        "counts": {
            method: [None if error is None else k for k, error in zip(columns, errors, strict=True)]
            for method, errors in node["errors"].items()
        },
        "scores": {method: [errors] for method, errors in node["errors"].items()},
        "splits": [],
        "groups": None,
        "tuning": {},
        "fits": {},
        "image_errors": {},
        "example_names": [],
    }
