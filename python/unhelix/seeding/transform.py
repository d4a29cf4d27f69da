"""The unraveling transform, and the sparse histogram in which a helix is a peak.

A helix is (xc + r cos a, yc + r sin a, z) with a = -nu (z - z0) / r. Lengths are in mm.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix._core import paper
from unhelix.errors import InputError
from unhelix.helix import centre, curvature_of
from unhelix.settings import Settings, setting

Floats = NDArray[np.float64]

LARGEST = 1e12


@dataclass(frozen=True)
class _Axis(Settings):
    xc: float = setting(0.0, "x of the helix axis", unit="mm", within=(-LARGEST, LARGEST))
    yc: float = setting(0.0, "y of the helix axis", unit="mm", within=(-LARGEST, LARGEST))
    nu: float = setting(0.0, "transverse arc per unit of z", within=(-LARGEST, LARGEST))


@dataclass(frozen=True)
class _Binning(Settings):
    delta_r: float = setting(0.0, "bin width in R", unit="mm", within=(1e-9, math.inf))
    delta_l: float = setting(0.0, "bin width in L", unit="mm", within=(1e-9, math.inf))
    min_hits: int = setting(7, "least hits in a peak", within=(1, 10**9))


def helix_axis(
    *, pt: ArrayLike, eta: ArrayLike, phi: ArrayLike, d0: ArrayLike, charge: ArrayLike, field: float
) -> dict[str, Floats]:
    """The xc, yc and nu of tracks, from their perigee. nu is infinite at eta = 0.

    `pt` is in GeV, `phi` in rad, `field` in T, and `d0`, xc and yc in mm.
    """
    pt, eta, phi, d0, charge = (np.asarray(v, dtype=float) for v in (pt, eta, phi, d0, charge))
    xc, yc = centre(phi, d0, curvature_of(pt, charge, field))
    with np.errstate(divide="ignore"):
        nu = np.sign(charge * field) / np.sinh(eta)
    return {"xc": xc, "yc": yc, "nu": nu}


def unravel(
    x: ArrayLike, y: ArrayLike, z: ArrayLike, *, xc: float, yc: float, nu: float
) -> tuple[Floats, Floats]:
    """Turn each hit about the axis at (xc, yc) by nu z / R, and return its (R, L).

    R is the distance from the axis, and L the arc from the +x direction. All hits of a helix with
    this axis and nu land on R = r and L = nu z0, however many turns it makes. L has the period
    2 pi R; it is cut near +-pi R where the hits leave the widest gap, so that no peak is split.

    Positions, R and L are in mm. |nu| is 1 / |sinh eta|, with the sign of charge x field x eta.
    """
    _Axis(*map(float, (xc, yc, nu)))
    x, y, z = as_columns(x=x, y=y, z=z)
    return paper.unravel(x, y, z, xc, yc, nu)


def as_columns(**columns: ArrayLike) -> list[Floats]:
    """Convert the hits of one event to arrays of one shape."""
    arrays = [np.asarray(column, dtype=float) for column in columns.values()]
    if len({each.shape for each in arrays}) > 1:
        shapes = ", ".join(str(each.shape) for each in arrays)
        raise InputError(f"{', '.join(columns)} must have the same length, got shapes {shapes}")
    return arrays


class Bins(NamedTuple):
    offsets: NDArray[np.int64]  #: bin i holds `hits[offsets[i]:offsets[i + 1]]`
    hits: NDArray[np.int64]
    R: Floats  #: the centre of each bin
    L: Floats
    occupied: int  #: the number of bins with any hit, listed or not


def bin_hits(
    R: ArrayLike, L: ArrayLike, *, delta_r: float, delta_l: float, min_hits: int = 7
) -> Bins:
    """As `peaks`, in plain arrays."""
    _Binning(delta_r, delta_l, min_hits)
    R, L = as_columns(R=R, L=L)
    return Bins(*paper.bin_hits(R, L, delta_r, delta_l, min_hits))


def peak_records(offsets: NDArray[np.int64], hits: NDArray[np.int64], **columns: Floats) -> Any:
    """Awkward records of `hits`, their `count`, and `columns`."""
    import awkward as ak

    count = np.diff(offsets)
    return ak.zip({"hits": ak.unflatten(hits, count), "count": count} | columns, depth_limit=1)


def peaks(R: ArrayLike, L: ArrayLike, *, delta_r: float, delta_l: float, min_hits: int = 7) -> Any:
    """List the bins of `delta_r` by `delta_l` that hold at least `min_hits` unraveled hits.

    The hits are sorted by bin number, so memory is proportional to the hits however fine the bins.
    Edges lie at whole multiples of the widths. Returns awkward records of hits (indices), count,
    and the bin's centre R and L.
    """
    bins = bin_hits(R, L, delta_r=delta_r, delta_l=delta_l, min_hits=min_hits)
    return peak_records(bins.offsets, bins.hits, R=bins.R, L=bins.L)
