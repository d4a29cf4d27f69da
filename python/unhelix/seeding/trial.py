"""The picture of one trial of the scan: an event's hits, unraveled about one helix."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhelix.helix import curvature_of, wrapped
from unhelix.seeding.display import GREY, RED, EventView
from unhelix.validation.plots import Axes

#: The bins of a ring, and the half width of a cell in eta, as the scan has them at pile-up 200.
BINS, ETA_REACH = 2048, 0.02


class Trial(NamedTuple):
    counts: NDArray[Any]  #: The hits in each bin of azimuth, from -pi to pi.
    peak: int  #: The bin of the track whose helix was tried.


def trial_histogram(event: EventView, track: int) -> Trial:
    """Count the hits in a track's cell by the azimuth at which its helix would have to set out."""
    pt, eta, phi, charge = (event.tracks[name][track] for name in ("pt", "eta", "phi", "charge"))
    curvature, axis = curvature_of(pt, charge, event.field), event.axis_of(track)
    radius, distance = 1 / abs(curvature), np.hypot(axis["xc"], axis["yc"])
    r = np.maximum(np.hypot(event.x, event.y, dtype=float), 1e-3)
    # The beam, the axis and a hit make a triangle, with these angles at the beam and at the axis.
    sine = (r**2 + distance**2 - radius**2) / (2 * r * distance)
    cosine = (radius**2 + distance**2 - r**2) / (2 * radius * distance)
    azimuth = np.arctan2(event.y, event.x) - np.sign(curvature) * np.arcsin(sine.clip(-1, 1))
    arc = radius * np.arccos(cosine.clip(-1, 1))
    z0 = event.z - arc * np.sinh(eta)
    off = np.abs(z0 - np.median(z0[event.hits_of(track)]))
    inside = (np.abs(sine) < 1) & (off < ETA_REACH * np.cosh(eta) * arc)

    def place(angle: Any) -> Any:
        return (wrapped(angle) / (2 * np.pi) + 0.5) * BINS

    # A hit fills its two nearest bins, so that no edge splits a peak.
    upper = np.bincount(np.rint(place(azimuth[inside])).astype(int) % BINS, minlength=BINS)
    counts = upper + np.roll(upper, -1)
    near = (int(place(phi)) + np.arange(-2, 3)) % BINS
    return Trial(counts, int(near[counts[near].argmax()]))


def plot_trial(event: EventView, track: int, ax: Axes) -> None:
    """Draw `trial_histogram`, and mark the track's peak."""
    counts, peak = trial_histogram(event, track)
    centres = ((np.arange(BINS) + 0.5) / BINS - 0.5) * 2 * np.pi
    ax.plot(centres, counts, ds="steps-mid", color=GREY, lw=0.6)
    ax.plot([centres[peak]] * 2, [0, counts[peak]], color=RED, marker="o", markevery=[1], lw=1.2)
    ax.set(xlabel="azimuth after unraveling [rad]", ylabel="hits in a bin")
    ax.set(xlim=(-np.pi, np.pi), ylim=(0, counts.max() + 1))
    ax.locator_params("y", integer=True)
    ax.grid(False)
