"""The sequencer stage that gives each pixel measurement its cluster charge."""

import warnings
from collections.abc import Mapping
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import acts
import acts.arrow
import acts.examples
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from unhelix.acts.geometry.modules import Modules
from unhelix.acts.geometry.readout import ODD_SENSORS, defaultSensors
from unhelix.acts.stages.followers import followersOf
from unhelix.acts.stages.handles import Columns, eventColumn, readHandle, writeHandle
from unhelix.acts.stages.notes import notesOf
from unhelix.acts.stages.simulated import HITS_MAP, MeasuredHits, addSimulationTables
from unhelix.detectors.geometry_id import pack
from unhelix.errors import InputError
from unhelix.sensor import ODD_SMART_PIXEL, Clusters, Sensor, get, simulate
from unhelix.species import PION_MASS
from unhelix.storage.output import PathLike

ODD_SMART_SENSORS = ODD_SENSORS | {17: ODD_SMART_PIXEL}

PROFILE_ROWS = 13
_EVERY_COLUMN = 2**20 + 1
_SUMMARY = {
    "charge": np.float32,
    "saturated": np.uint8,
    "size": np.uint16,
    "size_x": np.uint16,
    "size_y": np.uint16,
    "x": np.float32,
    "y": np.float32,
}


class InputKeys(NamedTuple):
    particles: str = "particles_simulated"
    hits: str = "simhits"
    map: str = HITS_MAP


class Inputs:
    """The handles by which a stage reads what cluster charges are simulated from."""

    def __init__(self, stage: Any, s: Any, keys: InputKeys) -> None:
        tables = addSimulationTables(s, keys.particles, keys.hits)
        self.hits = readHandle(stage, acts.examples.SimHitContainer, keys.hits)
        self.measured = MeasuredHits(stage, s, keys.map)
        self.hit_table = readHandle(stage, acts.arrow.ArrowTable, tables.hits)
        self.particles = readHandle(stage, acts.arrow.ArrowTable, tables.particles)


class ClusterCharge(acts.examples.IAlgorithm):
    """Simulates the sensors' response to the hits behind each measurement.

    It writes an Arrow table with one row for each measurement on `sensors`, in rising order.
    """

    def __init__(
        self,
        modules: Modules,
        sensors: Mapping[int, Sensor],
        *,
        outputCharges: str = "cluster_charges",
        seed: int,
        fatras: bool = True,
        profiles: bool = False,
        slices: bool = False,
        level: Any,
    ) -> None:
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed must be a whole number of at least 0, got {seed!r}")
        super().__init__("ClusterCharge", level)
        self.modules, self.sensors, self.field = modules, dict(sensors), modules.central_field
        self.outputCharges, self.seed, self.fatras = outputCharges, seed, fatras
        self.profiles = profiles
        self.slices = max(sensor.time_slices for sensor in modules.kinds) if slices else 0
        if slices and not self.slices:
            raise InputError("slices needs a sensor with time_slices, and none of these has any")
        self.isAdded = False

    def addTo(self, s: Any, keys: InputKeys) -> None:
        self._inputs = Inputs(self, s, keys)
        self._output = writeHandle(self, acts.arrow.ArrowTable, self.outputCharges)
        self.isAdded = True
        s.addAlgorithm(self)

    def execute(self, context: Any) -> Any:
        columns = self.columns(self._inputs, context)
        table = pa.record_batch({name: _arrow(values) for name, values in columns.items()})
        self._output(context, acts.arrow.ArrowTable.from_arrow(table))
        return acts.examples.ProcessCode.SUCCESS

    def columns(self, inputs: Inputs, context: Any, only: NDArray[Any] | None = None) -> Columns:
        """The columns of the table, or just the rows that it has for the measurements `only`."""
        store = context.eventStore
        hit_table = inputs.hit_table(store).as_table()
        module = self.modules.rows(_geometry_ids(hit_table))
        measurement, hit = inputs.measured(store, module >= 0)
        starts = np.diff(measurement, prepend=-1) != 0
        wanted = np.ones(len(hit), bool) if only is None else np.isin(measurement, only)
        kinds = self.modules.kind[module[hit]]
        crossings = self._crossings(inputs, store, hit_table, hit[wanted], module[hit[wanted]])

        cluster_module = module[hit[starts & wanted]]
        columns = {
            "measurement": measurement[starts & wanted].astype(np.uint32),
            "geometry_id": self.modules.geometry_id[cluster_module],
            **self._empty_columns(len(cluster_module)),
        }
        for kind, sensor in enumerate(self.modules.kinds):
            mine = kinds == kind
            entropy = np.random.SeedSequence([self.seed, context.eventNumber, kind])
            # Unwanted clusters stay, empty, so that the others keep their random numbers.
            passed = np.append(0, np.cumsum(wanted[mine]))
            clusters = simulate(
                sensor,
                None,
                **{name: values[mine[wanted]] for name, values in crossings.items()},
                fatras=self.fatras,
                offsets=passed[np.append(starts[mine], True)],
                slices=0 < self.slices == sensor.time_slices,
                seed=int(entropy.generate_state(1, np.uint64)[0]),
            )
            self._fill(columns, mine[starts & wanted], clusters, wanted[starts & mine])

        if (
            len(cluster_module) >= 20
            and np.count_nonzero(columns["charge"]) < len(cluster_module) / 2
        ):
            warnings.warn(
                "most clusters are below threshold: check the sensors' thresholds and, with "
                "fatras=False, that the hits have deposits",
                stacklevel=1,
            )
        return columns

    def _crossings(
        self, inputs: Inputs, store: Any, hit_table: Any, hit: NDArray[Any], module: NDArray[Any]
    ) -> Columns:
        """These hits in the frames of their sensors, as the arguments of `sensor.simulate`."""
        deposit, momentum = _deposits_and_momenta(inputs.hits(store), hit)
        deposit = np.maximum(deposit, 0)
        if self.fatras:  # its deposit is that of the surface's material, if interactions are on
            deposit = np.where(self.modules.silicon[module] & (deposit > 0), deposit, np.nan)
        position = np.column_stack([eventColumn(hit_table, f"true_{c}")[hit] for c in "xyz"])
        axes = self.modules.axes[module]
        x, y, _ = np.einsum("nij,nj->in", axes, position - self.modules.centre[module])
        px, py, pz = np.einsum("nij,nj->in", axes, momentum)
        size = np.maximum(np.sqrt(px**2 + py**2 + pz**2), 1e-9)
        pz = np.copysign(np.maximum(np.abs(pz), 1e-6 * size), pz)

        particles = inputs.particles(store).as_table()
        # The last entry is for hits whose particle is not on the whiteboard.
        mass = np.append(eventColumn(particles, "mass").astype(float), PION_MASS)
        charge = np.abs(np.append(eventColumn(particles, "charge").astype(float), 1))
        particle = eventColumn(hit_table, "particle_id")[hit].astype(np.int64)  # none wraps to -1
        return {
            "momentum": size,
            "mass": np.maximum(mass, 5e-4)[particle],
            "charge": np.where(charge > 0.1, charge, 1)[particle],
            "deposit": deposit,
            "x": x,
            "y": y,
            "cot_alpha": px / pz,
            "cot_beta": py / pz,
            "field": self.modules.field[module, 0],
            "field_y": self.modules.field[module, 1],
        }

    def _empty_columns(self, count: int) -> Columns:
        columns: Columns = {name: np.zeros(count, dtype) for name, dtype in _SUMMARY.items()}
        if self.profiles:
            columns["y_profile"] = np.zeros((count, PROFILE_ROWS), np.float32)
        if self.slices:
            columns["y_slices"] = np.zeros((count, self.slices * PROFILE_ROWS), np.float32)
        return columns

    def _fill(
        self, columns: Columns, rows: NDArray[np.bool_], clusters: Clusters, kept: NDArray[np.bool_]
    ) -> None:
        for name in _SUMMARY:
            columns[name][rows] = getattr(clusters, name)[kept]
        if self.profiles:
            columns["y_profile"][rows] = clusters.y_profile(PROFILE_ROWS, _EVERY_COLUMN)[kept]
        if clusters.pixel_slices is not None:
            sliced = clusters.y_profile(PROFILE_ROWS, _EVERY_COLUMN, slices=True)[kept]
            columns["y_slices"][rows] = sliced.reshape(-1, self.slices * PROFILE_ROWS)


def _arrow(values: NDArray[Any]) -> Any:
    if values.ndim == 1:
        return values
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def _geometry_ids(hit_table: Any) -> NDArray[np.uint64]:
    # Unless told otherwise, ACTS fills `detector` with the id's `extra` field.
    names = {
        "volume": "volume_id",
        "layer": "layer_id",
        "sensitive": "surface_id",
        "extra": "detector",
    }
    return pack(**{field: eventColumn(hit_table, name) for field, name in names.items()})


def _deposits_and_momenta(hits: Any, index: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any]]:
    """ACTS has no bulk access to these two. Its functions are looked up once, not for each hit."""
    wanted, item = np.bincount(index) > 0, acts.Vector4.__getitem__
    deposit = acts.examples.SimHit.depositedEnergy.fget
    momentum = acts.examples.SimHit.momentum4Before.fget
    values: list[float] = []
    for hit in compress(hits, wanted.tolist()):
        before = momentum(hit)
        values += deposit(hit), item(before, 0), item(before, 1), item(before, 2)
    rows = np.fromiter(values, float, len(values)).reshape(-1, 4)[np.cumsum(wanted)[index] - 1]
    return rows[:, 0], rows[:, 1:]


@lru_cache(maxsize=1)  # a long run sets its stages up again for each range of events
def _modules(trackingGeometry: Any, field: Any, sensors: Any, stated: bool) -> Modules:
    return Modules(trackingGeometry, field, dict(sensors), stated=stated)


def _stage(
    trackingGeometry: Any,
    field: Any,
    sensors: Mapping[int, Sensor | PathLike] | None,
    **options: Any,
) -> ClusterCharge:
    given = defaultSensors(trackingGeometry) if sensors is None else sensors
    by_volume = {volume: get(sensor) for volume, sensor in given.items()}
    modules = _modules(trackingGeometry, field, tuple(by_volume.items()), sensors is not None)
    return ClusterCharge(modules, by_volume, **options)


def offerClusterCharge(
    s: Any, trackingGeometry: Any, field: Any, sensors: Any, *, seed: int, level: Any
) -> ClusterCharge:
    """The stage with its defaults, which joins the sequencer only if its table finds a reader."""
    stage = _stage(trackingGeometry, field, sensors, seed=seed, level=level)
    followersOf(s).offer(stage.outputCharges, lambda: stage.addTo(s, InputKeys()))
    notesOf(s).clusterCharge = stage
    return stage


def clusterChargeOf(s: Any) -> ClusterCharge | None:
    """The stage that `addClusterCharge` added to this sequencer, if it did."""
    return notesOf(s).clusterCharge


def addClusterCharge(
    s: Any,
    trackingGeometry: Any,
    field: Any,
    *,
    sensors: Mapping[int, Sensor | PathLike] | None = None,
    seed: int = 42,
    fatras: bool = True,
    profiles: bool = False,
    slices: bool = False,
    inputSimHits: str = "simhits",
    inputParticles: str = "particles_simulated",
    inputMeasurementSimHitsMap: str = "measurement_simhits_map",
    outputCharges: str = "cluster_charges",
    logLevel: Any = None,
) -> ClusterCharge:
    """Simulate the cluster charge of each measurement on `sensors`. Add it after digitisation.

    Args:
        sensors: {volume id: sensor}; by default the ODD's pixel, scaled to the thickness of each
            pixel volume, or of every volume if none has pixels.
        fatras: the hits are FATRAS's. Set it to False for Geant4's, whose deposit is exact.
        profiles, slices: also write each cluster's y-profile, and that in time slices.
    """
    earlier = clusterChargeOf(s)
    if earlier is not None and earlier.outputCharges == outputCharges:
        raise InputError(
            f"this sequencer already writes {outputCharges}: call addClusterCharge or "
            "addClusterFilter once, and before addDedxPid"
        )
    stage = _stage(
        trackingGeometry,
        field,
        sensors,
        outputCharges=outputCharges,
        seed=seed,
        fatras=fatras,
        profiles=profiles,
        slices=slices,
        level=acts.examples.defaultLogging(s, logLevel)(),
    )
    stage.addTo(s, InputKeys(inputParticles, inputSimHits, inputMeasurementSimHitsMap))
    notesOf(s).clusterCharge = stage
    return stage
