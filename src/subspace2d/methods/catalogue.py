"""The rows of the catalogue: each is a name, a configured estimator and what it follows."""

from functools import partial

from subspace2d.methods import color
from subspace2d.methods.baselines import NMF, FlatLDA, Pixels
from subspace2d.methods.cascade import FilterCascade
from subspace2d.methods.diagonal import DiaPCA
from subspace2d.methods.flat import Fisherfaces, FlatPCA
from subspace2d.methods.graph import LPP, NPE, TSA
from subspace2d.methods.kernel import KDA, KPCA, KernelPCA2D
from subspace2d.methods.lda import LDA2D
from subspace2d.methods.pca import PCA2D
from subspace2d.methods.robust import (
    R1PCA2D,
    AnglePCA2D,
    AreaPCA2D,
    CosinePCA2D,
    FNormPCA2D,
    L2pPCA2D,
    MaxFNormPCA2D,
    NonGreedyL1PCA2D,
    NuclearNormPCA2D,
    SelfPacedPCA2D,
)
from subspace2d.methods.robust_lda import L1LDA2D
from subspace2d.methods.sparse import (
    G2DPCA,
    L1PCA2D,
    ClassWeightedG2DPCA,
    ProximalPCA2D,
    RegressionPCA2D,
    SparseL1PCA2D,
    TransformedL1PCA2D,
)
from subspace2d.methods.spectral import LPP2D, LanczosPCA2D
from subspace2d.methods.subimage import ESIMPCA, BiESIMPCA
from subspace2d.methods.tensor import MDA, MPCA, UMPCA
from subspace2d.registry import DERIVED, OURS, Entry, Registry

_derived, _ours = partial(Entry, provenance=DERIVED), partial(Entry, provenance=OURS)
_STRIPS = "Vertical strips, the layout of the features and the inverse are our choices."
_PINV = "Rebuilds by the pseudo-inverse where the basis is not orthonormal; the paper does not."
_ROWS = "Weights rows. Other published code weights whole images, which is unit=image."
_STAGE = "By default the PCA before it keeps a third as many directions as there are samples."
_RIDGE = "A ridge that falls with the number of images keeps it from overfitting."
_POLAR = "Steps by the exact derivative, with a safeguard, not by the polar rule of other code."

# fmt: off
_ENTRIES = (
    Entry("pca", "PCA", FlatPCA(), "Turk and Pentland 1991", aliases=("eigenfaces",)),
    Entry("2dpca", "2DPCA", PCA2D(), "Yang et al. 2004", aliases=("r2dpca",)),
    Entry("a2dpca", "A2DPCA", PCA2D(scheme="left"), "Zhang and Zhou 2005", aliases=("l2dpca",)),
    Entry("2d2pca", "(2D)²PCA", PCA2D(scheme="bilateral"), "Zhang and Zhou 2005",
          aliases=("b2dpca",)),
    Entry("db2dpca", "DB2DPCA", PCA2D(scheme="direct"), "Wang et al. 2022"),
    Entry("rc2dpca", "RC2DPCA", PCA2D(scheme="sequential"), "Yang, Sun and Ricanek 2012"),
    Entry("glram", "GLRAM", PCA2D(scheme="alternating"), "Ye 2005",
          note="Centres the images; center=false gives the usual uncentred form."),
    _derived("kong-2dpca", "Generalized 2DPCA", PCA2D(scheme="alternating"), "Kong et al.",
             note="The same fit as glram. Unrelated to g2dpca."),
    _derived("lanczos-2dpca", "Lanczos-2DPCA", LanczosPCA2D(), "Wang et al.",
             note="The basis of 2dpca, without its scatter matrix."),
    _ours("smooth-2dpca", "Smooth 2DPCA", PCA2D(smoothness=1.0), "after Cai et al. 2007",
          note="The spatial regulariser that Wang et al. 2022 propose without a formula."),

    Entry("fisherfaces", "Fisherfaces", Fisherfaces(), "Belhumeur et al. 1997",
          note="By default the PCA keeps about (n - c) / 3 directions, not the paper's n - c."),
    Entry("r2dlda", "R2DLDA", LDA2D(), "as in Bingham 2017", aliases=("2dlda",)),
    Entry("l2dlda", "L2DLDA", LDA2D(scheme="left"), "as in Bingham 2017"),
    Entry("b2dlda", "B2DLDA", LDA2D(scheme="bilateral"), "as in Bingham 2017"),
    _ours("db2dlda", "DB2DLDA", LDA2D(scheme="direct"), "after Wang et al. 2022"),
    _ours("rc2dlda", "RC2DLDA", LDA2D(scheme="sequential", regularization="auto"),
          "after Yang, Sun and Ricanek 2012"),
    Entry("ye-2dlda", "Iterative 2DLDA", LDA2D(scheme="alternating", regularization="auto"),
          "Ye, Janardan and Li 2004", note=f"The start skips constant columns. {_RIDGE}"),
    _derived("2dlpp", "2DLPP", LPP2D(), "Hu, Feng and Zhou 2007"),
    _derived("l1-2dlda", "L1-2DLDA", L1LDA2D(scheme="left"), "Li, Shao and Deng 2015",
             note="The objective, deflation and side of the authors' code. Starts from 2DLDA and "
                  "searches along the sphere, where they start at random with a fixed step."),
    _derived("diapca", "DiaPCA", DiaPCA(), "Zhang, Zhou and Chen 2006"),
    _derived("k2dpca", "K2DPCA", KernelPCA2D(), "Kong et al. 2005",
             note="Maps each row, and centres on the mean mapped image. Approximate beyond 500 "
                  "training rows, unless n_landmarks=none."),

    _derived("f-2dpca", "F-2DPCA", FNormPCA2D(), "Wang and Gao 2017",
             note="Minimises the errors. Li et al.'s method of this name is f-2dpca-max."),
    _derived("omf-2dpca", "OMF-2DPCA", FNormPCA2D(mean="optimal"), "after Wang and Gao 2017",
             note="F-2DPCA with the optimal mean."),
    _derived("l2p-2dpca", "l2,p-2DPCA", L2pPCA2D(), "Mi et al. 2020", note=_ROWS),
    _derived("l2p-sb-2dpca", "l2,p-SB-2DPCA", L2pPCA2D(scheme="sequential"),
             "after Bi et al. 2020",
             note="l2p-2dpca twice, as Wang et al. 2022 describe it. The abstract suggests another "
                  "objective: it relates the projections to the input, where this minimises "
                  "the errors."),
    _derived("angle-2dpca", "Angle-2DPCA", AnglePCA2D(), "Gao et al.", note=_POLAR),
    _derived("ba2dpca", "BA2DPCA", AnglePCA2D(scheme="sequential"), "after Zhou et al. 2019",
             note="angle-2dpca twice, as Wang et al. 2022 describe it. The abstract suggests "
                  "another objective: each error over the image's length, where this divides by "
                  "the projection."),
    _derived("fp-2dpca", "Fp-2DPCA", AnglePCA2D(p=0.5), "Kuang, Ye and Zhu 2021",
             note=f"{_POLAR} Their bilateral form is scheme=sequential."),
    _derived("area-2dpca", "Area-2DPCA", AreaPCA2D(), "Wang and Li",
             note="Can collapse, with a warning, if 2DPCA keeps under about 60% of the variance."),
    _derived("n-2dpca", "N-2DPCA", NuclearNormPCA2D(), "Zhang et al. 2015",
             note="Smooths the singular values, where the authors floor them."),
    _derived("nb-2dpca", "NB-2DPCA", NuclearNormPCA2D(scheme="alternating"), "Zhang et al. 2015"),
    Entry("sp2dpca", "SP2DPCA", SelfPacedPCA2D(scheme="alternating"), "Li et al. 2021",
          note="Starts from (2D)²PCA, and runs each round to convergence, not for 10 steps. "
               "With about 20 images or fewer, its mean can settle on one of them."),

    _derived("f-2dpca-max", "F-2DPCA (max)", MaxFNormPCA2D(), "Li et al. 2017",
             note="Maximises the projections. It is the F-2DPCA of the survey; see f-2dpca."),
    _derived("r1-2dpca", "R1-2DPCA", R1PCA2D(), "Gao et al.",
             note="Maximises the projections. The minimising form is l2p-2dpca:mean=fixed."),
    _derived("cos-2dpca", "Cos-2DPCA", CosinePCA2D(), "Wang et al."),
    _ours("median-cos-2dpca", "Median cosine 2DPCA",
          CosinePCA2D(unit="row", mean="median"), "after Bi et al.",
          note="ROMCA-2DPCA's objective, about each row's geometric median."),
    _derived("2dpca-l1-nongreedy", "Non-greedy 2DPCA-L1", NonGreedyL1PCA2D(), "Wang et al."),

    Entry("2dpca-l1", "2DPCA-L1", L1PCA2D(), "Li et al., as restated by Wang 2016"),
    Entry("2dpcal1-s", "2DPCAL1-S", SparseL1PCA2D(), "Wang and Wang 2013",
          note=f"As restated by Wang 2016, who tunes sparsity for each data set. {_PINV}"),
    Entry("g2dpca", "G2DPCA", G2DPCA(), "Wang 2016",
          note=f"Set s and p: the defaults give 2dpca-l1. {_PINV}"),
    Entry("2dpca-tl1", "2DPCA-Tl1", TransformedL1PCA2D(), "Yang et al. 2021",
          note="Starts from 2DPCA, not at random. Pixels are scaled to a range of 1."),
    _ours("class-weighted-2dpca", "Class-weighted G2DPCA", ClassWeightedG2DPCA(),
          "after Chen et al. 2019"),
    _ours("regression-2dpca", "Row-sparse regression 2DPCA", RegressionPCA2D(),
          "after Razzak et al. 2020"),
    _ours("proximal-2dpca", "Proximal sparse 2DPCA", ProximalPCA2D(), "after Zhang et al."),

    _derived("c-2dpca", "C-2DPCA", color.ColorPCA2D(), "Xiang et al.",
             note="The 3 x hw layout is our reading of Wang et al. 2022."),
    _derived("2dqpca", "2D-QPCA", color.QuaternionPCA2D(), "Jia et al.", aliases=("2d-qpca",)),
    _derived("f-2dqpca", "F-2D-QPCA", color.FNormQuaternionPCA2D(), "Wang et al.",
             aliases=("f-2d-qpca",), note="Minimises the errors; the paper may maximise instead."),
    _derived("g-2dqpca", "G-2D-QPCA", color.QuaternionG2DPCA(), "Jia et al., arXiv:2010.01477",
             aliases=("g-2d-qpca",), note="Without the paper's weighting of the components."),
    _derived("qrr-2dqpca", "QRR-2D-QPCA", color.RidgeQuaternionPCA2D(), "Xiao and Zhou 2019",
             aliases=("qrr-2d-qpca",)),

    _derived("esimpca", "ESIMPCA", ESIMPCA(), "Sahoo et al.", note=_STRIPS),
    _derived("eflpca", "EFLPCA", ESIMPCA(second_stage=2.0), "Sahoo et al.", note=_STRIPS),
    _derived("bi-esimpca", "Bi-ESIMPCA", BiESIMPCA(), "Sahoo, Banka and Negi 2021",
             note=_STRIPS),
    _derived("bi-eflpca", "Bi-EFLPCA", BiESIMPCA(second_stage=2.0),
             "Sahoo, Banka and Negi 2021",
             note=f"{_STRIPS} So is the sign of each basis vector (largest entry positive), on "
                  "which the second stage depends."),

    _ours("2dpca-net", "2DPCA filter cascade", FilterCascade(), "after Li, Wu and Kittler 2019",
          note="Not Yu and Wu's 2DPCA-Net."),
    Entry("l1-2dpca-net", "L1-2DPCA-Net", FilterCascade(criterion="l1"), "Li, Wu and Kittler 2019",
          note="As in its abstract and a third party's code, but with the blocks of pcanet in "
               "place of eight bands. Learns from a sample of images."),
    Entry("pcanet", "PCANet", FilterCascade(criterion="pca"), "Chan et al. 2015",
          note="The filters of the authors' code, learnt from a sample of images. At most 7 x 7 "
               "blocks, without overlap, and the square roots of the counts, to suit Euclidean "
               "distance."),

    _derived("mpca", "MPCA", MPCA(), "Lu, Plataniotis and Venetsanopoulos 2008",
             note="Checked against TensorLy. Keeps every entry of the core, without the paper's "
                  "selection of discriminant ones. scheme=direct is our own."),
    _derived("mda", "MDA", MDA(), "Yan et al. 2007",
             note=f"Makes five passes, as the iteration need not settle. {_RIDGE}"),
    Entry("umpca", "UMPCA", UMPCA(), "Lu, Plataniotis and Venetsanopoulos 2009",
          note="As the authors' code, but the features stay in the order in which they are found."),
    Entry("tsa", "TSA", TSA(), "He, Cai and Niyogi 2005",
          note="As the authors' code, but centred. More than two modes are our extension. "
               "same_class=false needs no labels."),

    Entry("raw", "Raw pixels", Pixels(), "as in Brunelli and Poggio 1993",
          note="No reduction: with nn, this is matching whole images as templates."),
    Entry("lda", "LDA", FlatLDA(), "Fisher 1936",
          note="scikit-learn's. Fails with about as many images as pixels: use fisherfaces."),
    Entry("kpca", "KPCA", KPCA(), "Schölkopf, Smola and Müller 1998", note="scikit-learn's."),
    _derived("kda", "KDA", KDA(), "Baudat and Anouar 2000", note="With a ridge."),
    _derived("nmf", "NMF", NMF(), "Lee and Seung 1999",
             note="scikit-learn's coordinate descent on the squared error, not the paper's "
                  "multiplicative updates."),
    _derived("lpp", "LPP", LPP(), "He and Niyogi 2003", note=_STAGE),
    _derived("laplacianfaces", "Laplacianfaces", LPP(same_class=True), "He et al. 2005",
             note="lpp with neighbours from a sample's own class."),
    _derived("npe", "NPE", NPE(), "He et al. 2005", note=f"{_STAGE} same_class=true uses labels."),
)
# fmt: on

_NOT_IMPLEMENTED = {
    "rcm-2dpca": "esimpca",
    "romca-2dpca": "median-cos-2dpca",
    "orpca": "regression-2dpca",
    "gc-2dpca": "l2p-2dpca",
    "r-2dpca": "class-weighted-2dpca",
    "rpsgd-s2dpca": "proximal-2dpca",
}
"""Published methods whose definition we could not obtain, each with the nearest that is here."""

METHODS = Registry(*_ENTRIES, missing=_NOT_IMPLEMENTED)
