"""The rows of the classifiers, and of the ensemble that ``rs-NAME`` stands for."""

from subspace2d.classifiers.crc import CRC
from subspace2d.classifiers.ensemble import RandomSubspace2D
from subspace2d.classifiers.neighbors import NearestNeighbor
from subspace2d.classifiers.representation import LRC, SRC
from subspace2d.classifiers.svm import LinearSVM, RadialSVM
from subspace2d.methods.catalogue import METHODS
from subspace2d.registry import DERIVED, ENSEMBLE, Entry

METHODS_AND_CLASSIFIERS = METHODS.extended(
    Entry("nn", "NN", NearestNeighbor()),
    Entry("nn-cosine", "NN (cosine)", NearestNeighbor(metric="cosine")),
    Entry("nn-columns", "NN (columns)", NearestNeighbor(metric="columns"), "Yang et al. 2004"),
    Entry("svm", "SVM", LinearSVM(), "Chang and Lin 2011"),
    Entry("svm-rbf", "SVM (RBF)", RadialSVM(), "Chang and Lin 2011"),
    Entry(
        "crc",
        "CRC",
        CRC(),
        "Zhang, Yang and Feng 2011",
        note="The ridge is taken from the training images. `regularization=published` gives the "
        "paper's.",
    ),
    Entry(
        "src",
        "SRC",
        SRC(),
        "Wright et al. 2009",
        DERIVED,
        note="The lasso form, with a penalty in place of the paper's bound on the residual, and "
        "without its extra columns for occlusion.",
    ),
    Entry("lrc", "LRC", LRC(), "Naseem, Togneri and Bennamoun 2010", DERIVED),
    Entry(ENSEMBLE, "RS", RandomSubspace2D(), "Bingham 2017", role="model"),
)
