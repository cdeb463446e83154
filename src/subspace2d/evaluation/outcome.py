"""What one cell of a run leaves behind, and its form in the result store."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Outcome(NamedTuple):
    """What one method and classifier did on one split, at the method's rising dimensions."""

    answers: np.ndarray
    """What the measure records of each test image, (dimensions, test images)."""
    n_features: np.ndarray
    inner_scores: np.ndarray
    """The score on inner folds of the training images, (settings, dimensions); or no rows."""
    history: np.ndarray
    fit_seconds: float
    seconds: float
    details: Mapping[str, np.ndarray]
    """Any further arrays that the measure keeps."""
    test_scores: np.ndarray
    """As ``inner_scores``, on the test images. Nothing is chosen by them."""
    evidence: str = ""
    """If the plan wants it, a digest of how the method and the classifier behaved."""

    @staticmethod
    def joined(parts: Sequence["Outcome"], order: np.ndarray) -> "Outcome":
        """One outcome for the dimensions of all, which ``order`` puts from the smallest up."""
        owners = [part for part in parts for _ in part.n_features]
        return owners[order[-1]]._replace(
            answers=np.concatenate([part.answers for part in parts])[order],
            n_features=np.concatenate([part.n_features for part in parts])[order],
            inner_scores=np.hstack([part.inner_scores for part in parts])[:, order],
            test_scores=np.hstack([part.test_scores for part in parts])[:, order],
            fit_seconds=sum(part.fit_seconds for part in parts),
            seconds=sum(part.seconds for part in parts),
        )

    def as_arrays(self) -> dict[str, ArrayLike]:
        """All but the evidence, for the result store."""
        return {
            "answers": self.answers,
            "n_features": self.n_features,
            "inner_scores": self.inner_scores,
            "test_scores": self.test_scores,
            "history": self.history,
            "seconds": [self.fit_seconds, self.seconds],
            **self.details,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Outcome":
        """The inverse of `as_arrays`."""
        rest = dict(arrays)
        fit_seconds, seconds = rest.pop("seconds").tolist()
        return cls(
            answers=rest.pop("answers"),
            n_features=rest.pop("n_features"),
            inner_scores=rest.pop("inner_scores"),
            test_scores=rest.pop("test_scores"),
            history=rest.pop("history"),
            fit_seconds=fit_seconds,
            seconds=seconds,
            details=rest,
        )
