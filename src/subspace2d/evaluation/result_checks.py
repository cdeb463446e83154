"""Whether the parts of a result from a file without a checksum fit each other."""

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.protocol import CLAIMS
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.scoring import MEANS, Metric


def check_result(result: object) -> None:
    """Raise a ValueError that names any part that does not fit."""
    if isinstance(result, dict):
        for key in result.keys() - {"settings"}:
            check_result(result[key])
    elif isinstance(result, Comparison):
        _check_comparison(result)
    elif isinstance(result, Reconstruction):
        _check_reconstruction(result)


def _check_comparison(result: Comparison) -> None:
    n, shape = len(result.codes), (len(result.splits), len(result.n_components))
    _require(result.classes.ndim == 1 and _positions(result.codes, len(result.classes)), "classes")
    _require(result.groups is None or _numbers(result.groups, (n,)), "groups")
    _require(all(_positions(part, n) for split in result.splits for part in split), "splits")
    _require(bool(result.scores) and _dimensions(result.n_components), "dimensions")
    _require(_numbers(list(result.seconds.values()), (len(result.seconds),)), "times")
    _require(isinstance(result.scoring, str), "settings")
    _require(result.protocol.ours in (None, *result.counts), "settings")
    _require(result.protocol.claim in CLAIMS, "settings")
    for key, scores in result.scores.items():
        dimensions, name = result.counts[key[0]], " with ".join(key)
        measured = np.array([dimension is not None for dimension in dimensions])
        _require(
            len(dimensions) == shape[1] and _dimensions([c for c in dimensions if c is not None]),
            "dimensions",
        )
        _require(_numbers(result.n_features[key[0]], shape), f"features of {name}")
        for table in scores, (result.selection_scores or {}).get(key, scores):
            fits = table.shape == shape and np.isfinite(table[:, measured]).all()
            _require(fits, f"scores of {name}")
        if tuning := result.tuning.get(key):
            fits = tuning.scores.shape == (shape[0], len(tuning.settings), shape[1])
            _require(
                fits and all(isinstance(s, dict) for s in tuning.settings),
                f"tuned settings of {name}",
            )
        if held_out := result.held_out.get(key):
            n_answers = sum(len(test) for _, test in result.splits)
            fits = _positions(held_out.columns, shape[1]) and len(held_out.columns) == n_answers
            _require(fits and _numbers(held_out.scores, shape[:1]), f"picks of {name}")
        for (_, test), answers, row in zip(
            result.splits, result.predictions[key], scores, strict=True
        ):
            fits = answers.shape == (shape[1], len(test))
            fits = fits and _positions(answers[measured].ravel(), len(result.classes))
            if fits and result.scoring in MEANS:
                again = Metric(result.scoring, result.classes)(result.codes[test], answers)
                fits = bool(abs(again - row)[measured].max() < 1e-9)
            _require(fits, f"predictions of {name}")
    if result.scoring not in MEANS:
        replicates = [result.jackknife[key] for key in result.scores]
        fits = _numbers(replicates, (len(replicates), result._design().n_blocks))
        _require(fits and _numbers(result.scoring_scale or [], (2,)), "metric's values")


def _check_reconstruction(result: Reconstruction) -> None:
    _require(
        _dimensions(result.n_components) and _dimensions([result.rebuilt_components]), "dimensions"
    )
    _require(bool(result.errors), "errors")
    for method in result.errors:
        columns = [table[method] for table in (result.errors, result.std, result.n_features)]
        _require(_numbers(columns, (3, len(result.n_components))), f"errors of {method}")
        _require(_numbers(result.seconds[method], ()), "times")
    for sides in result.variance.values():
        _require(all(_numbers(shares, (shares.size,)) for shares in sides.values()), "variances")


def _require(fits: object, part: str) -> None:
    if not fits:
        raise ValueError(f"The {part} do not fit the rest.")


def _numbers(values: ArrayLike, shape: tuple[int, ...]) -> bool:
    array = np.asarray(values)
    return array.shape == shape and array.dtype.kind in "iuf" and bool(np.isfinite(array).all())


def _positions(values: np.ndarray, n: int) -> bool:
    whole = values.dtype.kind in "iu" and values.ndim == 1 and values.size > 0
    return whole and 0 <= values.min() <= values.max() < n


def _dimensions(dimensions: list[int | float]) -> bool:
    return bool(dimensions) and _numbers(dimensions, (len(dimensions),)) and min(dimensions) > 0
