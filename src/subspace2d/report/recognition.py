"""The report of a recogniser on labelled probes: ranks, strangers and pairs."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from subspace2d.recognition.metrics import Assessment
from subspace2d.report.figures import Chart, chart, finish, new_axes, style
from subspace2d.report.page import Report, Section
from subspace2d.report.tables import Table

_RANKS_DRAWN = 20
_RATES = (0.0001, 0.001, 0.01, 0.05, 0.1)


def _lead(result: Assessment) -> list[str]:
    lead = []
    if result.known:
        lead.append(
            f"The right person came first for {result.cmc[0]:.1%} of {result.known:,} probes of "
            f"known people, and also passed the threshold for {result.identified:.1%}."
        )
    lead.append(
        f"Of {result.strangers:,} probes of strangers, {result.strangers_accepted:.1%} were "
        "accepted."
        if result.strangers
        else "No probe showed a stranger, so their rejection was not measured."
    )
    if result.equal_error_rate is not None:
        lead.append(f"On pairs, the equal-error rate is {result.equal_error_rate:.1%}.")
    return [" ".join(lead), *result.cautions]


def _ranks(result: Assessment) -> list[Table | Chart]:
    ranks = np.arange(1, len(result.cmc) + 1)
    ax = new_axes()
    ax.plot(ranks[:_RANKS_DRAWN], result.cmc[:_RANKS_DRAWN], **style(1))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(top=min(ax.get_ylim()[1], 1.005))
    finish(ax, "Rank", "Identification rate", legend=False)
    note = "The share of known probes whose person is among that many first candidates."
    rows = list(zip(ranks.tolist(), result.cmc.tolist(), strict=True))
    return [
        chart("cmc", "Cumulative match characteristic", ax, note),
        Table("cmc", "Identification rate by rank", ["Rank", "Rate"], rows, folded=True),
    ]


def _pairs(result: Assessment) -> list[Table | Chart]:
    _, false, true = result.roc.T
    ax, least = new_axes(), min(false[false > 0].min(), 0.01)
    ax.semilogx(false.clip(least), true, label="Pairs", **style(1) | {"marker": ""})
    equal = result.equal_error_rate or 0.0
    points = {
        "Equal error": (equal, 1 - equal),
        "The model's threshold": (result.pair_false_accept_rate, result.pair_true_accept_rate),
    }
    for place, (label, (x, y)) in enumerate(points.items(), 3):
        look = style(place) | {"linestyle": "", "markersize": 7}
        ax.plot([max(x or 0.0, least)], [y or 0.0], label=label, **look)
    finish(ax, "False-accept rate", "True-accept rate")
    note = (
        "A pair is a probe and a gallery image. The fit has seen the gallery, so pairs of unseen "
        "people do worse. Rates of zero are drawn at the left edge."
    )
    rows = [
        [rate, *result.roc[np.searchsorted(false, rate, "right") - 1, [2, 0]].tolist()]
        for rate in _RATES
        if rate >= least
    ]
    header = ["False-accept rate", "True-accept rate", "Threshold"]
    return [
        chart("roc", "Receiver operating characteristic", ax, note),
        Table("roc", "Points on the curve", header, rows, "results.json has them all.", left=0),
    ]


def assessment_report(result: Assessment) -> Report:
    """The page, with whichever curves the probes allow."""
    summary = Table("summary", "Measurements", ["Measure", "Value"], result.rows())
    sections = [Section("Summary", [summary])]
    if result.known:
        sections.append(Section("Identification", _ranks(result)))
    if len(result.roc):
        sections.append(Section("Pairs", _pairs(result)))
    facts = {
        "People in the gallery": str(result.gallery_people),
        "Images in the gallery": str(result.gallery_images),
        "Requested false-accept rate": str(result.false_accept_rate),
        **{f"Threshold to {task}": f"{at:.4f}" for task, at in result.thresholds.items()},
    }
    return Report("Recognition", _lead(result), sections, facts)
