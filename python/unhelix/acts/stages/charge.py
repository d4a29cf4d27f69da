"""The sequencer stage that gives each pixel measurement its cluster charge."""

import warnings
from collections.abc import Mapping
from itertools import chain, compress, islice
from operator import attrgetter, itemgetter
from typing import Any

import acts
import acts.arrow
import acts.examples
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from unhelix.acts.geometry.modules import Modules
from unhelix.acts.geometry.readout import ODD_SENSORS, defaultSensors
from unhelix.acts.stages.handles import Columns, eventColumn, readHandle, writeHandle
from unhelix.acts.stages.notes import notesOf
from unhelix.acts.tables import addSimulationTables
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


class ClusterCharge(acts.examples.IAlgorithm):
    """Simulates the sensors' response to the hits behind each measurement.

    It writes an Arrow table with one row for each measurement on `sensors`, in rising order.
    """

    def __init__(
        self,
        modules: Modules,
        sensors: Mapping[int, Sensor],
        inputs: Mapping[str, str],
        *,
        outputCharges: str,
        seed: int,
        fatras: bool,
        profiles: bool,
        slices: bool,
        level: Any,
    ) -> None:
        super().__init__("ClusterCharge", level)
        self.modules, self.sensors, self.field = modules, dict(sensors), modules.central_field
        self.outputCharges, self.seed, self.fatras = outputCharges, seed, fatras
        self.profiles = profiles
        self.slices = max(sensor.time_slices for sensor in modules.kinds) if slices else 0
        if slices and not self.slices:
            raise InputError("slices needs a sensor with time_slices, and none of these has any")
        self._hits = readHandle(self, acts.examples.SimHitContainer, inputs["hits"])
        self._map = readHandle(self, acts.examples.MeasurementSimHitsMap, inputs["map"])
        self._hit_table = readHandle(self, acts.arrow.ArrowTable, inputs["hit_table"])
        self._particles = readHandle(self, acts.arrow.ArrowTable, inputs["particle_table"])
        self._output = writeHandle(self, acts.arrow.ArrowTable, outputCharges)

    def execute(self, context: Any) -> Any:
        store = context.eventStore
        hit_table = self._hit_table(store).as_table()
        module = self.modules.rows(_geometry_ids(hit_table))
        measurement, hit = _measured_hits(self._map(store), module >= 0)
        crossings = self._crossings(store, hit_table, hit, module[hit])

        starts = np.diff(measurement, prepend=-1) != 0
        cluster_module = module[hit[starts]]
        columns = {
            "measurement": measurement[starts].astype(np.uint32),
            "geometry_id": self.modules.geometry_id[cluster_module],
            **self._empty_columns(len(cluster_module)),
        }
        for kind, sensor in enumerate(self.modules.kinds):
            mine = self.modules.kind[module[hit]] == kind
            entropy = np.random.SeedSequence([self.seed, context.eventNumber, kind])
            clusters = simulate(
                sensor,
                None,
                **{name: values[mine] for name, values in crossings.items()},
                fatras=self.fatras,
                offsets=np.flatnonzero(np.append(starts[mine], True)),
                slices=0 < self.slices == sensor.time_slices,
                seed=int(entropy.generate_state(1, np.uint64)[0]),
            )
            self._fill(columns, self.modules.kind[cluster_module] == kind, clusters)

        if (
            len(cluster_module) >= 20
            and np.count_nonzero(columns["charge"]) < len(cluster_module) / 2
        ):
            warnings.warn(
                "most clusters are below threshold: check the sensors' thresholds and, with "
                "fatras=False, that the hits have deposits",
                stacklevel=1,
            )
        table = pa.record_batch({name: _arrow(values) for name, values in columns.items()})
        self._output(context, acts.arrow.ArrowTable.from_arrow(table))
        return acts.examples.ProcessCode.SUCCESS

    def _crossings(
        self, store: Any, hit_table: Any, hit: NDArray[Any], module: NDArray[Any]
    ) -> Columns:
        """These hits in the frames of their sensors, as the arguments of `sensor.simulate`."""
        deposit, momentum = _deposits_and_momenta(self._hits(store), hit)
        deposit = np.maximum(deposit, 0)
        if self.fatras:  # its deposit is that of the surface's material, if interactions are on
            deposit = np.where(self.modules.silicon[module] & (deposit > 0), deposit, np.nan)
        position = np.column_stack([eventColumn(hit_table, f"true_{c}")[hit] for c in "xyz"])
        axes = self.modules.axes[module]
        x, y, _ = np.einsum("nij,nj->in", axes, position - self.modules.centre[module])
        px, py, pz = np.einsum("nij,nj->in", axes, momentum)
        size = np.maximum(np.sqrt(px**2 + py**2 + pz**2), 1e-9)
        pz = np.copysign(np.maximum(np.abs(pz), 1e-6 * size), pz)

        particles = self._particles(store).as_table()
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

    def _fill(self, columns: Columns, rows: NDArray[np.bool_], clusters: Clusters) -> None:
        for name in _SUMMARY:
            columns[name][rows] = getattr(clusters, name)
        if self.profiles:
            columns["y_profile"][rows] = clusters.y_profile(PROFILE_ROWS, _EVERY_COLUMN)
        if clusters.pixel_slices is not None:
            sliced = clusters.y_profile(PROFILE_ROWS, _EVERY_COLUMN, slices=True)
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


def _measured_hits(hit_map: Any, wanted: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The (measurement, hit) pairs of the wanted hits, as two rows.

    Both count module by module, so the rest of the map need not be read once they are passed.
    """
    last, pairs = np.flatnonzero(wanted).max(initial=-1), iter(hit_map)
    blocks = [np.empty((0, 2), np.int64)]
    while (block := np.fromiter(chain.from_iterable(islice(pairs, 2048)), np.int64)).size:
        blocks.append(block.reshape(-1, 2))
        if blocks[-1][:, 1].min() > last:
            break
    table = np.concatenate(blocks)
    return table[wanted[table[:, 1]]].T


def _deposits_and_momenta(hits: Any, index: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any]]:
    """ACTS has no bulk access to these two. The iterators keep the loop out of the interpreter."""
    wanted = np.bincount(index) > 0
    chosen = list(compress(hits, wanted.tolist()))
    deposit = np.fromiter(map(attrgetter("depositedEnergy"), chosen), float, len(chosen))
    vectors = map(itemgetter(0, 1, 2), map(attrgetter("momentum4Before"), chosen))
    momentum = np.fromiter(chain.from_iterable(vectors), float, 3 * len(chosen)).reshape(-1, 3)
    row = np.cumsum(wanted)[index] - 1
    return deposit[row], momentum[row]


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
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number of at least 0, got {seed!r}")
    earlier = clusterChargeOf(s)
    if earlier is not None and earlier.outputCharges == outputCharges:
        raise InputError(
            f"this sequencer already writes {outputCharges}: call addClusterCharge or "
            "addClusterFilter once, and before addDedxPid"
        )
    given = defaultSensors(trackingGeometry) if sensors is None else sensors
    by_volume = {volume: get(sensor) for volume, sensor in given.items()}
    level = acts.examples.defaultLogging(s, logLevel)()
    inputs = {"hits": inputSimHits, "map": inputMeasurementSimHitsMap}
    inputs |= {name: f"{outputCharges}_{name}" for name in ("hit_table", "particle_table")}
    stage = ClusterCharge(
        Modules(trackingGeometry, field, by_volume, stated=sensors is not None),
        by_volume,
        inputs,
        outputCharges=outputCharges,
        seed=seed,
        fatras=fatras,
        profiles=profiles,
        slices=slices,
        level=level,
    )
    addSimulationTables(s, inputParticles, inputSimHits, f"{outputCharges}_", level)
    s.addAlgorithm(stage)
    notesOf(s).clusterCharge = stage
    return stage
