"""Plots of `Histograms`. Each draws on `ax`, or on the current axes, in the user's style."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unhelix.validation.histograms import Histograms, centre_and_width, clopper_pearson

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:  # matplotlib loads only once something is drawn
    Axes = Any

_WELL_FILLED = 30
#: Where in its bins each curve of a plot has its markers.
_PLACES = (0.5, 0.78, 0.22, 0.92, 0.08)


def _current_axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.gca()


def log_scale(ax: Axes, which: str = "x") -> None:
    """A logarithmic axis with plain numbers, which draw far quicker than typeset powers."""
    from matplotlib import ticker

    ax.set(**{f"{which}scale": "log"})
    along = ax.xaxis if which == "x" else ax.yaxis
    low, high = along.get_view_interval()
    along.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    along.set_major_formatter("{x:g}")
    along.set_minor_locator(ticker.NullLocator())


def is_logarithmic(edges: NDArray[Any]) -> bool:
    """Whether bins with these edges are best drawn on a logarithmic axis."""
    return bool(edges[0] > 0 and edges[-1] - edges[-2] > 3 * (edges[1] - edges[0]))


def marker_places(edges: NDArray[Any], curve: int) -> NDArray[Any]:
    """Where in each bin a curve has its marker. Later curves lie further aside, to hide none."""
    low, high, place = edges[:-1], edges[1:], _PLACES[curve]
    return low * (high / low) ** place if is_logarithmic(edges) else low + place * (high - low)


def _along(ax: Axes, axis: Any, which: str = "x", filled: Sequence[int] = ()) -> None:
    """Label an axis, logarithmic if its bins are. It spans the `filled` bins, if any."""
    low, high = axis.edges[[min(filled), max(filled) + 1] if len(filled) else [0, -1]]
    if len(filled) and not ax.get_autoscalex_on():  # an earlier curve has set its own span
        low, high = min(low, ax.get_xlim()[0]), max(high, ax.get_xlim()[1])
    ax.set(**{f"{which}label": axis.label, f"{which}lim": (low, high)})
    if is_logarithmic(axis.edges):
        log_scale(ax, which)
    elif which == "x" and ax.get_xscale() == "linear":
        ax.locator_params("x", nbins=6)  # more labels would run into one another


def _points(
    ax: Axes, axis: Any, bins: NDArray[Any], values: Any, errors: Any, style: dict[str, Any]
) -> None:
    curve = len(ax.containers) % len(_PLACES)
    low, high, x = axis.edges[bins], axis.edges[bins + 1], marker_places(axis.edges, curve)[bins]
    look: dict[str, Any] = {"fmt": "osD^v"[curve], "markersize": 3.5, "elinewidth": 1}
    look |= {"markerfacecolor": "none"} if curve else {}
    ax.errorbar(x, values, errors, [x - low, high - x], **look | style)
    _along(ax, axis, filled=bins.tolist())
    if style.get("label"):
        ax.legend(fontsize="small")


def widths_by_row(counts: NDArray[Any], edges: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Half the central 68% of each row of `counts`, or NaN, and its error for a Gaussian."""
    widths = np.array([(centre_and_width(row, edges) or (0, np.nan))[1] for row in counts])
    return widths, 0.96 * widths / np.sqrt(np.maximum(counts.sum(axis=1), 1))


def plot_rate(
    histograms: Histograms,
    name: str,
    *,
    ax: Axes | None = None,
    ylabel: str | None = None,
    **style: Any,
) -> Axes:
    """Draw what `fill_rate` filled, in percent, with 68% Clopper-Pearson intervals."""
    ax = _current_axes(ax)
    total = histograms[f"{name}_total"]
    passed, trials = histograms.rate_bins(name)
    bins = np.flatnonzero(trials)
    passed, trials = passed[bins], trials[bins]
    interval = clopper_pearson(passed, trials)
    errors = np.abs(interval - passed / trials)
    earlier = ax.dataLim.frozen()
    _points(ax, total.axes[0], bins, 100 * passed / trials, 100 * errors, style)
    if (trials >= _WELL_FILLED).any():  # the long bars of nearly empty bins do not set the scale
        ends = 100 * interval[:, trials >= _WELL_FILLED].ravel()
        ax.dataLim.set(earlier)
        ax.update_datalim([(total.axes[0].edges[0], y) for y in (*ends, *(100 * passed / trials))])
        ax.autoscale_view(scalex=False)
    ax.set_ylabel(ylabel or name.split("_vs_")[0].replace("_", " ") + " [%]")
    return ax


def plot_counts(histograms: Histograms, name: str, *, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw a one-dimensional histogram with its Poisson band."""
    ax = _current_axes(ax)
    counts, axis = histograms[name].values(), histograms[name].axes[0]
    colour = ax.stairs(counts, axis.edges, **style).get_edgecolor()
    variances = histograms[name].variances()
    error = np.sqrt(counts if variances is None else variances)
    band: dict[str, Any] = {"fill": True, "color": colour, "alpha": 0.2, "linewidth": 0}
    ax.stairs(counts + error, axis.edges, baseline=counts - error, **band)
    _along(ax, axis, filled=np.flatnonzero(counts).tolist())
    ax.set_ylabel("entries")
    if style.get("label"):
        ax.legend(fontsize="small")
    return ax


def plot_density(
    histograms: Histograms, name: str, *, ax: Axes | None = None, **style: Any
) -> Axes:
    """Draw a two-dimensional histogram, coloured by the logarithm of the count."""
    ax = _current_axes(ax)
    counts, (x, y) = histograms[name].values().T, histograms[name].axes
    ax.pcolormesh(x.edges, y.edges, np.ma.log10(counts), **style)
    _along(ax, x)
    _along(ax, y, "y")
    return ax


def plot_width(histograms: Histograms, name: str, *, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw half the central 68% of the second axis, in each bin of the first."""
    ax = _current_axes(ax)
    counts, (x, y) = histograms[name].values(flow=True)[1:-1], histograms[name].axes
    widths, errors = widths_by_row(counts, y.edges)
    bins = np.flatnonzero(np.isfinite(widths))
    _points(ax, x, bins, widths[bins], errors[bins], style)
    ax.set_ylabel(f"width of {y.label}")
    return ax
