"""The picture of one histogram of both outputs, above their ratio."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhelix.studies.compare.comparison import Pair
from unhelix.studies.compare.outputs import Binned
from unhelix.validation.canvas import Canvas
from unhelix.validation.histograms import Axis, axis, clopper_pearson
from unhelix.validation.plots import Axes, is_logarithmic, log_scale, marker_places, widths_by_row

SIZE = (4.2, 3.5)
#: A distribution is drawn in no more bins than about so many.
_MOST_BINS = 30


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


def _ratio(a: _Curve, b: _Curve) -> _Curve:
    reference = np.where(a.values > 0, a.values, np.nan)
    ratio = b.values / reference
    return _Curve(a.along, "B / A", ratio, np.hypot(b.errors, ratio * a.errors[::-1]) / reference)


class _Points:
    """Markers with error bars, whose data can be replaced."""

    def __init__(self, ax: Axes, place: int, colour: str, **look: Any) -> None:
        self._place = place
        (self._bars,) = ax.plot([], [], color=colour, linewidth=1, solid_capstyle="butt")
        (self._markers,) = ax.plot([], [], color=colour, linestyle="", markersize=3.5, **look)

    def show(self, curve: _Curve) -> None:
        edges, y, (down, up) = np.array(curve.along.edges), curve.values, curve.errors
        x, gap = marker_places(edges, self._place), np.full(len(y), np.nan)
        bars = [x, x, gap, edges[:-1], edges[1:], gap], [y - down, y + up, gap, y, y, gap]
        self._bars.set_data(*(np.ravel(ends, order="F") for ends in bars))
        self._markers.set_data(x, y)


class Overlay:
    """Draws every pair on the same axes, since making axes takes longer than drawing them."""

    def __init__(self) -> None:
        self._canvas = Canvas(SIZE)
        self._above, self._below = self._canvas.add_axes(0.33, 1), self._canvas.add_axes(0, 0.28)
        self._below.sharex(self._above)
        self._below.set_ylabel("B / A")
        self._below.axhline(1, color="C0", linewidth=0.8)
        for ax, ticks in ((self._above, 4), (self._below, 3)):
            ax.locator_params("y", nbins=ticks)
            ax.tick_params(bottom=False, left=False, labelbottom=ax is self._below)
        self._points = (
            _Points(self._above, 0, "C0", marker="o"),
            _Points(self._above, 1, "C1", marker="s", markerfacecolor="none"),
            _Points(self._below, 0, "C1", marker="o"),
        )
        for x, key, colour in ((0.76, "● A", "C0"), (0.9, "□ B", "C1")):
            self._above.text(x, 1.02, key, color=colour, transform=self._above.transAxes)

    def png(self, name: str, pair: Pair) -> bytes:
        a, b = _curves(name, pair)
        ratio = _ratio(a, b)
        self._span(a.along, np.flatnonzero(np.isfinite(a.values) | np.isfinite(b.values)))
        for points, curve in zip(self._points, (a, b, ratio), strict=True):
            points.show(curve)
        for ax in (self._above, self._below):
            ax.relim()
            ax.autoscale(axis="y")
        self._above.set_ylabel(a.label)
        low, high = self._below.get_ylim()
        # Long bars may be cut off, but no marker.
        top = max(3, 1.1 * ratio.values[np.isfinite(ratio.values)].max(initial=0))
        self._below.set_ylim(max(low, -0.05 * top), min(high, top))
        return self._canvas.png()

    def _span(self, along: Axis, filled: NDArray[Any]) -> None:
        ax, edges = self._below, np.array(along.edges)
        ax.set_xscale("linear")
        ax.set_xlim(*edges[[filled[0], filled[-1] + 1] if len(filled) else [0, -1]])
        ax.set_xlabel(along.label)
        if is_logarithmic(edges):
            log_scale(ax)
        elif along.label:
            ax.locator_params("x", nbins=5)
        else:
            ax.set_xticks([])
