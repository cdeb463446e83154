"""What the catalogue says of each name, as plain data."""

from typing import TypedDict

from sklearn.utils import get_tags

from subspace2d.catalogue import CATALOGUE
from subspace2d.core import formulas
from subspace2d.registry import PROVENANCES, Entry
from subspace2d.report.bibliography import links


class Description(TypedDict):
    """One name. `describe_methods` explains the keys."""

    name: str
    aliases: list[str]
    title: str
    citation: str
    links: dict[str, str]
    provenance: str
    follows: str
    note: str
    supervised: bool
    color: bool
    settings: dict[str, object]


def describe_methods(name: str | None = None) -> dict[str, list[Description]]:
    """Describe every method and classifier, or only the one with this name.

    Returns
    -------
    dict
        A list under "methods" and one under "classifiers"; a single name is under "methods". Each
        item is a dict of ``name``, ``aliases``, ``title``, ``citation``, ``links`` (the address of
        each source), ``provenance`` (a word for what the code follows), ``follows`` (the same as a
        phrase), ``note``, ``supervised``, ``color`` and the default ``settings``.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> s2d.describe_methods("db2dpca")["methods"][0]["citation"]
    'Wang et al. 2022'
    """
    if name is not None:
        return {"methods": [_describe(CATALOGUE.find(name))], "classifiers": []}
    return {
        "methods": [_describe(entry) for entry in CATALOGUE.entries("method")],
        "classifiers": [_describe(entry) for entry in CATALOGUE.entries("classifier")],
    }


def _describe(entry: Entry) -> Description:
    settings: dict[str, object] = {
        key: value if isinstance(value, str | int | float | tuple | None) else repr(value)
        for key, value in entry.estimator.get_params(deep=False).items()
    }
    return {
        "name": entry.name,
        "aliases": list(entry.aliases),
        "title": formulas.as_text(entry.title),
        "citation": entry.citation,
        "links": links(entry.name),
        "provenance": entry.provenance,
        "follows": PROVENANCES[entry.provenance],
        "note": entry.note,
        "supervised": get_tags(entry.estimator).target_tags.required,
        "color": getattr(entry.estimator, "input_kind", None) == "color",
        "settings": settings,
    }
