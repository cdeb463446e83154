"""The two papers' data sets, and their figures, which are only ever shown beside what is measured.

Rows are as in Wang et al. (2022), and columns are PCA, 2DPCA, A2DPCA, (2D)²PCA and DB2DPCA
unless a comment says otherwise.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class PaperDataset(NamedTuple):
    """How a paper uses a data set. The defaults serve any other."""

    title: str = "these images"
    size: tuple[int, int] | None = None
    n_images: int | None = None
    n_classes: int | None = None
    classified: int | None = None
    """Only so many classes take part in recognition."""
    averaged: int = 30
    """Table 5 averages over the dimensions up to this."""
    drawn: int = 5
    """The eigenvectors that a member of an ensemble draws."""
    n_neighbors: int = 1


DATASETS = {
    "yaleb": PaperDataset("Extended Yale B", (48, 42), 2414, 38),
    "ar": PaperDataset("AR", (50, 40), 3120, 120),
    "alphadigits": PaperDataset("Binary Alphadigits", (20, 16), 1404, 36, averaged=14),
    "polyu": PaperDataset("PolyU palmprints", (32, 32), 8000, 400, classified=100),
    "orl": PaperDataset("ORL", None, 400, 40),
    # The paper gives no size, and the files come in several.
    "morph": PaperDataset("MORPH-II", (70, 60), classified=50, drawn=10, n_neighbors=5),
}

# Height, width, images, images per class, classes.
_TABLE_2 = {
    "yaleb": [[48, 42, 2414, 64, 38]],
    "ar": [[50, 40, 3120, 26, 120]],
    "alphadigits": [[20, 16, 1404, 39, 36]],
    "polyu": [[32, 32, 8000, 20, 400]],
}
_TABLE_3 = {
    "yaleb": [[2016, 42, 48]],
    "ar": [[2000, 40, 50]],
    "alphadigits": [[320, 16, 20]],
    "polyu": [[1024, 32, 32]],
}
# One to six components, of PCA, and then of 2DPCA and A2DPCA alike.
_TABLE_4 = {
    "yaleb": [[0.3674, 0.7206, 0.7705, 0.7993, 0.8144, 0.8288]]
    + 2 * [[0.7734, 0.8813, 0.9367, 0.9560, 0.9708, 0.9840]],
    "ar": [[0.2545, 0.3727, 0.4688, 0.5393, 0.5885, 0.6242]]
    + 2 * [[0.5638, 0.7618, 0.8535, 0.8964, 0.9175, 0.9320]],
    "alphadigits": [[0.0699, 0.1378, 0.1917, 0.2426, 0.2909, 0.3298]]
    + 2 * [[0.3327, 0.5488, 0.6705, 0.7645, 0.8451, 0.9119]],
    "polyu": [[0.8622, 0.8864, 0.9052, 0.9175, 0.9247, 0.9298]]
    + 2 * [[0.9563, 0.9788, 0.9849, 0.9905, 0.9932, 0.9950]],
}
_TABLE_5 = {
    "yaleb": [[952.2, 894.4, 676.2, 594.5, 385.8]],
    "ar": [[1557.9, 1056.9, 1142.0, 1021.2, 708.1]],
    "alphadigits": [[6.9, 4.2, 4.7, 4.6, 3.1]],
    "polyu": [[199.7, 111.0, 112.9, 97.9, 66.2]],
}
# NN, SVM, CRC.
_TABLE_6 = {
    "yaleb": [
        [0.2716, 0.6835, 0.6111, 0.5621, 0.6515],
        [0.4922, 0.9306, 0.8930, 0.8171, 0.9426],
        [0.3316, 0.9669, 0.9524, 0.8302, 0.9669],
    ],
    "ar": [
        [0.5459, 0.8517, 0.8236, 0.7806, 0.8378],
        [0.5892, 0.9745, 0.9588, 0.8877, 0.9870],
        [0.4196, 0.9531, 0.9555, 0.8655, 0.9738],
    ],
    "alphadigits": [
        [0.5050, 0.6724, 0.6643, 0.6318, 0.6954],
        [0.4873, 0.6947, 0.6805, 0.5931, 0.7179],
        [0.3226, 0.5235, 0.5089, 0.5317, 0.5422],
    ],
    "polyu": [
        [0.8411, 0.9693, 0.9677, 0.9256, 0.9739],
        [0.6123, 0.9650, 0.9567, 0.8888, 0.9707],
        [0.3723, 0.6949, 0.7014, 0.6316, 0.7034],
    ],
}
# Variants 0 to 6.
_TABLE_7 = {
    "yaleb": [
        [0.0267, 0.9013, 0.8415, 0.0336, 0.9379],
        [0.0264, 0.9013, 0.8431, 0.0335, 0.9394],
        [0.0265, 0.9018, 0.8405, 0.0338, 0.9372],
        [0.0264, 0.9018, 0.8405, 0.0338, 0.9372],
        [0.0265, 0.9018, 0.8405, 0.0338, 0.9372],
        [0.0265, 0.9189, 0.9051, 0.0419, 0.9607],
        [0.0265, 0.9260, 0.9040, 0.0562, 0.9588],
    ]
}
# Variants 0 to 2, at each threshold from 0.5 to 0.8.
_TABLE_8 = {
    "yaleb": [
        [0.0268, 0.5134, 0.9003, 0.0261, 0.9436],
        [0.0272, 0.7254, 0.9726, 0.4727, 0.9722],
        [0.0272, 0.7199, 0.9736, 0.4478, 0.9732],
        [0.0272, 0.5133, 0.9003, 0.0260, 0.9434],
        [0.0272, 0.7755, 0.9724, 0.6662, 0.9709],
        [0.0272, 0.7694, 0.9737, 0.6510, 0.9717],
        [0.0266, 0.5562, 0.9008, 0.0328, 0.9498],
        [0.0265, 0.8090, 0.9668, 0.7635, 0.9620],
        [0.0263, 0.8071, 0.9666, 0.7598, 0.9625],
        [0.0438, 0.7561, 0.9456, 0.2027, 0.9654],
        [0.0438, 0.8708, 0.9576, 0.8637, 0.9510],
        [0.0438, 0.8698, 0.9579, 0.8608, 0.9509],
    ]
}

DB2DPCA: dict[int, Mapping[str, Sequence[Sequence[float]]]] = {
    2: _TABLE_2,
    3: _TABLE_3,
    4: _TABLE_4,
    5: _TABLE_5,
    6: _TABLE_6,
    7: _TABLE_7,
    8: _TABLE_8,
}

RS2DLDA_BEST = {"orl": 0.948, "morph": 0.788}
"""The best accuracy, from the text of Bingham (2017). We have no copy of its two tables."""
