"""Read result files of format 1."""

from typing import Any


def upgraded(node: dict[str, Any]) -> dict[str, Any]:
    """A node of the file, as format 2 has it.

    Format 1 had one grid of counts for all methods, and neither tuning nor groups. It did not
    record the registered names, but its labels begin with them.
    """
    if node["kind"] == "dict":
        return node | {"items": [upgraded(item) for item in node["items"]]}
    if node["kind"] != "comparison":
        return node
    labels = [run[role] for run in node["runs"] for role in ("method", "classifier")]
    registered = {label: label.partition(":")[0] for label in labels}
    return node | {
        "settings": {"registered": registered} | node["settings"],
        "counts": dict.fromkeys(node["n_features"], node["n_components"]),
        "groups": None,
        "runs": [run | {"tuning": None, "jackknife": None} for run in node["runs"]],
    }
