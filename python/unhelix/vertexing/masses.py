"""The mass of what decayed, under any hypothesis for its daughters."""

import numbers
from itertools import combinations_with_replacement, product
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.errors import InputError
from unhelix.species import ELECTRON_MASS, PION_MASS, mass_and_charge
from unhelix.vertexing.vertices import Columns, Vertices, covariance_of, variance_along

if TYPE_CHECKING:
    import awkward as ak

MOMENTA = ("track_px", "track_py", "track_pz")
_P = ("px", "py", "pz")
#: The covariance of a track's momentum if its vertex were known, and its gradient in the vertex.
_ERRORS = {
    f"track_cov_{_P[i]}_{_P[j]}": 3 * i + j for i, j in combinations_with_replacement(range(3), 2)
}
_GRADIENTS = tuple(f"track_d{p}_d{axis}" for p, axis in product(_P, "xyz"))
#: No hadron that flies is heavier than this many GeV, with its daughters taken for pions.
HEAVIEST_HADRON = 5.5
#: In GeV. The `particle` package takes longer to load than many events take to vertex.
PROTON_MASS = 0.938272
#: By PDG code: the column of the mass, the true mass, and how far off it may be, in GeV.
KNOWN_DECAYS = {
    310: ("mass", 0.497611, 0.02),
    3122: ("mass_lambda", 1.115683, 0.008),
    22: ("mass_ee", 0.0, 0.03),
}


def mass_of(decays: Vertices, masses: ArrayLike) -> NDArray[np.float64]:
    """The masses of the decays, given that of each of their tracks or one for all."""
    momenta = np.array([decays[name] for name in MOMENTA], dtype=float)
    energy = decays.sum(np.sqrt((momenta**2).sum(axis=0) + np.square(masses)))
    return np.asarray(np.sqrt(np.abs(energy**2 - (decays.sum(momenta) ** 2).sum(axis=0))))


def error_lists(covariance: NDArray[Any], per_vertex: NDArray[Any]) -> Columns:
    """The columns that `sigma_mass_of` needs, from the kernel's nine and nine numbers a track."""
    errors = {name: covariance[at::9].copy() for name, at in _ERRORS.items()}
    return errors | {name: per_vertex[at::9].copy() for at, name in enumerate(_GRADIENTS)}


def sigma_mass_of(decays: Vertices, masses: ArrayLike) -> NDArray[np.float64]:
    """The errors of `mass_of`, with the correlations that the common vertex gives the momenta."""
    momenta, rows = np.array([decays[name] for name in MOMENTA], dtype=float), decays.rows
    energies = np.sqrt((momenta**2).sum(axis=0) + np.square(masses))
    gradient = decays.sum(energies)[rows] * momenta / energies - decays.sum(momenta)[:, rows]
    gradient /= np.maximum(mass_of(decays, masses), 1e-6)[rows]
    own = variance_along(gradient, covariance_of(decays, _P, "track_cov"))
    per_vertex = np.array([decays[name] for name in _GRADIENTS]).reshape(3, 3, -1)
    shift = decays.sum((gradient[:, None] * per_vertex).sum(axis=0))
    return np.asarray(np.sqrt(decays.sum(own) + variance_along(shift, decays["covariance"])))


def known_decays(decays: Vertices, charges: NDArray[Any], points: NDArray[np.bool_]) -> Columns:
    """`mass_lambda`, `mass_ee` and `pdg`, for decays with a `mass` whose tracks have `charges`."""
    p2 = sum(decays[name] ** 2 for name in MOMENTA)
    # Unless a Lambda is nearly at rest, its proton is the faster daughter.
    fastest = p2 == np.repeat(np.maximum.reduceat(p2, decays.offsets[:-1]), decays["n_tracks"])
    masses = {
        "mass_lambda": mass_of(decays, np.where(fastest, PROTON_MASS, PION_MASS)),
        "mass_ee": mass_of(decays, ELECTRON_MASS),
    }
    columns = decays.columns | masses
    off = np.abs([(columns[name] - mass) / reach for name, mass, reach in KNOWN_DECAYS.values()])
    known = points & (decays["n_tracks"] == 2) & (decays.sum(charges) == 0) & (off.min(axis=0) < 1)
    pdg = np.where(known, np.array(list(KNOWN_DECAYS))[off.argmin(axis=0)], 0)
    antiparticle = (pdg == 3122) & (decays.sum(fastest * charges) < 0)
    return masses | {"pdg": np.where(antiparticle, -pdg, pdg).astype(np.int32)}


def _in_gev(species: str | int | float) -> float:
    if isinstance(species, str | int | np.integer):
        return float(mass_and_charge(species)[0])
    if not (isinstance(species, float | np.floating) and 0 <= species < np.inf):
        raise InputError(f"a daughter must be a name, a PDG code or a mass in GeV, got {species!r}")
    return float(species)


def _each_in_gev(masses: Any, like: "ak.Array") -> NDArray[np.float64]:
    """One mass for each entry of `like`, end to end, which has a list of tracks for each decay."""
    import awkward as ak

    sizes = np.asarray(ak.flatten(ak.num(like, axis=-1), axis=None), dtype=np.int64)
    if isinstance(masses, str | numbers.Real):
        return np.full(sizes.sum(), _in_gev(cast(float, masses)))

    def converted(each: Any) -> Any:
        return [*map(converted, each)] if isinstance(each, list | tuple) else _in_gev(each)

    if not isinstance(masses, ak.Array) or "float" not in str(masses.type):
        masses = ak.Array(converted(masses.tolist() if hasattr(masses, "tolist") else list(masses)))
    given = (
        np.asarray(ak.flatten(ak.num(masses, axis=-1), axis=None))
        if masses.ndim > 1
        else len(masses)
    )
    if (masses.ndim > 1 and np.shape(given) != sizes.shape) or np.any(given != sizes):
        raise InputError(
            "masses must hold one entry for each track of a decay, as one list for all decays or "
            f"one for each: the decays have {_some(sizes)} tracks, and the lists {_some(given)}"
        )
    flat = np.asarray(ak.flatten(masses, axis=None), dtype=float)
    if not (np.isfinite(flat) & (flat >= 0)).all():
        raise InputError("masses must be finite and not negative")
    return flat if masses.ndim > 1 else np.tile(flat, len(sizes))


def _some(sizes: Any) -> str:
    shown = np.ravel(sizes)[:6].tolist()
    return ", ".join(map(str, shown)) + ", ..." * (np.size(sizes) > len(shown)) if shown else "no"


def invariant_mass(
    decays: "ak.Array",
    positive: Any = None,
    negative: str | int | float | None = None,
    *,
    masses: Any = None,
) -> "ak.Array":
    """The mass of each decay, from its tracks' refitted momenta.

    A daughter is given as a name such as "muon", as a whole number for a PDG code, or as a float
    for a mass in GeV.

    Args:
        decays: What `Vertexer.decays` or `Vertexer.fit` returns, or the tree `secondary_vertices`.
        positive: What the positive tracks are. A list here is taken for `masses`.
        negative: What the negative ones are, if not the same.
        masses: In place of those two, what each track is, in the order of the decay's `tracks`: one
            list for all decays, a list for each, or one daughter for all tracks.

    Returns:
        In the layout of `decays`, the masses in GeV. Given `masses`, records of `mass` and
        `sigma_mass`, which is NaN for a file of release 0.1.
    """
    import awkward as ak

    if (positive is None) == (masses is None) or (masses is not None and negative is not None):
        raise InputError("give either the positive and negative daughters, or masses")
    if hasattr(positive, "__len__") and not isinstance(positive, str):
        return invariant_mass(decays, None, negative, masses=positive)
    fields = ak.fields(decays)
    if missing := [name for name in (*MOMENTA, "track_charge") if name not in fields]:
        raise InputError(f"decays need the column {missing[0]}, as those of Vertexer.decays have")
    if isinstance(decays, ak.Record):
        one = decays.layout.array[decays.layout.at : decays.layout.at + 1]
        return invariant_mass(ak.Array(one), positive, negative, masses=masses)[0]

    def flat(name: str) -> NDArray[Any]:
        return np.asarray(ak.flatten(decays[name], axis=None), dtype=float)

    sizes = ak.num(decays["track_charge"], axis=-1)
    offsets = np.append(0, np.cumsum(np.asarray(ak.flatten(sizes, axis=None)))).astype(np.int32)
    vertices = Vertices({}, offsets, {name: flat(name) for name in MOMENTA})

    def shaped(values: NDArray[Any]) -> "ak.Array":
        return ak.unflatten(values, ak.num(sizes)) if sizes.ndim > 1 else ak.Array(values)

    if masses is None:
        plus, minus = _in_gev(positive), _in_gev(positive if negative is None else negative)
        return shaped(mass_of(vertices, np.where(flat("track_charge") > 0, plus, minus)))
    each, sigma = _each_in_gev(masses, decays["track_charge"]), np.full(len(vertices), np.nan)
    if set(_GRADIENTS) <= set(fields):
        vertices.lists.update({name: flat(name) for name in (*_ERRORS, *_GRADIENTS)})
        if "covariance" in fields:
            covariance = flat("covariance").reshape(-1, 3, 3)
        else:
            covariance = covariance_of({k: flat(k) for k in fields if k.startswith("cov_")}, "xyz")
        sigma = sigma_mass_of(vertices.with_columns({"covariance": covariance}), each)
    return ak.zip({"mass": shaped(mass_of(vertices, each)), "sigma_mass": shaped(sigma)})
