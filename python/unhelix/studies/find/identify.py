"""Identify the tracks of `unhelix find` by the deposits of their hits.

Each range stores its hits' crossings. The likelihood is fitted as the ranges are merged, on the
first tracks, so that neither workers nor resuming change it.
"""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io.hits import HitFiles
from unhelix.io.tracks import under
from unhelix.pid.layers import Sensors, crossings
from unhelix.pid.sample import Sample
from unhelix.seeding.seeder import Seeder
from unhelix.studies.find.bunch import Bunch

if TYPE_CHECKING:
    from unhelix.pid.closure import Closure
    from unhelix.validation.report import Section

Arrays = dict[str, NDArray[Any]]

FITTED_TRACKS = 20_000
_PREFIX = "dedx."
_PER_TRACK = ("pt", "eta", "sigma_qop", "n_hits", "truth_pdg")


def wanted(pid: bool | None, hits: HitFiles, output_format: str, field: float) -> bool:
    """Whether to identify tracks. With `pid` None, that is done wherever it can be."""
    if pid and not field:
        raise InputError("pid needs the tracks' momenta, which a field of 0 T does not give")
    possible = bool(field) and len(hits) > 0 and hits.has_deposits() and output_format != "csv"
    if pid and not possible:
        raise InputError("pid needs hits with a deposit, such as edep, and ROOT or Parquet output")
    return possible and pid is not False


def describe(summary: Mapping[str, Any]) -> dict[str, str]:
    """What a job's summary says of identification, as lines of a table."""
    if "pid" in summary:
        from unhelix.pid import closure

        scope = {"dE/dx": f"fitted and tested on the first {summary['pid']['tracks']:,} tracks"}
        return scope | closure.describe(summary["pid"])
    return {"not identified": summary["pid_left_out"]} if "pid_left_out" in summary else {}


def hit_columns(bunch: Bunch, seeder: Seeder) -> Arrays:
    """What `Identifier` needs of each hit on a track, to be stored among the tracks' columns."""
    tracks = bunch.tracks
    x, y, z, deposit = (bunch.hits(name)[tracks.hits] for name in ("x", "y", "z", "deposit"))
    counts = np.diff(tracks.offsets)
    helix = {name: getattr(tracks, name).repeat(counts) for name in ("pt", "eta", "d0", "charge")}
    hits = crossings(seeder.detector, seeder.field, helix, np.hypot(x, y), z)
    return {_PREFIX + name: values for name, values in (hits | {"deposit": deposit}).items()}


class Identifier:
    """Swaps the `hit_columns` in a job's rows for the columns of `Likelihood.score`.

    Unless it is `required`, identification is left out where the tracks are too few or fail the
    closure test.
    """

    def __init__(self, layers: int, required: bool) -> None:
        self._layers, self._required = layers, required
        self._closure: Closure | None = None
        self._left_out = ""

    def __call__(self, parts: Iterator[Mapping[str, NDArray[Any]]]) -> Iterator[Arrays]:
        from unhelix.pid.closure import Closure
        from unhelix.pid.likelihood import Likelihood

        held, count = [], 0
        while count < FITTED_TRACKS and (part := next(parts, None)) is not None:
            held.append(part)
            count += len(part["pt"])
        first = {k: np.concatenate([part[k] for part in held])[:FITTED_TRACKS] for k in _PER_TRACK}
        for key in (key for key in held[0] if key.startswith(_PREFIX)):
            first[key] = np.concatenate([part[key] for part in held])[: first["n_hits"].sum()]
        try:
            sensors = Sensors.measure(under(_PREFIX, first), self._layers)
            sample = _sample(first, sensors)
            likelihood = Likelihood("silicon").fit_sample(sample, check=False)
            found = likelihood.score_sample(sample, check=False)
            unlabelled = Closure(likelihood, sample, found)
            if not self._required and (unlabelled.misleads() or not unlabelled.bulk_passes()):
                raise InputError(
                    "the deposits fail the closure test; --pid goes ahead all the same"
                )
            self._closure = Closure(likelihood, sample, found, first["truth_pdg"])
        except InputError as error:
            if self._required:
                raise
            self._left_out = str(error)
        for part in chain(held, parts):
            columns = {k: v for k, v in part.items() if not k.startswith(_PREFIX)}
            if self._closure:
                sample = _sample(part, sensors)
                sample.path[~np.isin(sample.group_of_hit(), list(likelihood.gains))] = 0
                columns |= likelihood.score_sample(sample, check=False)
            yield columns

    def summary(self) -> dict[str, Any]:
        """Of the tracks that were fitted."""
        if self._closure:
            return {"pid": self._closure.summary()}
        return {"pid_left_out": self._left_out} if self._left_out else {}

    def sections(self) -> list["Section"]:
        return self._closure.sections() if self._closure else []


def _sample(rows: Mapping[str, NDArray[Any]], sensors: Sensors) -> Sample:
    hits = under(_PREFIX, rows)
    momentum = rows["pt"].astype(float) * np.cosh(rows["eta"].astype(float))
    return Sample(
        np.append(0, np.cumsum(rows["n_hits"])),
        hits["deposit"].astype(float),
        sensors.path(hits),
        momentum,
        group=hits["layer"],
        labels=tuple(range(len(sensors.tilt))),
        momentum_error=rows["sigma_qop"] * momentum**2,
    )
