"""Open a recogniser's file to answer with it, as quickly as its encoder allows."""

import os

from subspace2d.core.state import field
from subspace2d.persistence.models import damage_in, load, read
from subspace2d.recognition.matcher import Matcher
from subspace2d.recognition.stored import from_plain, holds_estimators, with_networks_beside


def load_matcher(path: str | os.PathLike[str], *, n_jobs: int | None = None) -> Matcher:
    """Read a trained recogniser, to identify, verify, embed and evaluate with it.

    For the default encoder this imports neither scikit-learn nor SciPy, so a program starts several
    times sooner than with `load`. To enrol, remove or calibrate, use that.

    Parameters
    ----------
    path : str or path
    n_jobs : int, optional
        Threads that read and encode images. The results do not depend on it.

    Returns
    -------
    Matcher

    Raises
    ------
    ValueError
        As for `load`, and if the file holds anything but a trained `Recognizer`.
    OSError
        If the file cannot be opened.
    """
    stored = read(path)
    if stored.name == "recognizer" and "matcher" in stored.state:
        with damage_in(path):
            if not holds_estimators(field(stored.state, "matcher", dict)):
                model = from_plain(stored.state["matcher"])
                return Matcher(with_networks_beside(model, path), n_jobs)
    loaded = load(path)
    if not isinstance(loaded, Matcher):
        raise ValueError(f"{path} holds a {type(loaded).__name__}; `train` makes a recogniser")
    if not hasattr(loaded, "classes_"):
        raise ValueError(f"{path} holds a recogniser that was saved before it was fitted")
    loaded.n_jobs = n_jobs
    return loaded
