"""What methods, classifiers and scores are called in print."""

import re
from collections import Counter
from collections.abc import Mapping

from subspace2d.evaluation.base_result import Result
from subspace2d.evaluation.protocol import EstimatorDescription
from subspace2d.evaluation.reconstruction import Reconstruction
from subspace2d.evaluation.rows import CLUSTERING, NO_CLASSIFIER, OWN_CLASSIFIER

_SHARES = re.compile(
    r"(balanced_|clustering )?accuracy|NMI|(precision|recall|f1|jaccard)(_[a-z]+)?"
)


class Names:
    """``names["2dpca"]`` is "2DPCA" and a share is in percent, unless the names are ``plain``.

    A score is printed as ``scale`` times its value, in ``format``, under ``heading``.
    """

    def __init__(
        self, estimators: Mapping[str, EstimatorDescription], result: Result, *, plain: bool
    ) -> None:
        titles = {} if plain else {name: each.title for name, each in estimators.items()}
        uses = Counter(titles.values())
        self._titles = {
            name: title if uses[title] == 1 or name == title else _told_apart(name, title)
            for name, title in titles.items()
        }
        self._task = result.task
        self.metric = re.sub(r"^f1", "F1", result.metric_name.replace("_", " "))
        self.percent = not plain and bool(_SHARES.fullmatch(result.metric_name))
        self.scale = 100 if self.percent else 1
        self.format = ".2f" if self.percent else f".{result.decimals}f"
        self.unit = " (%)" if self.percent else ""
        self.heading = capitalised(self.metric) + self.unit

    def __getitem__(self, name: str) -> str:
        return self._titles.get(name, name)

    def score(self, value: float) -> str:
        """A score in a sentence."""
        text = f"{self.scale * value:{self.format}}"
        return f"{text}%" if self.percent else text

    def brief_format(self, result: Result) -> str:
        """The format of a result's scores in a table of many. Errors have their data's scale."""
        if isinstance(result, Reconstruction):
            return f".{result.decimals}f"
        return ".1f" if self.percent else ".3f"

    def alike(self, score: float, other: float) -> bool:
        """True if two scores are printed as the same."""
        return self.score(score) == self.score(other)

    def with_classifier(self, classifier: str) -> str:
        """The words " with NN", or nothing where there is no choice of classifier."""
        is_implied = classifier in (OWN_CLASSIFIER, NO_CLASSIFIER) or self._task == CLUSTERING
        return "" if is_implied else f" with {self[classifier]}"

    def pair(self, method: str, classifier: str) -> str:
        """As in "2DPCA with NN"."""
        return self[method] + self.with_classifier(classifier)


def _told_apart(name: str, title: str) -> str:
    _, colon, settings = name.partition(":")
    return f"{title} ({settings.replace(':', ', ') if colon else name})"


def capitalised(text: str) -> str:
    """With a capital first letter, and the others as they are."""
    return text[:1].upper() + text[1:]
