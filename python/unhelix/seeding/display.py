"""Pictures of one event, and of one helix before and after unraveling."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.seeding.histograms import Columns
from unhelix.seeding.transform import helix_axis, unravel
from unhelix.validation.plots import Axes

#: More tracks than this hide one another.
MOST_TRACKS = 150
#: The showpiece is one of so many tracks, and so many mm of its peak's length cost it one hit.
_SHORTLIST, _MM_A_HIT = 200, 3.0
GREY, RED = "#aab2bd", "#d62728"


@dataclass(frozen=True)
class EventView:
    """Space points, and tracks made of `hits[offsets[i]:offsets[i + 1]]`."""

    x: NDArray[Any]
    y: NDArray[Any]
    z: NDArray[Any]
    offsets: NDArray[Any]
    hits: NDArray[Any]
    tracks: Columns  #: pt, eta, phi, d0 and charge
    field: float

    def hits_of(self, track: int) -> NDArray[Any]:
        return self.hits[self.offsets[track] : self.offsets[track + 1]]

    def axis_of(self, track: int) -> dict[str, float]:
        names = ("pt", "eta", "phi", "d0", "charge")
        helix = helix_axis(**{name: self.tracks[name][track] for name in names}, field=self.field)
        return {name: float(value) for name, value in helix.items()}

    @property
    def _stride(self) -> int:
        return max(1, math.ceil(len(self.tracks["pt"]) / MOST_TRACKS))

    def shown(self) -> NDArray[Any]:
        """Tracks from all over the pT spectrum, with the hardest last."""
        return np.argsort(self.tracks["pt"])[:: -self._stride][::-1]

    def legend(self) -> str:
        which = "each" if self._stride == 1 else f"one in {self._stride}"
        shade = "" if np.isnan(self.tracks["pt"]).all() else ", darker with rising pT"
        return f"Lines join the hits of {which}{shade}."

    def showpiece(self) -> int | None:
        """A long track that bends visibly and is well away from eta = 0, if there is one."""
        pt, eta = np.asarray(self.tracks["pt"]), np.abs(self.tracks["eta"])
        score = np.diff(self.offsets) - 4 * np.abs(np.log(pt / 1.2)) - 6 * np.abs(eta - 1.0)
        usable = np.flatnonzero(eta > 0.05)
        # Stereo points have slid along z, which can split a peak in two.
        best = usable[np.argsort(-score[usable])[:_SHORTLIST]].tolist()
        return max(best, key=lambda i: score[i] - self._peak_length(i) / _MM_A_HIT, default=None)

    def _peak_length(self, track: int) -> float:
        own = self.hits_of(track)
        travel = unravel(self.x[own], self.y[own], self.z[own], **self.axis_of(track))[1]
        return float(np.ptp(travel))


def plot_event(event: EventView, view: str, ax: Axes) -> None:
    """Draw all hits and some of the tracks, in the view "xy" or "zr"."""
    from matplotlib.collections import LineCollection

    if view not in ("xy", "zr"):
        raise InputError(f"view must be xy or zr, got {view!r}")
    across = (event.x, event.y) if view == "xy" else (event.z, np.hypot(event.x, event.y))
    points = np.column_stack(across)
    size = np.clip(250 / np.sqrt(len(points) + 1), 1, 4)
    ax.plot(*across, ".", color=GREY, markersize=size, markeredgewidth=0, zorder=1)
    paths = [points[event.hits_of(track)] for track in event.shown()]
    shade = np.linspace(0.5, 1, len(paths))
    ax.add_collection(LineCollection(paths, array=shade, cmap="GnBu", clim=(0, 1), linewidths=0.7))
    ax.set(xlabel=f"{view[0]} [mm]", ylabel=f"{view[1]} [mm]")
    if view == "xy":
        ax.set_aspect("equal", adjustable="datalim")
    ax.grid(False)


def _highlight(ax: Axes, u: NDArray[Any], v: NDArray[Any], own: NDArray[Any], pad: float) -> None:
    """Draw the `own` hits among the others, in a square that reaches `pad` mm beyond them."""
    half = max(np.ptp(u[own]), np.ptp(v[own])) / 2 + pad
    u0, v0 = ((each[own].min() + each[own].max()) / 2 for each in (u, v))
    near = (np.abs(u - u0) < half) & (np.abs(v - v0) < half)
    ax.plot(u[near], v[near], ".", color=GREY, markersize=2, markeredgewidth=0)
    ax.plot(u[own], v[own], "o", color=RED, markersize=5, alpha=0.7, label=f"its {own.size} hits")
    ax.set(xlim=(u0 - half, u0 + half), ylim=(v0 - half, v0 + half))
    ax.legend(
        loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0, borderaxespad=0.1
    )
    ax.grid(False)


def plot_helix(event: EventView, track: int, ax: Axes) -> None:
    """Draw one track's hits among all others, in the bending plane."""
    _highlight(ax, event.x, event.y, event.hits_of(track), 60)
    ax.set(xlabel="x [mm]", ylabel="y [mm]")


def plot_unraveled(event: EventView, track: int, ax: Axes) -> None:
    """Draw the same hits, unraveled about that track's axis."""
    own = event.hits_of(track)
    radius, travel = unravel(event.x, event.y, event.z, **event.axis_of(track))
    peak = np.median(radius[own]), np.median(travel[own])
    _highlight(ax, travel - peak[1], radius - peak[0], own, 150)
    ax.set(xlabel="L - L of the peak [mm]", ylabel="R - R of the peak [mm]")
