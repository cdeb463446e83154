"""From the names and estimators that a user lists to the methods and classifiers that are run."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self, TypeAlias

from sklearn.base import BaseEstimator, clone, is_classifier

from subspace2d import registry
from subspace2d.catalogue import CATALOGUE
from subspace2d.classifiers.base import FeatureClassifier, StackClassifier
from subspace2d.classifiers.ensemble import RandomSubspace2D
from subspace2d.classifiers.neighbors import NearestNeighbor
from subspace2d.core import stacks
from subspace2d.core.arrays import IntArray, Stack, size_text
from subspace2d.core.dimensions import Components
from subspace2d.core.paths import is_trusted
from subspace2d.datasets.preprocessing import to_grey
from subspace2d.evaluation.provenance import without_folders
from subspace2d.methods.base import ImageTransformer
from subspace2d.methods.validation import channel_advice

METHODS: tuple[str, ...] = ("pca", "2dpca", "a2dpca", "2d2pca", "db2dpca")
CLASSIFIERS: tuple[str, ...] = ("nn", "svm", "crc")
MOST_SETTINGS = 10_000

_Item: TypeAlias = str | BaseEstimator
Listing: TypeAlias = _Item | Iterable[_Item | tuple[str, _Item]] | Mapping[str, _Item]
"""The ``methods`` or ``classifiers`` argument."""

Setting: TypeAlias = dict[str, object]
Grid: TypeAlias = Mapping[str, Sequence[object]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Named:
    """An estimator under the user's name for it, with the settings among which it is tuned."""

    name: str
    estimator: BaseEstimator
    title: str
    entry: registry.Entry | None
    given: frozenset[str] = frozenset()
    """The settings that its name has."""
    settings: tuple[Setting, ...] = ({},)

    def copy(self, seed: int, setting: Setting | None = None) -> BaseEstimator:
        """An unfitted copy, in which every ``random_state`` that was None is ``seed``."""
        if setting or not isinstance(self.estimator, ImageTransformer | StackClassifier):
            estimator, seeds = self._configured(setting or {})
        else:  # Reading the parameters, as clone does, takes longer than a small fit.
            estimator, seeds = deepcopy(self._as_given)
        return estimator.set_params(**dict.fromkeys(seeds, seed))

    def _configured(self, setting: Setting) -> tuple[BaseEstimator, list[str]]:
        """An unfitted copy, and its parameters that wait for a seed."""
        estimator = registry.configure(self.estimator, self.name, setting)
        parameters = estimator.get_params().items()
        return estimator, [k for k, v in parameters if _is(k, "random_state") and v is None]

    @cached_property
    def _as_given(self) -> tuple[BaseEstimator, list[str]]:
        return self._configured({})

    def describe(self) -> str:
        """The estimator's text."""
        return _text_of(self.estimator)

    def tuned(self, grid: Grid) -> Self:
        """A copy that is tuned among all combinations of these values."""
        if not isinstance(grid, Mapping) or not all(map(_is_list, grid.values())):
            raise ValueError(
                f"To tune {self.name}, give each setting a list of values; got {grid!r}."
            )
        if getattr(self, "dimension_parameter", None) in grid:
            raise ValueError(
                f"The dimensions of {self.name} are listed as its components, not tuned."
            )
        if both := sorted(self.given.intersection(grid)):
            raise ValueError(f"The setting {both[0]!r} of {self.name} is both set and tuned.")
        if math.prod(map(len, grid.values())) > MOST_SETTINGS:
            raise ValueError(f"At most {MOST_SETTINGS:,} settings of {self.name} can be tried.")
        lists = [getattr(values, "tolist", lambda v=values: v)() for values in grid.values()]
        settings = tuple(dict(zip(grid, values, strict=True)) for values in product(*lists))
        return replace(self, settings=settings).checked()

    def checked(self) -> Self:
        """Refuse bad parameters now, if the estimator can tell, not after hours of other work."""
        for setting in self.settings:
            estimator = self.copy(0, setting)
            try:
                if isinstance(estimator, ImageTransformer | FeatureClassifier | RandomSubspace2D):
                    estimator.check_parameters()
            except ValueError as error:
                raise ValueError(f"{self.name}: {error}") from error
        return self


@dataclass(frozen=True, eq=False, kw_only=True)
class Method(Named):
    """A transformer, or a classifier that takes the images themselves."""

    dimension_parameter: str | None
    """The parameter that takes each dimension; None if the method runs once, as it is."""
    own_classifier: str | None
    """For a method that is a classifier itself, the classifier it is listed under."""
    takes_grey: bool = False
    """Whether the images are in colour, and must be made grey for this method."""

    def at(self, dimension: Components, seed: int, setting: Setting | None = None) -> BaseEstimator:
        """An unfitted copy for this dimension."""
        dimensions = {self.dimension_parameter: dimension} if self.dimension_parameter else {}
        return self.copy(seed, setting).set_params(**dimensions)

    def describe(self) -> str:
        """The estimator's text, with "k" for the parameter that takes each dimension."""
        swept = {self.dimension_parameter: "k"} if self.dimension_parameter else {}
        return _text_of(clone(self.estimator).set_params(**swept))

    def check_class_sizes(self, sizes: IntArray) -> None:
        """Refuse training classes of these sizes, if the method can tell that it must."""
        if isinstance(self.estimator, ImageTransformer | RandomSubspace2D):
            self.estimator.check_class_sizes(sizes)

    def for_samples(self, shape: tuple[int, ...], tensor: bool) -> Self:
        """The method, ready for samples of this shape, if it can take them."""
        kind = getattr(self.estimator, "input_kind", None)
        if kind is None and isinstance(self.estimator, StackClassifier):
            kind = "matrix"
        is_colour = shape[2:] == (3,)
        if kind == "color" and not is_colour:
            raise ValueError(f"{self.name} needs colour images. Read them with --color.")
        if kind == "matrix" and shape[2:] and (tensor or not is_colour):
            raise ValueError(
                f"{self.name} takes only matrices, but these samples are tensors of "
                f"{size_text(shape)}. Use a tensor method, as mpca, or a flat one, as pca."
                + ("" if tensor else channel_advice(shape))
            )
        return replace(self, takes_grey=is_colour and not tensor and kind in ("matrix", "vector"))

    def view(self, images: Stack) -> Stack:
        """The images as this method takes them."""
        return to_grey(images) if self.takes_grey else images

    def view_stack(self, stack: Stack) -> Stack:
        """As ``view``, for a stack that may be on disk."""
        return stacks.view(stack, to_grey) if self.takes_grey else stack


def _text_of(estimator: BaseEstimator) -> str:
    return without_folders(" ".join(repr(estimator).split()))


def _is(key: str, parameter: str) -> bool:
    return key.rpartition("__")[2] == parameter


def _is_list(values: object) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | Mapping) and len(values) > 0


def labelled(items: Listing, role: str) -> Iterator[tuple[str, _Item]]:
    """Each item of a listing, with its name."""
    if isinstance(items, str | BaseEstimator):
        items = [items]
    names = []
    for item in items.items() if isinstance(items, Mapping) else items:
        default = item if isinstance(item, str) else type(item).__name__
        name, value = item if isinstance(item, tuple) and len(item) == 2 else (default, item)
        is_estimator = hasattr(value, "get_params") and not isinstance(value, type)
        if not (isinstance(value, str) or is_estimator):
            raise ValueError(f"A {role} is a name or a scikit-learn estimator; got {value!r}.")
        name = without_folders(str(name))
        if name in names:
            raise ValueError(f"The {role} {name!r} is listed twice. Give (name, {role}) pairs.")
        names.append(name)
        yield str(name), value
    if not names:
        raise ValueError(f"There must be at least one {role}.")


def title_of(text: str, role: str) -> str:
    """A name with its settings, as it is printed."""
    name, settings = registry.parse(text)
    details = ", ".join(f"{key}={without_folders(str(value))}" for key, value in settings.items())
    title = CATALOGUE.find(name, role).title
    return f"{title} ({details})" if details else title


def _named(name: str, value: _Item, role: str) -> Named:
    if not isinstance(value, str):
        return Named(name=name, estimator=value, title=name, entry=None)
    key, settings = registry.parse(value)
    entry = CATALOGUE.find(key, role)
    title = entry.title if name == entry.name else name
    if name == without_folders(value):
        title = title_of(value, role)
    return Named(
        name=name,
        estimator=CATALOGUE.make(value, role),
        title=title,
        entry=entry,
        given=frozenset(settings),
    )


def _dimension_parameter(estimator: BaseEstimator) -> str | None:
    """The parameter that a sweep sets, unless there is none or the estimator chooses it itself."""
    parameters = estimator.get_params()
    keys = [key for key in parameters if _is(key, "n_components")]
    if not keys or not getattr(estimator, "has_components", True):
        return None
    key = "n_components" if "n_components" in keys else keys[-1]
    for name, grids in parameters.items():
        if _is(name, "param_grid") or _is(name, "param_distributions"):
            prefix = name.removesuffix(name.rpartition("__")[2]) + "estimator__"
            searched = [
                each for grid in (grids if isinstance(grids, list) else [grids]) for each in grid
            ]
            if any(f"{key}__".startswith(f"{prefix}{each}__") for each in searched):
                return None
    return key


def _own_classifier(estimator: BaseEstimator) -> str | None:
    """The classifier under which a method is listed, if the method is a classifier itself."""
    if isinstance(estimator, StackClassifier) and is_trusted(estimator, "fit", "predict"):
        # An ensemble and a recogniser answer by nearest neighbours too.
        is_other = isinstance(estimator, FeatureClassifier)
        return "own" if is_other and not isinstance(estimator, NearestNeighbor) else "nn"
    # Discriminant analysis both transforms and predicts: as a method, it transforms.
    return "own" if is_classifier(estimator) and not hasattr(estimator, "transform") else None


def read_methods(methods: Listing) -> list[Method]:
    """Read the ``methods`` argument."""
    listed = []
    for name, value in labelled(methods, "method"):
        named = _named(name, value, "method")
        estimator, own_classifier = named.estimator, _own_classifier(named.estimator)
        if not (own_classifier or (hasattr(estimator, "transform") and hasattr(estimator, "fit"))):
            raise ValueError(f"The method {name!r} is neither a transformer nor a classifier.")
        parameter = None if "n_components" in named.given else _dimension_parameter(estimator)
        method = Method(**vars(named), dimension_parameter=parameter, own_classifier=own_classifier)
        listed.append(method.checked())
    return listed


def read_classifiers(classifiers: Listing) -> list[Named]:
    """Read the ``classifiers`` argument."""
    listed = [_named(*item, "classifier") for item in labelled(classifiers, "classifier")]
    for classifier in listed:
        if not hasattr(classifier.checked().estimator, "predict"):
            raise ValueError(f"The classifier {classifier.name!r} has no predict method.")
    return listed


def require_listed(option: str, names: Iterable[object], listed: Sequence[Named]) -> None:
    """Refuse an option that names an estimator which is not in the comparison."""
    known = [each.name for each in listed]
    for name in names:
        if name not in known:
            hint = registry.suggestion(str(name), known)
            raise ValueError(
                f"{option} names {name!r}, which is not among {', '.join(known)}.{hint}"
            )
