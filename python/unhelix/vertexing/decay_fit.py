"""Tracks fitted to a common vertex, with all that follows from their refitted momenta."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix._core import vertexing as kernel
from unhelix.helix import in_track_frame
from unhelix.species import PION_MASS
from unhelix.vertexing.beam import Beam
from unhelix.vertexing.layers import Layers
from unhelix.vertexing.masses import (
    HEAVIEST_HADRON,
    MOMENTA,
    error_lists,
    known_decays,
    mass_of,
    sigma_mass_of,
)
from unhelix.vertexing.settings import VertexSettings
from unhelix.vertexing.terms import HEAVY_FLAVOUR_MISS
from unhelix.vertexing.tracks import Floats, Tracks
from unhelix.vertexing.vertices import Vertices, from_kernel, variance_along

#: A decay points back if its line of flight misses the beam by no more than this chi2.
MAX_POINTING_CHI2 = 36.0
#: It may be of charm or beauty if it lies within this many mm of the beam, and its line of flight
#: passes within this many.
HEAVY_FLAVOUR_RADIUS, HEAVY_FLAVOUR_D0 = 20.0, 1.0
#: These columns need momenta, and are NaN without a field.
_OF_MOMENTA = (
    "px",
    "py",
    "pz",
    "mass",
    "d0",
    "z0",
    "cos_pointing",
    "track_p",
    "track_cov",
    "track_dp",
)


@dataclass(frozen=True)
class DecayFit:
    """Fits decays among one event's tracks. Positions count from the line that those refer to."""

    tracks: Tracks
    beam: Beam
    layers: Layers
    magnet: kernel.Magnet
    settings: VertexSettings

    @property
    def inputs(self) -> tuple[kernel.Tracks, kernel.Magnet]:
        """The first two arguments of the kernels for decays."""
        return self.tracks.packed, self.magnet

    def groups(
        self, offsets: ArrayLike, members: ArrayLike, starts: ArrayLike = (), blurs: ArrayLike = ()
    ) -> Vertices:
        """Fit each group. Given `starts`, each member may miss its vertex by its blur in mm."""
        return self.described(kernel.fit(*self.inputs, offsets, members, starts, blurs))

    def described(self, found: Mapping[str, Any], *, errors: bool = True) -> Vertices:
        """What a kernel found, with the summed momentum, its line, and the mass as pions."""
        momenta = found["momenta"].reshape(-1, 3).T.copy()
        lists = dict(zip(MOMENTA, momenta, strict=True))
        if errors:
            lists |= error_lists(found["momentum_covariance"], found["momentum_per_vertex"])
        decays = from_kernel(found, lists)
        px, py, pz = decays.sum(momenta)
        d0, z0 = found["impact"].reshape(-1, 2).T
        variance_d0, variance_z0 = found["impact_variance"].reshape(-1, 2).T
        beam, slope = self.beam, pz / np.maximum(np.hypot(px, py), 1e-9)
        ahead, left = in_track_frame(beam.x, beam.y, np.arctan2(py, px))
        columns = {"px": px, "py": py, "pz": pz, "mass": mass_of(decays, PION_MASS)}
        columns |= {"d0": d0 - left, "z0": z0 + slope * ahead}
        columns["sigma_d0"] = np.sqrt(variance_d0 + beam.width**2)
        columns["sigma_z0"] = np.sqrt(variance_z0 + (slope * beam.width) ** 2)
        return decays.with_columns(columns)

    def points_back(self, decays: Vertices) -> NDArray[np.bool_]:
        return self._outward(decays) & (
            (decays["d0"] / decays["sigma_d0"]) ** 2 < MAX_POINTING_CHI2
        )

    def is_heavy_flavour(self, decays: Vertices) -> NDArray[np.bool_]:
        """Whether each decay lies, and flies, as one of charm or beauty from the beam may."""
        r = np.hypot(decays["x"] - self.beam.x, decays["y"] - self.beam.y)
        near = (r < HEAVY_FLAVOUR_RADIUS) & (np.abs(decays["d0"]) < HEAVY_FLAVOUR_D0)
        return np.asarray(near & self._outward(decays) & (decays["mass"] < HEAVIEST_HADRON))

    def completed(self, decays: Vertices) -> Vertices:
        """With the flight from the collision, the charges, and the other masses."""
        beam, points, near = self.beam, self.points_back(decays), self.is_heavy_flavour(decays)
        momentum = np.array([decays[name] for name in ("px", "py", "pz")])
        secant = _length(momentum) / _length(momentum[:2])
        spread = np.hypot(decays["sigma_z0"], near * HEAVY_FLAVOUR_MISS * secant)
        collision = beam.nearest(decays["z0"], spread)[0]
        # What does not point back is taken to come from the hardest collision.
        hardest = 0 if len(beam.z) else -1
        collision = np.where(points | (near & (collision >= 0)), collision, hardest)
        start_z = beam.z_of(collision, points * decays["z0"])
        flight = np.array([decays["x"] - beam.x, decays["y"] - beam.y, decays["z"] - start_z])
        length = _length(flight)
        unit = flight / length
        variance = variance_along(unit, decays["covariance"])
        variance += (unit[2] * np.append(beam.sigma_z, 0)[collision]) ** 2
        variance += (1 - unit[2] ** 2) * beam.width**2
        charges = (np.sign(self.tracks["charge"][decays["tracks"]]) * self.tracks.bent).astype(
            np.int32
        )
        columns = {
            "sigma_mass": sigma_mass_of(decays, PION_MASS),
            **known_decays(decays, charges, points),
            "charge": decays.sum(charges).astype(np.int32),
            "points_back": points,
            "collision": collision.astype(np.int32),
            "flight": length,
            "sigma_flight": np.sqrt(variance),
            "cos_pointing": (unit * momentum).sum(axis=0) / _length(momentum),
            "in_material": self.layers.in_material(
                np.hypot(decays["x"] + self.settings.beam_x, decays["y"] + self.settings.beam_y),
                decays["z"],
            ),
        }
        columns, lists = decays.columns | columns, decays.lists | {"track_charge": charges}
        if not self.tracks.bent:
            for each in (columns, lists):
                unknown = [k for k in each if k.removeprefix("sigma_").startswith(_OF_MOMENTA)]
                each |= {name: np.full(len(each[name]), np.nan) for name in unknown}
        return Vertices(columns, decays.offsets, lists)

    def _outward(self, decays: Vertices) -> NDArray[np.bool_]:
        x, y = decays["x"] - self.beam.x, decays["y"] - self.beam.y
        return np.asarray((x * decays["px"] + y * decays["py"] > 0) & self.tracks.bent)


def _length(vectors: Floats) -> Floats:
    """Never zero, so safe to divide by."""
    return np.asarray(np.maximum(np.sqrt((vectors**2).sum(axis=0)), 1e-12))
