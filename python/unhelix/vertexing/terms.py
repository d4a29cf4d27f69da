"""The inputs of the decays' odds.

They mean the same in any detector: significances, counts of layers, and how clearly each track
misses the collisions. None prefers any one mass, so none makes a peak.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.helix import in_track_frame
from unhelix.species import PION_MASS
from unhelix.vertexing.beam import FREEDOM, Beam
from unhelix.vertexing.layers import Layers
from unhelix.vertexing.masses import HEAVIEST_HADRON
from unhelix.vertexing.tracks import Floats, Tracks
from unhelix.vertexing.vertices import Columns, Vertices, variance_along

#: A track that misses every collision along the beam may come from one that was not found. That
#: miss counts for a chi2 of at most this, divided by the number of collisions.
_ALONG_BEAM_CHI2 = 100.0
#: A track that misses the collisions by this chi2 is as displaced as any.
_CLEAR_MISS = 400.0
#: The line of flight of a charm or beauty decay, whose neutral daughters are unseen, misses its
#: collision by about this many mm.
HEAVY_FLAVOUR_MISS = 0.15


def _tail(chi2: Floats) -> Floats:
    """Minus the logarithm of Student's t, but for its scale."""
    return np.log1p(chi2 / FREEDOM)


class Terms:
    """What one event says of each track, of a pair, and of a track that passes a vertex."""

    def __init__(self, tracks: Tracks, beam: Beam, impacts: Columns, layers: Layers) -> None:
        self.tracks, self.beam, self.collision = tracks, beam, impacts["collision"]
        across = beam.miss(tracks["d0"].astype(float), tracks["phi"].astype(float)) ** 2
        across /= tracks.covariance[:, 0] + beam.width**2 + 1e-8
        own = sum(np.nan_to_num(impacts[n] / impacts[f"sigma_{n}"]) ** 2 for n in ("ip_xy", "ip_z"))
        along = np.clip(own - across, 0, _ALONG_BEAM_CHI2 / max(len(beam.z), 1))
        #: The chi2 by which each track misses the collisions.
        self.miss = np.minimum(across + along, _CLEAR_MISS)
        #: The radii of the two layers that it crosses before its first hit, the outer first.
        self.passed = None if tracks.first_hit is None else layers.passed(tracks)
        self.doubt = 1 - np.clip(np.nan_to_num(tracks.probability), 0, 1)
        self.log_pt = np.log(tracks["pt"].astype(float))

    def of_pairs(self, pairs: Vertices) -> Columns:
        """For pairs as `DecaySearch.described` gives them."""
        tracks, beam, both = self.tracks, self.beam, pairs["tracks"].reshape(-1, 2).T
        r, sigma_r = self._radius(pairs), np.hypot(pairs["sigma_x"], pairs["sigma_y"])
        on_beam, displaced = np.exp(-_tail(self.miss[both]) / 2), np.log1p(self.miss[both])
        parent, density = self._parent(pairs)
        return {
            "one": np.ones(len(pairs)),
            "chi2": _tail(pairs["chi2"]),
            "radius": np.log1p(r),
            "sigma_r": np.log(sigma_r),
            "near_beam": 1 / (1 + (r / sigma_r / 6) ** 2),
            "on_beam": on_beam.sum(axis=0),
            "most_on_beam": on_beam.max(axis=0),
            "displaced": displaced.sum(axis=0),
            "least_displaced": displaced.min(axis=0),
            "sigma_z": np.log(tracks.covariance[both, 6].sum(axis=0, dtype=float) + 1e-8),
            "pt": self.log_pt[both].sum(axis=0),
            "eta": np.abs(tracks["eta"][both]).mean(axis=0),
            "doubt": self.doubt[both].sum(axis=0),
            "rivals": np.log(np.bincount(pairs["tracks"])[both]).sum(axis=0),
            "crowd": np.full(len(pairs), np.log1p(len(beam.z))),
            "same_sign": tracks["charge"][both].prod(axis=0) > 0,
            "mass": np.log(pairs["mass"]),
            "heavy": np.log(np.maximum(pairs["mass"], 0.6)),
            "miss": _tail((pairs["d0"] / pairs["sigma_d0"]) ** 2),
            "sigma_d0": np.log(pairs["sigma_d0"]),
            "collision": np.log(beam.nearest(pairs["z0"], pairs["sigma_z0"])[1]),
            "offset": np.log1p((pairs["d0"] / HEAVY_FLAVOUR_MISS) ** 2),
            "near_collision": np.log(density),
            "same_collision": (self.collision[both] == parent).sum(axis=0),
            "stiff": np.clip(self.log_pt[both].min(axis=0), 0, 2),
            "flight": np.log(self.significance(pairs, parent)),
            "weighty": np.clip(np.log(pairs["mass"]), -0.5, 0.7),
            "far": np.log(np.maximum(r / 5, 1)),
        } | {name: n.sum(axis=0) for name, n in self._of_hits(both, pairs, slice(None)).items()}

    def of_passes(self, passes: Mapping[str, NDArray[Any]], vertices: Vertices) -> Columns:
        """For tracks that pass vertices, which have the column `v0` if they may be whole."""
        tracks, track, row = self.tracks, passes["track"], passes["vertex"]
        pt, slope = tracks["pt"][track].astype(float), np.sinh(tracks["eta"][track].astype(float))
        own = pt * np.array([np.cos(passes["phi"]), np.sin(passes["phi"]), slope])
        before = np.array([vertices[name][row] for name in ("px", "py", "pz")])
        after, mass = before + own, vertices["mass"][row]
        sizes = [np.sqrt((p**2).sum(axis=0)) + 1e-9 for p in (own, before)]
        energy = np.hypot(sizes[0], PION_MASS) + np.hypot(sizes[1], mass)
        new_mass = np.sqrt(np.maximum(energy**2 - (after**2).sum(axis=0), mass**2))
        x, y = vertices["x"][row] - self.beam.x, vertices["y"][row] - self.beam.y
        new_d0 = in_track_frame(x, y, np.arctan2(after[1], after[0]))[1]
        sigma_d0 = np.hypot(vertices["sigma_d0"][row], HEAVY_FLAVOUR_MISS / 5)
        first_track = vertices["tracks"][vertices.offsets[:-1]][row]
        return {
            "one": np.ones(len(row)),
            "chi2": _tail(passes["chi2"].astype(float)),
            "area": np.log(passes["area"].astype(float) + 1e-9),
            "radius": np.log1p(np.hypot(x, y)),
            "pt": self.log_pt[track],
            "on_beam": np.exp(-_tail(self.miss[track]) / 2),
            "displaced": np.log1p(self.miss[track]),
            "doubt": self.doubt[track],
            "angle": np.log(1.01 - (own * before).sum(axis=0) / sizes[0] / sizes[1]),
            "crowd": np.full(len(row), np.log1p(len(self.beam.z))),
            "v0": vertices["v0"][row],
            "mass": np.log(np.maximum(mass, 1)),
            "beyond_beauty": np.log(np.maximum(new_mass / HEAVIEST_HADRON, 1)),
            "pointing": _tail((new_d0 / sigma_d0) ** 2)
            - _tail((vertices["d0"][row] / sigma_d0) ** 2),
            "same_collision": self.collision[track] == self.collision[first_track],
        } | self._of_hits(track, vertices, row)

    def of_grown(self, decays: Vertices) -> Columns:
        """For pairs that have taken further tracks, with their `log_odds` and `evidence`."""
        own, sizes, r = decays["tracks"], decays["n_tracks"], self._radius(decays)
        return {
            "one": np.ones(len(decays)),
            "pair": np.clip(decays["log_odds"], -6, 6),
            "evidence": np.log1p(decays["evidence"]),
            "tracks": np.log(sizes),
            "chi2": _tail(decays["chi2"] / decays["ndf"]),
            "flight": np.log(np.minimum(self.significance(decays), _CLEAR_MISS**0.5)),
            "on_beam": decays.sum(np.exp(-_tail(self.miss[own]) / 2)) / sizes,
            "doubt": decays.sum(self.doubt[own]) / sizes,
            "sigma_z": decays.sum(np.log(self.tracks.covariance[own, 6].astype(float))) / sizes,
            "crowd": np.full(len(decays), np.log1p(len(self.beam.z))),
            "beyond_beauty": np.log(np.maximum(decays["mass"] / HEAVIEST_HADRON, 1)) / (1 + r**2),
        }

    def significance(self, vertices: Vertices, parent: NDArray[np.int64] | None = None) -> Floats:
        """The distance of each vertex from its collision, or else from the beam, over its error."""
        beam, parent = self.beam, self._parent(vertices)[0] if parent is None else parent
        flight = vertices.positions - [beam.x, beam.y, 0]
        flight[:, 2] -= beam.z_of(parent, vertices["z"])
        squared = (flight**2).sum(axis=1)
        variance = variance_along(flight.T, vertices["covariance"])
        variance += (flight[:, :2] ** 2).sum(axis=1) * beam.width**2
        variance += (flight[:, 2] * np.append(beam.sigma_z, 0)[parent]) ** 2
        return np.asarray(squared / np.sqrt(variance + 1e-30) + 1e-3)

    def _parent(self, vertices: Vertices) -> tuple[NDArray[np.int64], Floats]:
        """`Beam.nearest`, for decays that may have unseen daughters."""
        slope = vertices["pz"] / np.maximum(np.hypot(vertices["px"], vertices["py"]), 1e-9)
        spread = np.sqrt(vertices["sigma_z0"] ** 2 + HEAVY_FLAVOUR_MISS**2 * (1 + slope**2))
        return self.beam.nearest(vertices["z0"], spread)

    def _radius(self, vertices: Vertices) -> Floats:
        return np.asarray(np.hypot(vertices["x"] - self.beam.x, vertices["y"] - self.beam.y))

    def _of_hits(self, track: NDArray[Any], vertices: Vertices, row: Any) -> Columns:
        """Whether each track's hits start where its vertex lies, if they are known."""
        if self.passed is None or self.tracks.first_hit is None:
            return {}
        at = np.hypot(vertices["x"], vertices["y"])[row]
        margin = 2 * np.hypot(vertices["sigma_x"], vertices["sigma_y"])[row]
        return {
            "holes": (self.passed[:, track] > at + margin + 2).sum(axis=0),
            "early_hits": np.hypot(*self.tracks.first_hit[:2, track]) < at - margin - 1,
            "late": self.passed[0, track] > 0,
        }
