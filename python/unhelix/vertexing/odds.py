"""The chance that two tracks which meet come from one place.

It is a logistic function of terms that hold in any detector: significances, counts of layers, and
how likely each track is to come straight from a collision. `training/vertex_odds.py` fits
the weights. None of the terms prefers any one mass, so none makes a peak.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhelix.vertexing.tracks import Floats, Tracks
from unhelix.vertexing.vertices import Columns, Vertices

#: Residuals follow Student's t with this many degrees of freedom.
_FREEDOM = 5
#: Collisions that leave too few tracks to be found, per mm along the beam.
_UNSEEN = 0.02

#: The terms that only a decay that points back is judged by.
POINTING_TERMS = ("miss", "sigma_d0", "collision", "mass", "heavy")
#: Whether the decay points back, and whether the hits are known.
CASES = ((True, True), (True, False), (False, True), (False, False))
#: Each term's weight in each of those cases.
WEIGHTS = {
    "one": (-1.62, -0.25, -5.87, -5.75),
    "chi2": (-2.11, -2.06, -2.86, -2.88),
    "radius": (2.14, 1.0, 1.67, 1.22),
    "sigma_r": (0.26, -1.17, -0.16, -1.27),
    "near_beam": (1.83, 1.71, 2.42, 2.68),
    "on_beam": (-2.6, -2.29, 4.67, 5.61),
    "most_on_beam": (-1.8, -3.59, -10.3, -12.84),
    "sigma_z": (-0.25, 0.32, -0.52, -0.25),
    "mass": (-1.66, -5.12, 0.0, 0.0),
    "heavy": (0.11, 2.96, 0.0, 0.0),
    "pt": (0.42, 0.88, 0.28, 0.2),
    "eta": (1.04, 0.22, 0.6, 0.39),
    "doubt": (-1.02, -0.5, -2.02, -1.61),
    "rivals": (-0.5, -0.49, -0.25, -0.36),
    "miss": (-2.75, -2.26, 0.0, 0.0),
    "sigma_d0": (-0.74, -0.67, 0.0, 0.0),
    "collision": (0.9, 0.77, 0.0, 0.0),
    "holes": (-1.4, 0.0, -1.82, 0.0),
    "early_hits": (-2.27, 0.0, -1.96, 0.0),
    "late": (0.38, 0.0, 0.37, 0.0),
}


class Beam(NamedTuple):
    """Where the collisions lie, in mm from the line that the tracks refer to."""

    x: float
    y: float
    width: float
    z: Floats  #: of each collision, the hardest first
    sigma_z: Floats
    share: Floats  #: each one's tracks, over the mean

    def miss(self, d0: Floats, phi: Floats) -> Floats:
        """A line's d0 from the beam's centre."""
        return np.asarray(d0 + self.x * np.sin(phi) - self.y * np.cos(phi))

    def nearest(self, z: Floats, sigma: Floats) -> tuple[NDArray[np.int64], Floats]:
        """The collision that each line most likely comes from, or -1, and the density per mm of
        lines that come from any."""
        if not len(self.z):
            return np.full(len(z), -1), np.full(len(z), _UNSEEN)
        order = np.argsort(self.z)
        places = np.searchsorted(self.z[order], z) + np.arange(-3, 3)[:, None]
        rows = order[np.clip(places, 0, len(order) - 1)]
        variance = sigma**2 + self.sigma_z[rows] ** 2
        closeness = 1 / (1 + (z - self.z[rows]) ** 2 / (_FREEDOM * variance))
        real = (places >= 0) & (places < len(order))
        density = 0.38 * real * self.share[rows] * closeness**3 / np.sqrt(variance)
        best = rows[density.argmax(axis=0), np.arange(len(z))]
        return np.where(density.max(axis=0) > _UNSEEN, best, -1), density.sum(axis=0) + _UNSEEN


def _tail(chi2: Floats) -> Floats:
    """Minus the logarithm of Student's t, but for its scale."""
    return np.log1p(chi2 / _FREEDOM)


def d0_chi2(tracks: Tracks, beam: Beam) -> Floats:
    """How far each track misses the beam."""
    miss = beam.miss(tracks["d0"].astype(float), tracks["phi"].astype(float))
    return np.asarray(miss**2 / (tracks.covariance[:, 0] + beam.width**2 + 1e-8))


def terms(pairs: Vertices, tracks: Tracks, beam: Beam, passed: Floats | None) -> Columns:
    """For each pair, as `Decays.described` gives them. `passed` is that of `Layers.passed`."""
    both = pairs["tracks"].reshape(-1, 2).T
    r = np.hypot(pairs["x"] - beam.x, pairs["y"] - beam.y)
    sigma_r = np.hypot(pairs["sigma_x"], pairs["sigma_y"])
    on_beam = np.exp(-_tail(d0_chi2(tracks, beam)[both]) / 2)
    doubt = 1 - np.clip(np.nan_to_num(tracks.probability[both]), 0, 1)
    pt = np.log(tracks["pt"][both].astype(float))
    variances = tracks.covariance[:, [0, 6]].astype(float)
    found = {
        "one": np.ones(len(pairs)),
        "chi2": _tail(pairs["chi2"]),
        "radius": np.log1p(r),
        "sigma_r": np.log(sigma_r),
        "near_beam": 1 / (1 + (r / sigma_r / 6) ** 2),
        "on_beam": on_beam.sum(axis=0),
        "most_on_beam": on_beam.max(axis=0),
        "sigma_z": np.log(variances[both, 1].sum(axis=0) + 1e-8),
        "mass": np.log(pairs["mass"]),
        "heavy": np.log(np.maximum(pairs["mass"], 0.6)),
        "pt": pt.sum(axis=0),
        "eta": np.abs(tracks["eta"][both]).mean(axis=0),
        "doubt": doubt.sum(axis=0),
        "rivals": np.log(np.bincount(pairs["tracks"])[both]).sum(axis=0),
        "miss": _tail((pairs["d0"] / pairs["sigma_d0"]) ** 2),
        "sigma_d0": np.log(pairs["sigma_d0"]),
        "collision": np.log(beam.nearest(pairs["z0"], pairs["sigma_z0"])[1]),
    }
    if passed is not None:
        assert tracks.first_hit is not None
        at = np.hypot(pairs["x"], pairs["y"])
        first = np.hypot(*tracks.first_hit[:2])[both]
        found["holes"] = (passed[:, both] > at + 2 * sigma_r + 2).sum(axis=(0, 1))
        found["early_hits"] = (first < at - 2 * sigma_r - 1).sum(axis=0)
        found["late"] = (passed[0, both] > 0).sum(axis=0)
    return found


def log_odds(found: Columns, *, pointing: bool) -> Floats:
    """That each pair is a decay that points back to the beam, or else that it is any vertex."""
    case = CASES.index((pointing, "holes" in found))
    return np.asarray(sum(WEIGHTS[name][case] * values for name, values in found.items()))


def log_odds_of(probability: float) -> float:
    """Finite, even for 0 and 1."""
    return float(np.log((probability + 1e-9) / (1 - probability + 1e-9)))


def probability_of(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -50, 50))))
