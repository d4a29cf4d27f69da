"""Fitted tracks as the kernels take them, from whatever holds their columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unhelix._core import vertexing as kernel
from unhelix.errors import InputError
from unhelix.vertexing.vertices import covariance_of

Floats = NDArray[np.floating[Any]]

PARAMETERS = ("pt", "eta", "phi", "d0", "z0", "charge")
#: The parameters of the covariance, as our files name them; qop is q/p.
FITTED = ("d0", "z0", "phi", "theta", "qop")
#: Ten times the tracks of an event at pile-up 1000.
MAX_TRACKS = 300_000
#: No fit gives a number beyond these, and the kernels' arithmetic holds up to them.
_LOW = np.array([1e-3, -10, -100, -1e5, -1e5, -10], np.float32)[:, None]
_HIGH = np.array([1e12, 10, 100, 1e5, 1e5, 10], np.float32)[:, None]
_MAX_VARIANCE, _MAX_TIME = 1e12, 1e6
#: What stands in for a track that is left out. With no errors, no collision takes it.
_STAND_IN = np.array([1, 0, 0, 0, 0, 1], np.float32)[:, None]


def column(tracks: Any, name: str) -> Any:
    """A column of records, a mapping or `Candidates`; None if there is none."""
    return tracks.get(name) if isinstance(tracks, Mapping) else getattr(tracks, name, None)


def _numbers(tracks: Any, name: str) -> NDArray[np.float32]:
    values = column(tracks, name)
    if values is None and name == "covariance" and column(tracks, "cov_qop_qop") is not None:
        values = covariance_of(tracks, FITTED)
    if values is None:
        raise InputError(
            f"tracks need the column {name}: pass those of Seeder.fit, not of Seeder.find"
        )
    try:
        with np.errstate(over="ignore", under="ignore"):
            return np.asarray(values).astype(np.float32, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold real numbers, with none missing") from None


@dataclass(frozen=True)
class Tracks:
    parameters: NDArray[np.float32]  #: a row for each of `PARAMETERS`
    covariance: NDArray[np.float32]  #: (n, 25)
    sound: NDArray[np.bool_]  #: the others, as after a failed fit, are left out
    probability: NDArray[np.float32]
    times: NDArray[np.float32] | None  #: (2, n): t0 and its error in ns, which is 0 for no time
    bent: bool  #: Without a field, each track stands in as one of 1 GeV and charge 1.
    first_hit: Floats | None = None  #: (3, n), mm
    second_hit: Floats | None = None

    @classmethod
    def of(cls, tracks: Any, points: tuple[Any, ...] | None = None, bent: bool = True) -> Self:
        """One event's tracks, and the x, y and z that their `hits` index."""
        rows = [_numbers(tracks, name) for name in PARAMETERS]
        covariance, count = _numbers(tracks, "covariance"), rows[0].size
        for name, row in zip(PARAMETERS, rows, strict=True):
            if row.shape != (count,):
                raise InputError(f"{name} must have shape {(count,)}, got {row.shape}")
        if covariance.shape != (count, 5, 5) and (count or covariance.size):
            raise InputError(f"covariance must have shape {count, 5, 5}, got {covariance.shape}")
        if count > MAX_TRACKS:
            raise InputError(f"an event may have up to {MAX_TRACKS} tracks, got {count}")
        parameters, covariance = np.array(rows), covariance.reshape(count, 25)
        bent = bent and not (count and np.isnan(parameters[0]).all())
        if not bent:
            parameters[[0, 5]], covariance = 1, covariance.copy()
            covariance[:, 4::5] = covariance[:, 20:] = 0
            covariance[:, 24] = 1e-12
        sound = ((parameters > _LOW) & (parameters < _HIGH)).all(axis=0) & (parameters[5] != 0)
        if not np.abs(covariance).max(initial=0) < _MAX_VARIANCE:
            sound &= (np.abs(covariance) < _MAX_VARIANCE).all(axis=1)
        sound &= (covariance[:, ::6].T > 0).all(axis=0)
        if not sound.all():
            parameters = np.where(sound, parameters, _STAND_IN)
            covariance = np.where(sound[:, None], covariance, np.float32(0))
        known = column(tracks, "probability") is not None
        probability = _numbers(tracks, "probability") if known else np.ones(count, np.float32)
        hits = () if points is None else _first_hits(tracks, points, count)
        return cls(parameters, covariance, sound, probability, _times(tracks, count), bent, *hits)

    def __len__(self) -> int:
        return len(self.sound)

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self.parameters[PARAMETERS.index(name)])

    @cached_property
    def packed(self) -> kernel.Tracks:
        """The first argument of every kernel."""
        times = () if self.times is None else self.times.ravel()
        return kernel.Tracks(self.parameters.ravel(), self.covariance.ravel(), times, self.bent)


def _times(tracks: Any, count: int) -> NDArray[np.float32] | None:
    if column(tracks, "t0") is None:
        return None
    if column(tracks, "sigma_t0") is None:
        raise InputError("tracks that have t0 need its error too, as the column sigma_t0")
    t0, sigma = (_numbers(tracks, name) for name in ("t0", "sigma_t0"))
    if not t0.shape == sigma.shape == (count,):
        raise InputError(
            f"t0 and sigma_t0 must have shape {(count,)}, got {t0.shape}, {sigma.shape}"
        )
    t0, sigma = np.nan_to_num([t0, sigma], nan=np.inf)
    timed = (np.abs(t0) < _MAX_TIME) & (sigma > 1 / _MAX_TIME) & (sigma < _MAX_TIME)
    return np.where(timed, [t0, sigma], np.float32(0))


def _first_hits(tracks: Any, points: tuple[Any, ...], count: int) -> Floats:
    """The first two of each track: (2, 3, n)."""
    hits, offsets = column(tracks, "hits"), column(tracks, "offsets")
    if hits is None:
        raise InputError("tracks need the column hits, since x, y and z are given")
    if not count:
        return np.zeros((2, 3, 0))
    if offsets is None:
        import awkward as ak

        hits, offsets = np.asarray(ak.flatten(hits)), np.cumsum([0, *np.asarray(ak.num(hits))])
    if len(offsets) != count + 1 or np.diff(offsets).min() < 2:
        raise InputError(f"hits must list two points or more for each of the {count} tracks")
    first = hits[offsets[:-1] + np.arange(2)[:, None]]
    places = []
    for name, values in zip("xyz", map(np.asarray, points), strict=True):
        if values.ndim != 1 or not 0 <= first.min() <= first.max() < len(values):
            raise InputError(
                f"{name} must hold the points that the tracks were found in, up to hit "
                f"{first.max()}, got shape {values.shape}"
            )
        places.append(values[first])
    if not np.isfinite(places).all():
        raise InputError("x, y and z must be finite")
    return np.array(places, dtype=float).swapaxes(0, 1)
