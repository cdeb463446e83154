"""Take out of a gallery what a named method has learnt of single images, or say that it cannot.

A mean image gives a removed person away, once the templates of those who stay are subtracted.
Eigenfaces span the training faces, and a kernel method or another library's may keep them whole.
"""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from subspace2d.methods.linear import LinearTransformer
from subspace2d.recognition.custom_encoder import fit_foreign
from subspace2d.recognition.encoders import Subspace, TransformerEncoder, encode
from subspace2d.recognition.gallery import Gallery
from subspace2d.recognition.templates import Templates
from subspace2d.recognition.views import View


def without_training_images(gallery: Gallery, shape: tuple[int, ...]) -> Gallery:
    """The gallery, with encoders from which no training image of this shape can be rebuilt.

    Raises a ValueError if only a new fit can give those.
    """
    views = [_erased(view, shape) for view in gallery.views]
    if views == gallery.views:
        return gallery
    fold_views = [_erased(view, shape) for view in gallery.fold_views]
    cohort = gallery.cohort
    if cohort is not None:  # Its templates lose the mean as the gallery's have.
        blank = np.zeros((1, *shape))
        templates = [
            block if new is old else block + encode(new.encoder, blank) - encode(old.encoder, blank)
            for block, old, new in zip(cohort.templates, gallery.views, views, strict=True)
        ]
        cohort = replace(cohort, templates=templates)
    return replace(gallery, views=views, fold_views=fold_views, cohort=cohort).whitened()


def most_trained(gallery: Gallery) -> int:
    """How many of its first images may have come with the fit, for a file that does not say.

    Where the fit dealt the people into folds, whoever is in none was enrolled later.
    """
    enrolled = np.flatnonzero(gallery.folds < 0)
    return int(enrolled[0]) if gallery.fold_views and len(enrolled) else len(gallery.labels)


def _erased(view: View, shape: tuple[int, ...]) -> View:
    encoder = view.encoder
    if not isinstance(encoder, TransformerEncoder) or isinstance(encoder.transformer, Subspace):
        return view  # A few filters, or bases of rows and columns, describe no one image.
    method = encoder.transformer
    is_ours = encoder.takes == "unit gain"
    if is_ours and isinstance(method, LinearTransformer) and not method._holds_images:
        if not method.mean_.any():
            return view
        offset = encode(encoder, np.zeros((1, *shape)))
        templates = Templates([block - offset for block in view.templates.blocks])
        encoder = replace(encoder, transformer=method._without_mean())
        return replace(view, encoder=encoder, templates=templates)
    if _learns_nothing(encoder, shape):
        return view
    raise ValueError(
        f"The method {encoder.name} may have been fitted on that person's images, and "
        "they could be rebuilt from what it has learnt. Nobody was removed: train again without "
        "them."
    )


def _learns_nothing(encoder: TransformerEncoder, shape: tuple[int, ...]) -> bool:
    """Whether a fit on noise gives the same features, as that of a pretrained network does."""
    shape = shape if encoder.takes_color else shape[:2]
    noise = np.random.default_rng(0).integers(256, size=(4, *shape))
    try:
        other = fit_foreign(clone(encoder.transformer), noise, np.array([0, 0, 1, 1]))
        refitted = replace(encoder, transformer=other.transformer).templates(noise)
    except ValueError:
        return False
    return np.array_equal(encoder.templates(noise), refitted)
