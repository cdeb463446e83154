"""Every name that the package knows, and the public functions that take a name."""

from sklearn.base import BaseEstimator

from subspace2d.classifiers.catalogue import METHODS_AND_CLASSIFIERS
from subspace2d.core.formulas import chosen_title
from subspace2d.recognition.recognizer import Recognizer
from subspace2d.registry import OURS, Entry

# As a method in a comparison, the recogniser has a closed set, and needs no threshold.
CATALOGUE = METHODS_AND_CLASSIFIERS.extended(
    Entry("recognizer", "Recognizer", Recognizer(false_accept_rate=None), "", OURS, role="model")
)


def register(
    name: str,
    estimator: BaseEstimator | type[BaseEstimator],
    *,
    title: str | None = None,
    latex_title: str | None = None,
    citation: str = "",
) -> None:
    """Give a method or a classifier a name, by which it serves wherever a built-in one does.

    It can then also be saved. Registering a name again replaces the earlier estimator.

    Parameters
    ----------
    name : str
        Letters, digits, hyphens, dots and underscores; case is ignored.
    estimator : class or estimator
        A scikit-learn transformer or classifier: a class, or an instance with its settings.
    title : str, optional
        The name in tables and figures. By default ``name``.
    latex_title : str, optional
        A title with mathematics between dollar signs, in place of ``title``.
    citation : str, optional
        Shown by ``subspace2d methods``, and in reports.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> s2d.register("uncentred-2dpca", s2d.PCA2D(center=False))  # doctest: +SKIP
    """
    CATALOGUE.register(name, estimator, title=chosen_title(title, latex_title), citation=citation)


def list_methods() -> list[str]:
    """The names of the catalogue's methods and of registered ones, without their aliases."""
    return [entry.name for entry in CATALOGUE.entries()]


def make_method(name: str, **params: object) -> BaseEstimator:
    """A new, unfitted estimator, by its name.

    Parameters
    ----------
    name : str
        The name or alias of a method or a classifier, in any letter case, or ``rs-NAME`` for the
        ensemble over a method. Settings may follow it, as on the command line:
        ``"db2dpca:fusion=least-squares"``. Those that an ensemble lacks go to its method.
    **params
        Parameters of the estimator, such as ``n_components`` or ``scheme``.

    Examples
    --------
    >>> import subspace2d as s2d
    >>> s2d.make_method("DB2DPCA", n_components=0.9)
    PCA2D(n_components=0.9, scheme='direct')
    """
    return CATALOGUE.make(name, **params)
