"""The catalogue, and its page. Run this file to write docs/catalogue.md anew."""

from pathlib import Path

import pytest

import subspace2d as s2d
from subspace2d import classifiers, methods, registry
from subspace2d.catalogue import CATALOGUE
from subspace2d.methods.catalogue import METHODS
from subspace2d.registry import OURS, parse
from subspace2d.report.bibliography import links

PAGE = Path(__file__).parents[2] / "docs" / "catalogue.md"

# Table 1 of Wang et al. 2022: the reference's number there, the method, and its name here.
SURVEY = [
    (21, "(2D)²PCA", "2d2pca"),
    (22, "Generalized 2DPCA", "kong-2dpca"),
    (23, "RC2DPCA", "rc2dpca"),
    (24, "RCM-2DPCA", "rcm-2dpca"),
    (25, "ESIMPCA", "esimpca"),
    (25, "EFLPCA", "eflpca"),
    (26, "Bi-ESIMPCA", "bi-esimpca"),
    (26, "Bi-EFLPCA", "bi-eflpca"),
    (27, "2DPCA-L1", "2dpca-l1"),
    (28, "Non-greedy 2DPCA-L1", "2dpca-l1-nongreedy"),
    (29, "2DPCA-Tl1", "2dpca-tl1"),
    (30, "2DPCAL1-S", "2dpcal1-s"),
    (31, "G2DPCA", "g2dpca"),
    (34, "R1-2DPCA", "r1-2dpca"),
    (35, "F-2DPCA", "f-2dpca-max"),
    (36, "Angle-2DPCA", "angle-2dpca"),
    (37, "Area-2DPCA", "area-2dpca"),
    (38, "Cos-2DPCA", "cos-2dpca"),
    (39, "ROMCA-2DPCA", "romca-2dpca"),
    (40, "ORPCA", "orpca"),
    (41, "l2,p-2DPCA", "l2p-2dpca"),
    (42, "GC-2DPCA", "gc-2dpca"),
    (43, "Fp-2DPCA", "fp-2dpca"),
    (44, "BA2DPCA", "ba2dpca"),
    (45, "l2,p-SB-2DPCA", "l2p-sb-2dpca"),
    (46, "C-2DPCA", "c-2dpca"),
    (47, "2D-QPCA", "2dqpca"),
    (48, "QRR-2D-QPCA", "qrr-2dqpca"),
    (49, "F-2D-QPCA", "f-2dqpca"),
    (50, "G-2D-QPCA", "g-2dqpca"),
    (51, "R-2DPCA", "r-2dpca"),
    (52, "N-2DPCA", "n-2dpca"),
    (52, "NB-2DPCA", "nb-2dpca"),
    (53, "RPSGD-S2DPCA", "rpsgd-s2dpca"),
    (54, "SP2DPCA", "sp2dpca"),
    (55, "Lanczos-2DPCA", "lanczos-2dpca"),
    (56, "2DPCA-Net", "2dpca-net"),
    (57, "L1-2DPCA-Net", "l1-2dpca-net"),
]

# The rows of the survey that no source within reach defines: what is known, and what is not.
UNKNOWN = {
    "rcm-2dpca": (
        "Its abstract names a regional covariance matrix and an ELSSP conversion",
        "Both of those",
    ),
    "romca-2dpca": (
        "It maximises the rows' cosines with their projections, about an optimal mean",
        "How the mean is learnt, as that objective has no finite maximiser in it",
    ),
    "orpca": (
        "It relaxes orthogonality and penalises regression coefficients (Razzak et al. 2020)",
        "The norms of the loss and of the penalties, and the solver",
    ),
    "gc-2dpca": (
        "It minimises the rows' l2,p errors with centre weights (Zhou et al. 2021)",
        "The formula of the weights",
    ),
    "r-2dpca": (
        "G2DPCA with a weight for each class, and components weighted by their eigenvalues "
        "(the openings of arXiv:1905.06458 and arXiv:1912.09970)",
        "The formula of the weights, and how they enter the criterion",
    ),
    "rpsgd-s2dpca": (
        "Sparse 2DPCA by a Riemannian proximal stochastic gradient",
        "The penalty, the proximal step, the retraction and the step sizes",
    ),
    "2dpca-net": (
        "PCANet with filters from 2DPCA, in *2DPCANet: a deep leaning network for face "
        "recognition* (sic). Code descended from it uses the products u_i v_i'",
        "How Yu and Wu centre the patches and form the filters, and their sizes and blocks",
    ),
}

TEMPLATE = """\
# Catalogue of methods

<!-- Generated: python tests/methods/test_catalogue.py -->

Every name works in `make_method` and on the command line, in any letter case. Settings follow a
name, as in `l2p-2dpca:p=0.5:scheme=direct`; `subspace2d methods NAME` and the
[reference](api/settings.rst) explain them.
[The 2DPCA family](family.md) has the equations and a guide to choosing.

| Follows | Meaning |
|---|---|
| published | The published algorithm, from the paper, its authors' code or a restatement of it |
| derived | Our derivation from the method's objective. Many have not been checked against the \
paper, only against an abstract, a survey or the objective's usual form. \
The authors' solver, and so their figures, may differ |
| ours | Our own method. Do not cite it as the source's |

A *nested* method is fitted once for all dimensions in `compare` and `reconstruct`; the others are
refitted at each. A source links to its DOI or arXiv number. `methods/references.bib` in the package
has the full references, and marks [those that are unconfirmed](reports.md#citations).

| Name | Method | Source | Follows | Notes |
|---|---|---|---|---|
{methods}

## Classifiers

| Name | Classifier | Source | Follows | Notes |
|---|---|---|---|---|
{classifiers}

## The survey's methods

Table 1 of Wang et al. (2022), *Fusion of Bilateral 2DPCA Information for Image Reconstruction and
Recognition*, Applied Sciences 12, 12913, lists {total} methods. A source given above without a year
is cited as it is there. For want of a full definition, {missing} of them are
[not implemented](#not-implemented).

| Reference there | Method | Here | Follows |
|---|---|---|---|
{survey}

### Not implemented

A stand-in is a related method that is here. It is not the published one, and must not be reported
as such. That includes the name `2dpca-net`, which runs our own filter cascade.

| Method | Known | Unknown | Stand-in |
|---|---|---|---|
{unknown}
"""


def nearest(name):
    """What stands in for a method of the survey, if it is not implemented."""
    return METHODS.missing.get(name) or (name if CATALOGUE.find(name).provenance == OURS else None)


def follows(name):
    entry = CATALOGUE.find(name)
    is_doubtful = "suggests another objective" in entry.note
    return f"{entry.provenance}; its objective may differ" if is_doubtful else entry.provenance


def lines(rows):
    return "\n".join("| " + " | ".join(map(str, cells)) + " |" for cells in rows)


def is_nested(estimator):
    return getattr(estimator, "is_nested", getattr(estimator, "nested", False))


def source(entry):
    """The citation as a link, and then any other source that has one."""
    citation, others = entry.citation, []
    for paper, address in links(entry.name).items():
        if paper.split()[0] in citation.replace("ö", "o"):
            citation = f"[{citation}]({address})"
        else:
            others.append(f"[{paper}]({address})")
    return "; ".join(filter(None, [citation, *others]))


def page():
    methods = [
        (
            ", ".join(f"`{name}`" for name in (e.name, *e.aliases)),
            e.title,
            source(e),
            e.provenance,
            (
                "Nested. " * bool(is_nested(e.estimator))
                + "Needs labels. " * e.estimator.supervised
                + "Needs colour. " * (e.estimator.input_kind == "color")
                + e.note
            ).strip(),
        )
        for e in METHODS.built_in
    ]
    survey = [
        (number, title, "Not implemented", "")
        if nearest(name)
        else (number, title, f"`{name}`", follows(name))
        for number, title, name in SURVEY
    ]
    unknown = [
        (title, *UNKNOWN[name], f"{CATALOGUE.find(nearest(name)).title}, `{nearest(name)}`")
        for _, title, name in SURVEY
        if nearest(name)
    ]
    classifiers = [
        (f"`{e.name}`", e.title, source(e), e.provenance, e.note)
        for e in CATALOGUE.entries("classifier")
    ]
    return TEMPLATE.format(
        methods=lines(methods),
        survey=lines(survey),
        total=len(SURVEY),
        missing=len(unknown),
        unknown=lines(unknown),
        classifiers=lines(classifiers),
    )


def test_the_page_is_in_step():
    assert PAGE.read_text(encoding="utf-8") == page(), f"Run python {__file__}"


def test_every_row_of_the_survey_is_accounted_for():
    assert {number for number, *_ in SURVEY} == set(range(21, 58)) - {32, 33}
    for _, title, name in SURVEY:
        here = CATALOGUE.find(nearest(name) or name).title.removesuffix(" (max)")
        assert (here == title) == (not nearest(name))


def test_l2p_says_that_it_weights_rows_and_how_to_weight_images(smooth_images):
    assert "Weights rows" in CATALOGUE.find("l2p-2dpca").note
    assert "unit=image" in CATALOGUE.find("l2p-2dpca").note
    images = smooth_images(occluded=8)
    rows, whole, optimal = (
        s2d.make_method(name, n_components=3).fit(images).right_basis_
        for name in ("l2p-2dpca", "l2p-2dpca:unit=image", "omf-2dpca")
    )
    assert whole == pytest.approx(optimal)
    assert rows != pytest.approx(whole, abs=1e-3)


def test_a_method_shows_where_its_source_is(cli):
    assert "Yang 2004: https://doi.org/10.1109/TPAMI.2004.1261097" in cli("methods", "2dpca").out
    [shown] = cli("methods", "pcanet", "--json").json()["methods"]
    assert shown["links"] == {"Chan 2015": "https://doi.org/10.1109/TIP.2015.2475625"}
    assert "https://arxiv.org/abs/2010.01477" in cli("methods", "g-2dqpca").out


def test_names_and_titles_are_unique():
    names = [name for entry in METHODS.built_in for name in (entry.name, *entry.aliases)]
    assert len({*map(str.lower, names), *METHODS.missing}) == len(names) + len(METHODS.missing)
    assert len({entry.title for entry in METHODS.built_in}) == len(METHODS.built_in)


def test_settings_are_read_from_the_name():
    assert parse("G2DPCA: p=inf :max-iter=5:n_components=(2,3):scheme=left:a=none") == (
        "g2dpca",
        {"p": float("inf"), "max_iter": 5, "n_components": (2, 3), "scheme": "left", "a": None},
    )
    method = s2d.make_method("L2P-2DPCA:p=0.5:scheme=left", scheme="direct")
    assert (method.p, method.scheme, method.unit) == (0.5, "direct", "row")
    assert s2d.make_method("l2p-2dpca").p == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("f2dpca", "Did you mean f-2dpca"),
        ("GC-2DPCA", "not implemented.*l2p-2dpca"),
        ("f-2dpca:q=1", "no setting 'q'. It has: .*loss"),
        ("f-2dpca:p", "name:key=value"),
    ],
)
def test_a_bad_name_says_what_to_do(spec, message):
    with pytest.raises(ValueError, match=message):
        s2d.make_method(spec)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")


def test_every_name_has_a_public_class_and_every_public_class_a_name():
    public = {getattr(room, name) for room in (methods, classifiers) for name in room.__all__}
    named = [*CATALOGUE.entries(), *CATALOGUE.entries("classifier"), CATALOGUE.find("rs-2dpca")]
    assert public == {type(each.estimator) for each in named if each.provenance != registry.PLUGIN}
    names = ("r1-2dpca", "g2dpca", "2dpca-l1")
    assert [repr(s2d.make_method(name)) for name in names] == ["R1PCA2D()", "G2DPCA()", "L1PCA2D()"]
