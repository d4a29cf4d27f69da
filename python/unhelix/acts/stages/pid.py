"""The sequencer stage that identifies tracks by the charge of their clusters."""

import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

import acts
import acts.arrow
import acts.examples
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from unhelix.acts.geometry.readout import centralMatter, defaultSensors
from unhelix.acts.stages.charge import (
    ClusterCharge,
    InputKeys,
    Inputs,
    clusterChargeOf,
    offerClusterCharge,
)
from unhelix.acts.stages.handles import Columns, eventColumn, readHandle, writeHandle
from unhelix.acts.stages.notes import notesOf
from unhelix.acts.stages.spacepoints import measurementIndices
from unhelix.acts.tables import momentumColumns, readCandidates, trackMeasurements, trackTableOf
from unhelix.errors import InputError
from unhelix.pid import Likelihood, collision_priors, path_length
from unhelix.pid.calibrate import CalibrationSettings, calibrate
from unhelix.pid.calibration import Calibration, Calibrations, calibrations_for, load_each, shipped
from unhelix.pid.hypotheses import SpeciesList
from unhelix.pid.priors import HADRONS, Priors
from unhelix.sensor import Sensor, get
from unhelix.storage.output import PathLike

#: The share of a detector's matter at eta = 0 in which a fit misses a slow particle's loss. Each is
#: set so that slow protons get their mass in the ODD, which has 6.2 g/cm2.
MATTER_SHARE = {"helix": 0.26, "acts": 0.47}
#: That matter grows as cosh^2(eta) up to this factor, at which tracks leave the barrel.
MOST_MATTER_GROWTH = 3.0

#: A track's helix, then the offsets and indices of its measurements.
Tracks = tuple[Columns, NDArray[Any], NDArray[Any]]


class DedxPid(acts.examples.IAlgorithm):
    """Writes an Arrow table with the columns of `Likelihood.score`, one row a track.

    It reads the tracks, the cluster charges and the sensors' orientations, and no truth.
    If no stage has simulated the charges, it has `charges` simulate those on its tracks.
    """

    def __init__(
        self,
        s: Any,
        charges: ClusterCharge,
        likelihood: Likelihood,
        *,
        tracks: str,
        trackTable: str,
        spacePoints: str | None,
        outputPid: str,
        collisions: bool,
        matter: float,
        hits: bool,
        level: Any,
    ) -> None:
        super().__init__("DedxPid", level)
        self.modules, self.likelihood = charges.modules, likelihood
        self.collisions, self.matter, self.hits = collisions, matter, hits
        self._simulation = None if charges.isAdded else (charges, Inputs(self, s, InputKeys()))
        if charges.isAdded:
            self._charges = readHandle(self, acts.arrow.ArrowTable, charges.outputCharges)
        self._tracks = readHandle(self, acts.arrow.ArrowTable, trackTable)
        self._points = spacePoints and readHandle(self, acts.SpacePointContainer, spacePoints)
        self._container: Any = (
            None if spacePoints else readHandle(self, acts.examples.ConstTrackContainer, tracks)
        )
        self._output = writeHandle(self, acts.arrow.ArrowTable, outputPid)

    def execute(self, context: Any) -> Any:
        store = context.eventStore
        table = self._tracks(store).as_table()
        helix, offsets, measurements = (
            _helix_tracks(table, self._points(store))
            if self._points
            else _acts_tracks(table, self._container(store))
        )
        charges = self._chargesOf(context, measurements)
        momentum = helix["pt"] * np.cosh(helix["eta"])
        error = momentum**2 * np.sqrt(np.abs(helix.pop("qop_variance")))
        track = np.arange(len(momentum)).repeat(np.diff(offsets))
        row = _rows(charges["measurement"], measurements)
        known = (row >= 0) & (momentum > 0)[track]
        row, track = row[known], track[known]

        module = self.modules.rows(charges["geometry_id"][row])
        path = path_length(
            {name: values[track] for name, values in helix.items()},
            self.modules.bending[module],
            self.modules.centre[module],
            self.modules.axes[module, 2],
            self.modules.thickness[module],
        )
        offsets = np.searchsorted(track, np.arange(len(momentum) + 1))
        charge, saturated = (charges[name][row] for name in ("charge", "saturated"))
        columns = self.likelihood.evaluate(
            offsets,
            charge,
            path,
            momentum,
            saturated=saturated,
            sensor=self.modules.kind[module],
            momentum_error=error,
            matter=self.matter * np.minimum(np.cosh(helix["eta"]) ** 2, MOST_MATTER_GROWTH),
            priors=collision_priors(helix["pt"], helix["eta"]) if self.collisions else None,
        )
        if self.hits:
            per_hit = {"hit_charge": charge, "hit_path": path, "hit_saturated": saturated}
            columns |= {k: pa.LargeListArray.from_arrays(offsets, v) for k, v in per_hit.items()}
        self._output(context, acts.arrow.ArrowTable.from_arrow(pa.record_batch(columns)))
        return acts.examples.ProcessCode.SUCCESS

    def _chargesOf(self, context: Any, measurements: NDArray[Any]) -> Columns:
        if self._simulation:
            charges, inputs = self._simulation
            return charges.columns(inputs, context, only=measurements)
        table = self._charges(context.eventStore).as_table()
        names = ("measurement", "geometry_id", "charge", "saturated")
        return {name: table[name].to_numpy() for name in names}


def _rows(keys: NDArray[Any], wanted: NDArray[Any]) -> NDArray[Any]:
    """Where each of `wanted` stands in `keys`, or -1, which is also the answer for -1."""
    rows = np.full(int(max(keys.max(initial=0), wanted.max(initial=0))) + 2, -1)
    rows[keys] = np.arange(len(keys))
    return rows[wanted]


def _numbers(values: NDArray[Any]) -> NDArray[np.float64]:
    return np.where(np.isfinite(values), values, 0).astype(np.float64)


def _acts_tracks(table: Any, container: Any) -> Tracks:
    """Read ACTS's track table. A track without parameters or curvature gets pt = 0."""
    names = ("d0", "z0", "phi", "theta", "qop")
    helix = {name: _numbers(eventColumn(table, name)) for name in names}
    helix |= momentumColumns(helix.pop("theta"), helix.pop("qop"))
    helix["qop_variance"] = _numbers(np.array(container.covariance).reshape(-1, 6, 6)[:, 4, 4])
    return helix, *trackMeasurements(table)


def _helix_tracks(table: Any, spacePoints: Any) -> Tracks:
    """Read the fast fit's table. The strips of stereo points are not looked up, and read -1."""
    fitted, names = readCandidates(table), ("pt", "eta", "phi", "d0", "z0", "charge")
    helix = {name: _numbers(getattr(fitted, name)) for name in names}
    covariance = fitted.covariance
    helix["qop_variance"] = (
        np.zeros(len(fitted)) if covariance is None else _numbers(covariance[:, 4, 4])
    )
    return helix, fitted.offsets, measurementIndices(spacePoints, upTo=sys.maxsize)[fitted.hits, 0]


@cache
def _calibrated(sensor: Sensor, field: float) -> Calibration:
    return calibrate(sensor, CalibrationSettings(clusters=2500, field=field))


def _calibrations(charges: ClusterCharge, geometry: Any, given: Calibrations) -> list[Calibration]:
    """One for each sensor. Those of sensors that were chosen for the user are made here."""
    offered, kinds = load_each(given), charges.modules.kinds
    known = (*offered, *shipped().values())
    if lacking := [kind for kind in kinds if all(each.differences(kind) for each in known)]:
        ours = defaultSensors(geometry).values()
        offered += [_calibrated(kind, abs(charges.field)) for kind in lacking if kind in ours]
    return calibrations_for(kinds, offered)


def addDedxPid(
    s: Any,
    trackingGeometry: Any,
    field: Any,
    *,
    tracks: str | None = None,
    spacePoints: str | None = None,
    sensors: Mapping[int, Sensor | PathLike] | None = None,
    calibrations: Calibrations = (),
    species: SpeciesList = HADRONS,
    priors: Priors | None = None,
    matter: float | None = None,
    seed: int = 42,
    hits: bool = False,
    outputPid: str = "dedx_pid",
    logLevel: Any = None,
) -> DedxPid:
    """Identify tracks by dE/dx.

    Unless the sequencer has cluster charges, those on the tracks are simulated here. The whole
    table `cluster_charges` is then added only for a later stage that reads it through `readHandle`.

    Args:
        tracks: the key of an ACTS track container; or, with the key of its `spacePoints`, that of
            the table of `addHelixTracking`. By default that table if there is one, else "tracks".
        sensors, seed: as for `addClusterCharge`.
        calibrations: for the sensors that have no shipped one. One that fits none is refused.
        species: the hypotheses, as for `Likelihood`.
        priors: {species: abundance}. By default, pions, kaons and protons are as common as in LHC
            collisions at the track's pT and eta; other sets of species are equally likely.
        matter: the g/cm2 at eta = 0 that a fit with the pion's mass gets wrong for slow kaons and
            protons: about those between the pixels and the middle of a track. 0 for no correction.
            By default it follows from the geometry.
        hits: also write the lists `hit_charge`, `hit_path` and `hit_saturated`.
    """
    if matter is not None and not 0 <= matter <= 100:
        raise InputError(f"matter must be between 0 and 100 g/cm2, got {matter}")
    charges, level = clusterChargeOf(s), acts.examples.defaultLogging(s, logLevel)()
    if charges is None:
        charges = offerClusterCharge(s, trackingGeometry, field, sensors, seed=seed, level=level)
    elif sensors is not None and {v: get(each) for v, each in sensors.items()} != charges.sensors:
        raise InputError("sensors differ from those of this sequencer's cluster charge stage")
    chosen = _calibrations(charges, trackingGeometry, calibrations)
    likelihood = Likelihood(chosen, species=species, priors=priors)

    if tracks is None:
        tracks, spacePoints = notesOf(s).defaultTracks
    if matter is None:
        matter = MATTER_SHARE["helix" if spacePoints else "acts"] * centralMatter(trackingGeometry)
    table = tracks if spacePoints else trackTableOf(s, tracks, f"{outputPid}_tracks", level=level)
    stage = DedxPid(
        s,
        charges,
        likelihood,
        tracks=tracks,
        trackTable=table,
        spacePoints=spacePoints,
        outputPid=outputPid,
        collisions=priors is None and set(likelihood.species) == set(HADRONS),
        matter=matter,
        hits=hits,
        level=level,
    )
    s.addAlgorithm(stage)
    return stage
