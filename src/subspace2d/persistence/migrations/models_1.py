"""Read model files of format 1, which named classes and attributes as version 0.1 had them.

Such files exist, so the left sides of these tables never change. No other module knows them.
"""

from collections.abc import Mapping

import numpy as np

from subspace2d.core.state import State, Stored, field
from subspace2d.persistence.tree import Tree, TreeReader

_NAMES = {
    "BilateralStrips2D": "bi-esimpca",
    "CRC": "crc",
    "ChannelRows2D": "c-2dpca",
    "ClassWeighted2D": "class-weighted-2dpca",
    "FilterCascade": "2dpca-net",
    "Fisherfaces": "fisherfaces",
    "FlatPCA": "pca",
    "Greedy2D": "2dpca-l1",
    "GreedyQuaternion2D": "g-2dqpca",
    "LDA2D": "r2dlda",
    "LPP2D": "2dlpp",
    "Lanczos2D": "lanczos-2dpca",
    "LinearSVM": "svm",
    "NearestNeighbor": "nn",
    "Nuclear2D": "n-2dpca",
    "PCA2D": "2dpca",
    "Polar2D": "f-2dpca-max",
    "Proximal2D": "proximal-2dpca",
    "Quaternion2D": "2dqpca",
    "RandomSubspace2D": "random-subspace",
    "Recognizer": "recognizer",
    "Regression2D": "regression-2dpca",
    "Reweighted2D": "f-2dpca",
    "ReweightedQuaternion2D": "f-2dqpca",
    "RidgeQuaternion2D": "qrr-2dqpca",
    "SelfPaced2D": "sp2dpca",
    "Strips2D": "esimpca",
    "TransformedL1": "2dpca-tl1",
}

# Every other private attribute has its own name for a key, less the underscore.
_KEYS = {"_sklearn_output_config": "output"}

_VIEWS_OF_THE_MAP = (
    *("mean_", "left_basis_", "right_basis_", "components_", "n_components_", "n_iter_"),
    *("objective_history_", "explained_variance_", "explained_variance_ratio_", "eigenvalues_"),
    *("_sides", "_direct"),
)


def _estimator(reader: TreeReader, tree: Mapping[str, Tree]) -> Stored:
    class_name = field(tree, "class", str)
    if class_name not in _NAMES:
        raise ValueError(f"format 1 has no {class_name!r}")
    attributes = reader.each(tree["attributes"])
    if "_sides" in attributes:
        rest = {name: value for name, value in attributes.items() if name not in _VIEWS_OF_THE_MAP}
        attributes = rest | {"map": _map(attributes)}
    state = {_KEYS.get(name, name.removeprefix("_")): value for name, value in attributes.items()}
    if "views" in state:
        state = _recognizer(state)
    return Stored(_NAMES[class_name], reader.each(tree["parameters"]), state)


def _recognizer(old: State) -> State:
    """Gather the parts. There was no check of familiarity, and no threshold for a claimed name."""
    thresholds, supported = field(old, "thresholds_", dict), field(old, "supported_rates_", dict)
    calibration = {
        "type": "calibration",
        "rate": old["calibrated_rate"],
        "thresholds": thresholds | {"claim": thresholds["identify"]},
        "supported": supported | {"claim": supported["identify"]},
        "people": len(field(old, "classes_", np.ndarray)) if supported["identify"] < 1 else 0,
    }
    gallery = {
        "type": "gallery",
        "labels": old["labels_"],
        "views": [_view(view) for view in field(old, "views", list)],
        "fold_views": [_view(view) for view in field(old, "understudies", list)],
        "folds": old["folds"],
        "seed": old["seed"],
        "calibration": calibration,
    }
    shape = field(old, "image_shape_", tuple)
    reader = {
        "type": "reader",
        "shape": (*shape, 3) if old["color"] else shape,
        "color": old["color"],
        "preprocessing": old["preprocessing_"],
    }
    kept = ("n_features_in_", "feature_names_in_", "image_shape_", "flat_input")
    matcher = {"type": "matcher", "gallery": gallery, "reader": reader}
    return {key: old[key] for key in kept if key in old} | {"matcher": matcher, "skipped_": []}


def _view(old: State) -> State:
    """The centre and the whitening follow from the fitted templates, so they are left out."""
    method = field(old, "method", Stored)
    encoder = {"type": "projected", "method": method, "emphasis": old["emphasis"]}
    if method.name == _NAMES["FilterCascade"]:
        encoder = {
            "type": "counts",
            "filters": method.state["filters_"],
            "grid": method.state["grid_"],
            "padding": method.state["padding"],
            "spread": old["spread"],
        }
    return {
        "type": "view",
        "encoder": encoder | {"level": False},
        "templates": {"type": "templates", "blocks": [old["templates"]]},
        **{key: old[key] for key in ("ridge_share", "weight", "fitted", "ridge", "squares")},
    }


def _map(attributes: State) -> State:
    """The multilinear map. The left side was held as the right side of the transposed images."""
    sides, direct = field(attributes, "_sides", dict), attributes["_direct"]
    has_history = "objective_history_" in attributes
    histories = field(attributes, "objective_history_", dict) if has_history else {}
    bases = [
        {
            "mode": mode,
            "vectors": sides[side]["basis"],
            "values": _values(attributes, side),
            "inverse": sides[side]["inverse"],
            "history": tuple(map(float, histories.get(side, ()))),
            "converged": True,
        }
        for mode, side in enumerate(("left", "right"))
        if side in sides
    ]
    means = [sides["right"]["mean"]] if "right" in sides else []
    if direct or not means:
        means.append(sides["left"]["mean"].T)
    return {"bases": bases, "means": means, "direct": direct}


def _values(attributes: State, side: str) -> np.ndarray | None:
    """The kept eigenvalues, and then the sum of the others, which their shares give away."""
    kept, shares = (
        value[side] if isinstance(value, dict) else value
        for value in (
            attributes.get("explained_variance_", attributes.get("eigenvalues_")),
            attributes.get("explained_variance_ratio_"),
        )
    )
    if not isinstance(kept, np.ndarray):
        return None
    if not isinstance(shares, np.ndarray) or not shares.any():
        return kept
    return np.append(kept, max(kept.sum() / shares.sum() - kept.sum(), 0))


KINDS = {"estimator": _estimator, "view": lambda reader, tree: reader.each(tree["fields"])}
"""How to read the kinds of object that are particular to format 1."""
