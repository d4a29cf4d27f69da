"""The stage between FATRAS and digitisation, which takes hits away and adds noise."""

from collections import deque
from collections.abc import Iterator
from itertools import compress
from typing import Any

import acts
import acts.arrow
import acts.examples
import numpy as np
from numpy.typing import NDArray

from unhelix.acts.chain.generated import GeneratedReader
from unhelix.acts.geometry.planes import Planes, planesOf
from unhelix.acts.settings import EventSettings
from unhelix.acts.stages.handles import eventColumn, readHandle, writeHandle
from unhelix.acts.stages.simulated import addSimulationTables
from unhelix.detectors.geometry_id import pack

#: FATRAS writes its hits under this key if the stage follows.
RAW_HITS = "fatras_simhits"
#: A noise hit has the charge of a fast particle that crosses the sensor head on, in GeV/mm.
NOISE_DEPOSIT = 2.7e-4
#: Sets this stage's random numbers apart from those of the event source.
_STREAM = 100


class HitStage(acts.examples.IAlgorithm):
    """Drops the hits that a particle leaves after its decay, of which FATRAS knows nothing, and
    applies the `inefficiency` and `noise` of the settings."""

    def __init__(self, s: Any, trackingGeometry: Any, settings: EventSettings) -> None:
        super().__init__("DecaysAndNoise", acts.logging.WARNING)
        self.settings = settings
        self.planes = planesOf(trackingGeometry) if settings.noise else None
        self._generated = GeneratedReader(self)
        self._hits = readHandle(self, acts.examples.SimHitContainer, RAW_HITS)
        tables = addSimulationTables(s, simHits=RAW_HITS)
        self._hit_table = readHandle(self, acts.arrow.ArrowTable, tables.hits)
        self._particles = readHandle(self, acts.arrow.ArrowTable, tables.particles)
        self._output = writeHandle(self, acts.examples.SimHitContainer, "simhits")

    def execute(self, context: Any) -> Any:
        store, key = context.eventStore, (context.eventNumber, _STREAM)
        seeds = np.random.SeedSequence(self.settings.seed, spawn_key=key).spawn(2)
        losses, noise = map(np.random.default_rng, seeds)
        table, particles = self._hit_table(store).as_table(), self._particles(store).as_table()
        decay_time = self._generated.columns(store, particles)["decay_time"]
        time = eventColumn(table, "time")
        real = time < decay_time[eventColumn(table, "particle_id").astype(np.int64)]
        kept = real & (losses.random(len(real)) >= self.settings.inefficiency)

        hits: Iterator[Any] = compress(self._hits(store), kept.tolist())
        if self.planes is not None:
            fields = {"volume": "volume_id", "layer": "layer_id", "sensitive": "surface_id"}
            ids = pack(**{field: eventColumn(table, name) for field, name in fields.items()})
            beside = np.flatnonzero(real).repeat(noise.poisson(self.settings.noise, real.sum()))
            sensor, position = _places(self.planes, ids[beside], noise)
            added = _noise_hits(self.planes[sensor], np.column_stack([position, time[beside]]))
            # The container is a sorted vector, and so slow to fill out of order.
            order = np.argsort(np.append(ids[kept], self.planes.geometry_id[sensor]), kind="stable")
            hits = map([*hits, *added].__getitem__, order.tolist())
        container = acts.examples.SimHitContainer()
        deque(map(container.insert, hits), maxlen=0)
        self._output(context, container)
        return acts.examples.ProcessCode.SUCCESS


def _places(
    planes: Planes, ids: NDArray[np.uint64], rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each geometry id, a sensor and a position, evenly over the area of the same layer."""
    layers = pack(volume=planes.volume, layer=planes.layer)
    first = np.searchsorted(layers, ids, side="right") - 1
    ends = np.searchsorted(layers, layers[first]), first + 1
    area = np.append(0, np.cumsum(planes.half_u.sum(axis=1) * planes.half_v))
    sensor = np.searchsorted(area, rng.uniform(*(area[end] for end in ends)), side="right") - 1
    chosen = planes[sensor]
    # A trapezoid is two triangles, each with its base at one end.
    low, high = chosen.half_u.T
    along = np.sqrt(rng.random(len(ids)))
    along = np.where(rng.uniform(0, low + high) < high, along, 1 - along)
    u = rng.uniform(-1, 1, len(ids)) * (low + along * (high - low))
    v = (2 * along - 1) * chosen.half_v
    return sensor, chosen.centre + u[:, None] * chosen.u + v[:, None] * chosen.v


def _noise_hits(planes: Planes, position: NDArray[np.float64]) -> Iterator[Any]:
    columns = (planes.geometry_id, position, planes.normal, NOISE_DEPOSIT * planes.thickness)
    nobody = acts.examples.SimBarcode()
    for sensor, at, normal, deposit in zip(*(column.tolist() for column in columns), strict=True):
        momenta = acts.Vector4(*normal, 1 + deposit), acts.Vector4(*normal, 1)
        yield acts.examples.SimHit(
            acts.GeometryIdentifier(sensor), nobody, acts.Vector4(*at), *momenta
        )
