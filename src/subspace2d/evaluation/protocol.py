"""What was done to get a result: the data, splits, damage, estimators, dimensions and seed.

A `Protocol` holds only descriptions, so a result that has one can be stored or pickled.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self, TypedDict

import numpy as np

from subspace2d import registry
from subspace2d.core import formulas
from subspace2d.core.arrays import Stack
from subspace2d.datasets.dataset import Dataset
from subspace2d.evaluation.corruption import Corruption
from subspace2d.evaluation.estimators import Method, Named
from subspace2d.evaluation.grids import DimensionGrid
from subspace2d.evaluation.provenance import data_digest, without_folders
from subspace2d.evaluation.splits import CrossValidation

NEW_IMAGES, OVER_SPLITS = "new-images", "splits"
CLAIMS = {
    NEW_IMAGES: "on new images",
    OVER_SPLITS: "on this data set over random splits",
}
"""What a significant difference is claimed for: each value of ``claim``, and its words."""


class Settings(TypedDict, total=False):
    """A result's ``settings``: its protocol and a few notes on the run, as a file holds them."""

    seed: int | None
    cv: str | None
    n_splits: int
    split_sizes: list[int]
    corrupt: str | None
    scoring: str
    ours: str | None
    claim: str
    methods: dict[str, str]
    classifiers: dict[str, str]
    titles: dict[str, str]
    latex_titles: dict[str, str]
    registered: dict[str, str | None]
    citations: dict[str, str]
    unswept: list[str]
    skipped: dict[str, str]
    default_grids: list[str]
    data: str
    preprocessing: Mapping[str, object]
    n_images: int
    image_shape: list[int]
    data_sha256: str
    versions: dict[str, str]
    # The rest belong to the result, and not to its protocol.
    scoring_scale: list[float]
    convergence: dict[str, list[float]]
    at_edge: list[tuple[str, str, float]]
    axes: dict[str, str | int]
    reused: list[int]


@dataclass(frozen=True, kw_only=True)
class DataDescription:
    """The images. Only those that came as a `Dataset` have a name and a preprocessing."""

    n_images: int = 0
    image_shape: tuple[int, ...] = ()
    sha256: str = ""
    name: str | None = None
    preprocessing: Mapping[str, object] | None = None

    def as_settings(self) -> Settings:
        """The same, under the keys of a result's ``settings``."""
        settings: Settings = {
            "n_images": self.n_images,
            "image_shape": list(self.image_shape),
            "data_sha256": self.sha256,
        }
        if self.name is not None:
            settings["data"] = self.name
        if self.preprocessing is not None:
            settings["preprocessing"] = self.preprocessing
        return settings


def describe_data(data: Dataset, images: Stack, codes: np.ndarray) -> DataDescription:
    """Describe a data set, whose images and labels have been checked into these arrays."""
    return DataDescription(
        n_images=int(images.shape[0]),
        image_shape=tuple(map(int, images.shape[1:])),
        sha256=data_digest(images, codes),
        name=data.source and without_folders(data.source),
        preprocessing=data.preprocessing or None,
    )


@dataclass(frozen=True, kw_only=True)
class EstimatorDescription:
    """A method or a classifier."""

    title: str
    text: str = ""
    """Its ``repr``, with "k" for the parameter that takes each dimension."""
    registered: str | None = None
    """Its name in the registry, by which its sources are found."""
    citation: str | None = None
    """What a plug-in asks to be cited by."""
    is_swept: bool = True
    """False for a method that has no dimension to vary, and so runs once."""
    has_default_grid: bool = False

    @classmethod
    def of(cls, named: Named, *, has_default_grid: bool = False) -> Self:
        """Describe an estimator that is about to be run."""
        entry = named.entry
        return cls(
            title=named.title,
            text=named.describe(),
            registered=entry.name if entry else None,
            citation=entry.citation if entry and entry.provenance == registry.PLUGIN else None,
            is_swept=not isinstance(named, Method) or named.dimension_parameter is not None,
            has_default_grid=has_default_grid,
        )


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """All that is fixed before an evaluation starts. Estimators are under the user's names."""

    grid: DimensionGrid
    methods: Mapping[str, EstimatorDescription]
    classifiers: Mapping[str, EstimatorDescription] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)
    """For each of the methods that cannot do the task, why not, in words that follow its name."""
    data: DataDescription = DataDescription()
    cv: CrossValidation = field(default_factory=CrossValidation)
    n_splits: int = 0
    """0 if the images that are measured are those that were fitted on."""
    split_sizes: tuple[int, ...] = ()
    """The numbers of training and of test images, if splits were given that all have the same."""
    corruption: Corruption | None = None
    scoring: str | None = None
    """The name of the metric, where the measure allows a choice."""
    ours: str | None = None
    claim: str = NEW_IMAGES
    seed: int | None = None
    versions: Mapping[str, str] = field(default_factory=dict)

    @property
    def estimators(self) -> dict[str, EstimatorDescription]:
        """The classifiers and the methods."""
        return {**self.classifiers, **self.methods}

    def dimensions(self, method: str) -> list[int | float]:
        """The distinct dimensions at which a method is measured, from the smallest up."""
        if not self.methods[method].is_swept:
            return []
        return sorted({used for used in self.grid.dimensions[method] if used is not None})

    def as_settings(self) -> Settings:
        """All but the grid, as JSON. Result files hold these keys, so none may be renamed."""
        estimators = self.estimators.items()
        settings: Settings = {
            "seed": self.seed,
            "cv": self.cv.text,
            "n_splits": self.n_splits,
            "corrupt": self.corruption.text if self.corruption else None,
            "ours": self.ours,
            "claim": self.claim,
            "methods": {name: each.text for name, each in self.methods.items()},
            "classifiers": {name: each.text for name, each in self.classifiers.items()},
            "titles": {name: formulas.as_text(each.title) for name, each in estimators},
            "registered": {name: each.registered for name, each in estimators},
            "citations": {name: each.citation for name, each in estimators if each.citation},
            "unswept": [name for name, each in self.methods.items() if not each.is_swept],
            "default_grids": [name for name, each in estimators if each.has_default_grid],
            "versions": dict(self.versions),
        }
        for name, each in estimators:
            if formulas.has_formula(each.title):
                settings.setdefault("latex_titles", {})[name] = formulas.in_dollars(each.title)
        if self.skipped:
            settings["skipped"] = dict(self.skipped)
        if self.split_sizes:
            settings["split_sizes"] = list(self.split_sizes)
        if self.scoring is not None:
            settings["scoring"] = self.scoring
        return settings | self.data.as_settings()

    @classmethod
    def from_settings(cls, settings: Settings, grid: DimensionGrid) -> Self:
        """The inverse of `as_settings`. What an older file did not record gets its default."""
        titles = dict(settings.get("titles", {}))
        for name, source in settings.get("latex_titles", {}).items():
            titles[name] = formulas.from_dollars(source)

        def described(
            names: Iterable[str], texts: dict[str, str]
        ) -> dict[str, EstimatorDescription]:
            return {
                name: EstimatorDescription(
                    title=titles.get(name, name),
                    text=texts.get(name, ""),
                    registered=settings.get("registered", {}).get(name),
                    citation=settings.get("citations", {}).get(name),
                    is_swept=name not in settings.get("unswept", []),
                    has_default_grid=name in settings.get("default_grids", []),
                )
                for name in names
            }

        classifiers, skipped = settings.get("classifiers", {}), settings.get("skipped", {})
        return cls(
            grid=grid,
            methods=described([*grid.dimensions, *skipped], settings.get("methods", {})),
            skipped=skipped,
            classifiers=described(classifiers, classifiers),
            data=DataDescription(
                n_images=settings.get("n_images", 0),
                image_shape=tuple(settings.get("image_shape", ())),
                sha256=settings.get("data_sha256", ""),
                name=settings.get("data"),
                preprocessing=settings.get("preprocessing"),
            ),
            cv=CrossValidation.read(settings.get("cv")),
            n_splits=settings.get("n_splits", 0),
            split_sizes=tuple(settings.get("split_sizes", ())),
            corruption=Corruption.recorded(settings.get("corrupt")),
            scoring=settings.get("scoring"),
            ours=settings.get("ours"),
            claim=settings.get("claim", NEW_IMAGES),
            seed=settings.get("seed"),
            versions=settings.get("versions", {}),
        )
