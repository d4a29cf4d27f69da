"""The page of a comparison: each histogram of both outputs, above their ratio."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhelix.storage.output import PathLike
from unhelix.studies.compare.comparison import FALSE_ALARMS, Comparison, Pair
from unhelix.studies.compare.outputs import Binned
from unhelix.validation.histograms import Axis, axis, clopper_pearson
from unhelix.validation.plots import Axes, plot_points, widths_by_row
from unhelix.validation.report import Plot, Section, write_report

#: A distribution is drawn in no more bins than about so many.
_MOST_BINS = 30
_NAMES_PRINTED = 8


class _Curve(NamedTuple):
    along: Axis
    label: str
    values: NDArray[Any]  #: NaN where there is nothing to draw
    errors: NDArray[Any]  #: down and up


def _rate(histogram: Binned) -> _Curve:
    passed, total = histogram.counts[:, 1:-1]
    share = passed / np.where(total > 0, total, np.nan)
    errors = np.abs(clopper_pearson(passed, total) - share)
    return _Curve(histogram.axes[0], "share [%]", 100 * share, 100 * errors)


def _widths(histogram: Binned) -> _Curve:
    x, y = histogram.axes
    widths, errors = widths_by_row(histogram.counts[0, 1:-1], np.array(y.edges))
    return _Curve(x, f"width of {y.label}", widths, np.stack([errors, errors]))


def _shapes(along: Axis, counts: NDArray[Any], entries: NDArray[Any]) -> list[_Curve]:
    """Both rows of `counts` as shares of their `entries`, in fewer bins if there are many."""
    filled = np.flatnonzero(counts.any(axis=0)).tolist() or [0]
    step = -(-(filled[-1] - filled[0] + 1) // _MOST_BINS)
    starts = np.arange(0, counts.shape[1], step)
    along = axis(along.label, np.array(along.edges)[[*starts, -1]])
    merged, scale = np.add.reduceat(counts, starts, axis=1), 100 / np.maximum(entries, 1)
    return [
        _Curve(along, "entries [%]", np.where(n > 0, k * n, np.nan), k * np.sqrt([n, n]))
        for n, k in zip(merged, scale, strict=True)
    ]


def _curves(name: str, pair: Pair) -> list[_Curve]:
    both = pair.a, pair.b
    if pair.a.kind == "rate":
        return [_rate(each) for each in both]
    if pair.a.kind == "number":
        low, high = min(each.counts.min() for each in both), max(each.counts.max() for each in both)
        edges = np.arange(low - 0.5, high + 1 + (high - low) // 15, 1 + (high - low) // 15)
        counts = np.array([np.histogram(each.counts, edges)[0] for each in both])
        return _shapes(axis("tracks in an event", edges), counts, counts.sum(axis=1))
    if len(pair.a.axes) == 2 and name.startswith(("residual_", "pull_")):
        return [_widths(each) for each in both]
    counts = np.array([each.counts.reshape(-1, each.counts.shape[-1]).sum(axis=0) for each in both])
    return _shapes(pair.a.axes[-1], counts[:, 1:-1], counts.sum(axis=1))


def _draw(name: str, pair: Pair, ax: Axes) -> None:
    a, b = _curves(name, pair)
    left, bottom, width, height = ax.get_position().bounds
    ax.set_position((left, bottom + 0.33 * height, width, 0.67 * height))
    below = ax.figure.add_axes((left, bottom, width, 0.28 * height), sharex=ax)
    ratio = b.values / np.where(a.values > 0, a.values, np.nan)
    errors = np.hypot(b.errors, ratio * a.errors[::-1]) / np.where(a.values > 0, a.values, np.nan)
    below.axhline(1, color="C0", linewidth=0.8)
    plot_points(below, a.along, ratio, errors, color="C1")
    for label, curve in {"A": a, "B": b}.items():
        plot_points(ax, curve.along, curve.values, curve.errors, label=label)
    low, high = below.get_ylim()
    # Long bars may be cut off, but no marker.
    top = max(3, 1.1 * ratio[np.isfinite(ratio)].max(initial=0))
    below.set(ylabel="B / A", ylim=(max(low, -0.05 * top), min(high, top)))
    ax.set(xlabel="", ylabel=a.label)
    ax.tick_params(labelbottom=False)
    ax.locator_params("y", nbins=4)  # ticks take most of the time
    if not a.along.label:
        below.set_xticks([])


def headline(comparison: Comparison) -> dict[str, str]:
    """The verdict, and the histograms that decide it."""
    differing, pairs = comparison.differing, comparison.pairs
    verdict = f"They differ in {len(differing)} of" if differing else "They agree in all"
    table = {"A": comparison.a.name, "B": comparison.b.name}
    table["verdict"] = f"{verdict} {len(pairs)} histograms"
    table |= {name: f"p = {pairs[name].p_value:.2g}" for name in differing[:_NAMES_PRINTED]}
    alone = (comparison.a.histograms.keys() ^ comparison.b.histograms.keys()) - pairs.keys()
    return table | ({"not compared": f"{len(alone)} that only one has"} if alone else {})


def write_comparison(path: PathLike, comparison: Comparison) -> None:
    """Write the page, with the histograms that differ at its top."""
    a, b, pairs = comparison.a, comparison.b, comparison.pairs

    def plots(names: list[str]) -> list[Plot]:
        return [
            Plot(f"{n}: p = {pairs[n].p_value:.2g}", partial(_draw, n, pairs[n]), (4.2, 3.5))
            for n in names
        ]

    text = (
        f"A histogram differs if its p-value is below {FALSE_ALARMS:.0%} / {len(pairs)} = "
        f"{comparison.threshold:.2g}. Bars take entries to be independent; the tests allow for "
        "tracks that share an event."
    )
    sections = [Section("Verdict", text, table=headline(comparison))]
    changed = {
        name: f"A: {value}, B: {b.settings[name]}"
        for name, value in a.settings.items()
        if b.settings.get(name, value) != value
    }
    if changed:
        sections.append(Section("Settings that differ", table=changed))
    differing = comparison.differing
    for title, names in {
        "Differ": differing,
        "Agree": [n for n in pairs if n not in differing],
    }.items():
        if names:
            sections.append(Section(title, plots=plots(names)))
    alone = {
        f"only in {label}": ", ".join(sorted(own))
        for label, mine, other in (("A", a, b), ("B", b, a))
        if (own := mine.histograms.keys() - other.histograms.keys())
    }
    if alone:
        sections.append(Section("Not compared", table=alone))
    write_report(path, "unhelix compare", sections)
