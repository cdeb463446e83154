"""Whether the parts of a result from a file without a checksum fit each other."""

import numpy as np
from numpy.typing import ArrayLike

from subspace2d.evaluation.base_result import Result
from subspace2d.evaluation.clustering import Clustering
from subspace2d.evaluation.comparison import Comparison
from subspace2d.evaluation.protocol import CLAIMS
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.rows import NO_CLASSIFIER
from subspace2d.evaluation.scoring import MEANS, Metric


def check_result(result: object) -> None:
    """Raise a ValueError that names any part that does not fit."""
    if isinstance(result, dict):
        for key in result.keys() - {"settings"}:
            check_result(result[key])
    if isinstance(result, Comparison):
        _check_comparison(result)
    if isinstance(result, Reconstruction):
        _check_reconstruction(result)
    if isinstance(result, Result):
        _check_shared(result)


def _check_shared(result: Result) -> None:
    _require(result.protocol.ours in (None, *result.counts), "settings")
    _require(result.protocol.claim in CLAIMS, "settings")
    for key, tuning in result.tuning.items():
        shape = (len(result.splits), len(tuning.settings), len(result.n_components))
        tables = [table for table in (tuning.scores, tuning.test_scores) if table is not None]
        fits = all(table.shape == shape for table in tables)
        fits = fits and all(isinstance(setting, dict) for setting in tuning.settings)
        _require(fits, f"tuned settings of {' with '.join(filter(None, key))}")
    for method, fit in result.fits.items():
        n = len(fit.points)
        fits = n == len(fit.labels) == len(fit.is_test) and (not n or _numbers(fit.points, (n, 2)))
        numbers = [fit.seconds, fit.n_iter or 0, *fit.history]
        _require(fits and _numbers(numbers, (len(numbers),)), f"figures of one fit of {method}")


def _check_comparison(result: Comparison) -> None:
    n, shape = len(result.codes), (len(result.splits), len(result.n_components))
    _require(result.classes.ndim == 1 and _positions(result.codes, len(result.classes)), "classes")
    _require(result.groups is None or _numbers(result.groups, (n,)), "groups")
    _require(all(_positions(part, n) for split in result.splits for part in split), "splits")
    _require(bool(result.scores) and _dimensions(result.n_components), "dimensions")
    _require(_numbers(list(result.seconds.values()), (len(result.seconds),)), "times")
    _require(isinstance(result.scoring, str), "settings")
    if isinstance(result, Clustering):
        fits = result.n_seeds > 1 and result.n_seeds * result.protocol.n_splits == shape[0]
        _require(fits, "runs")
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
    _require(result.rebuilt_components in result.n_components, "dimensions")
    _require(bool(result.errors), "errors")
    for method in result.errors:
        measured = [dimension is not None for dimension in result.counts[method]]
        columns = [table[method] for table in (result.errors, result.std, result.n_features)]
        fits = all(column.shape == (len(result.n_components),) for column in columns)
        fits = fits and _numbers(np.array(columns)[:, measured], (3, sum(measured)))
        _require(fits, f"errors of {method}")
        _require(_numbers(result.seconds[method], ()), "times")
    n, n_tested = result.protocol.data.n_images, sum(len(test) for _, test in result.splits)
    _require(all(_positions(part, n) for split in result.splits for part in split), "splits")
    _require(result.groups is None or _numbers(result.groups, (n,)), "groups")
    for method in result.image_errors:
        shape = result.scores[method, NO_CLASSIFIER].shape
        fits = shape == (len(result.splits), len(result.n_components))
        _require(fits and _numbers(result.image_errors[method], (n_tested,)), f"errors of {method}")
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
