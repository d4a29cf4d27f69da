"""From the records of simulate.cpp to clusters, and from those to the files of an event."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from benchmarks.geant4.primaries import MM_PER_NS
from unhelix.detectors.odd_layout import LONG_STRIPS, SYSTEMS, odd_sensors


def _record(scalars: str, vectors: str, more: str = "") -> np.dtype:
    shapes = zip((scalars, vectors, more), ((), (3,), ()), strict=True)
    return np.dtype([(name, "f8", shape) for names, shape in shapes for name in names.split()])


CROSSING = _record("event track sensor born_inside time deposit", "entry exit momentum")
PARTICLE = _record(
    "event track parent parent_pdg collision process pdg charge mass time",
    "vertex momentum end",
    "end_process x0 l0",
)
#: A sensor fires above a quarter of the most probable loss, in GeV for each mm of silicon.
THRESHOLD = 0.25 * 0.26e-3
MERGE_DISTANCE = 0.15  # mm
DELTA_RAY_DISTANCE = 5.0  # mm between the entries of a delta ray and of its parent
IONISATION = 2  # Geant4's subtype of the process
#: The resolution in mm along a long strip that its stereo partner gives.
STEREO_SIGMA = 3.5


@dataclass(frozen=True)
class Clusters:
    """The clusters of an event, and its charged primaries and other particles with a cluster."""

    lead: np.ndarray  #: the crossing that left the most charge in each
    uv: np.ndarray  #: the true centre on the sensor
    deposit: np.ndarray  #: GeV
    particles: np.ndarray  #: by collision, then by track: the order that ACTS gives them

    @property
    def sensors(self):
        return odd_sensors()[self.lead["sensor"].astype(int)]

    @property
    def owners(self) -> np.ndarray:
        return _rows(self.particles, self.lead["track"])

    def __getitem__(self, rows: np.ndarray) -> "Clusters":
        return Clusters(self.lead[rows], self.uv[rows], self.deposit[rows], self.particles)

    def place(self, uv: np.ndarray) -> np.ndarray:
        sensors = self.sensors
        return sensors.centre + uv[:, :1] * sensors.u + uv[:, 1:] * sensors.v


def _rows(particles: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    order = np.argsort(particles["track"])
    return order[np.searchsorted(particles["track"], tracks, sorter=order)]


def read_records(stems: list[Path]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each event's crossings and particles, with those of all these simulations overlaid."""
    records = [
        (np.fromfile(f"{stem}.crossings", CROSSING), np.fromfile(f"{stem}.particles", PARTICLE))
        for stem in stems
    ]
    for number in np.unique(records[0][1]["event"]):
        parts, last_track = [], 0
        for record in records:
            crossings, particles = (each[each["event"] == number] for each in record)
            crossings["track"] += last_track
            particles["track"] += last_track
            particles["parent"][particles["parent"] > 0] += last_track
            parts.append((crossings, particles))
            last_track = particles["track"].max()
        yield tuple(map(np.concatenate, zip(*parts, strict=True)))


def cluster(crossings: np.ndarray, particles: np.ndarray) -> Clusters:
    """Merge the crossings that touch, and keep what passes the threshold."""
    sensor = crossings["sensor"].astype(int)
    sensors, maker = odd_sensors()[sensor], particles[_rows(particles, crossings["track"])]
    axes = np.stack([sensors.u, sensors.v], axis=1)
    entry, leave = (
        np.einsum("nij,nj->ni", axes, crossings[end] - sensors.centre) for end in ("entry", "exit")
    )
    middle = (entry + leave) / 2

    def pairs(points: np.ndarray, within: float) -> np.ndarray:
        apart = np.column_stack([points, 1e3 * sensor])  # no pair spans two sensors
        return KDTree(apart).query_pairs(within, output_type="ndarray")

    # A delta ray born in the sensor adds its charge to its parent's crossing, and does not move it.
    near = pairs(entry, DELTA_RAY_DISTANCE)
    near = np.vstack([near, near[:, ::-1]])
    child, parent = near.T
    born = (crossings["born_inside"] > 0) & (maker["process"] == IONISATION)
    rays = near[born[child] & (maker["parent"][child] == crossings["track"][parent])]
    weight = crossings["deposit"].copy()
    weight[rays[:, 0]] = 0
    close = pairs(middle, MERGE_DISTANCE)
    links = np.vstack([rays, close[(weight[close] > 0).all(axis=1)]])
    graph = coo_array((np.ones(len(links)), links.T), (len(crossings),) * 2)
    _, label = connected_components(graph, directed=False)

    order = np.lexsort((-weight, label))
    lead = order[np.unique(label[order], return_index=True)[1]]
    uv = np.column_stack([np.bincount(label, weight * x) for x in middle.T])
    uv /= np.bincount(label, weight)[:, None]
    deposit = np.bincount(label, crossings["deposit"])
    fired = np.flatnonzero(deposit > THRESHOLD * sensors.thickness[lead])
    fired = fired[np.lexsort((uv[fired, 0], sensor[lead][fired]))]  # so the order tells nothing

    charged_primary = (particles["parent"] == 0) & (particles["charge"] != 0)
    kept = particles[np.isin(particles["track"], crossings["track"][lead[fired]]) | charged_primary]
    kept = kept[np.lexsort((kept["track"], kept["collision"]))]
    return Clusters(crossings[lead[fired]], uv[fired], deposit[fired], kept)


def _space_points(clusters: Clusters) -> Clusters:
    """A long-strip module gives one point if a particle fired both sides, so none is a ghost."""
    sensors, lead = clusters.sensors, clusters.lead
    long_strip = np.abs(sensors.volume - LONG_STRIPS.volume) <= 1
    back = long_strip & (sensors.sensitive % 2 == 0)
    module = (lead["sensor"].astype(int) - back) * 2**32 + lead["track"].astype(int)
    return clusters[~long_strip | (~back & np.isin(module, module[back]))]


def _columns(names: str, dtype: str, *values) -> dict[str, np.ndarray]:
    arrays = np.broadcast_arrays(*values)
    return {name: each.astype(dtype) for name, each in zip(names.split(), arrays, strict=True)}


def write_points(clusters: Clusters, stem: Path, number: int) -> None:
    """Smeared space points and particles in Parquet, as `unhelix find` reads them.

    `process` and `end_process` are Geant4's subtypes: 0 primary, 2 ionisation, 13 Compton,
    14 conversion, 91 left the world, 111 elastic, 121 inelastic, 201 decay. `edep` is in keV, and
    `t`, which is not smeared, in ns.
    """
    points, p = _space_points(clusters), clusters.particles
    sensors, sigma = points.sensors, np.empty_like(points.uv)
    for system in SYSTEMS:
        sigma[np.abs(sensors.volume - system.volume) <= 1] = (*system.smearing, STEREO_SIGMA)[:2]
    xyz = points.place(np.random.default_rng(number).normal(points.uv, sigma))
    ids = sensors.volume, sensors.layer, sensors.sensitive, points.lead["track"]
    hits = _columns("x y z t edep", "f4", *xyz.T, points.lead["time"], 1e6 * points.deposit)
    hits |= _columns("volume_id layer_id module_id particle_id", "i4", *ids)
    counts = np.bincount(points.owners, minlength=len(p))
    particles = {
        **_columns("particle_id particle_type q", "i4", p["track"], p["pdg"], p["charge"]),
        **_columns("vx vy vz px py pz", "f4", *p["vertex"].T, *p["momentum"].T),
        **_columns("nhits primary", "i4", counts, p["parent"] == 0),
        **_columns("parent_id parent_type", "i4", p["parent"], p["parent_pdg"]),
        **{name: p[name].astype("i4") for name in ("collision", "process", "end_process")},
        **_columns("end_r end_z", "f4", np.hypot(*p["end"].T[:2]), p["end"][:, 2]),
    }
    pyarrow.parquet.write_table(pa.table(hits), f"{stem}-hits.parquet")
    pyarrow.parquet.write_table(pa.table(particles), f"{stem}-particles.parquet")


def _barcodes(particles: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
    names = " ".join(f"particle_id_{part}" for part in ("pv", "sv", "part", "gen", "subpart"))
    p = particles[rows]
    return _columns(names, "i4", p["collision"] + 1, 0, rows + 1, p["parent"] > 0, 0)


def write_acts(clusters: Clusters, stem: Path) -> None:
    """Unsmeared hits and particles in CSV, as ACTS's readers take them: times are in mm."""
    clusters = clusters[np.lexsort((clusters.lead["time"], clusters.lead["track"]))]
    lead, p = clusters.lead, clusters.particles
    owners, momentum = clusters.owners, lead["momentum"]
    energy = np.hypot(np.linalg.norm(momentum, axis=1), p["mass"][owners])
    hits = {
        "geometry_id": clusters.sensors.geometry_id,
        **_barcodes(p, owners),
        **_columns("tx ty tz tt", "f4", *clusters.place(clusters.uv).T, MM_PER_NS * lead["time"]),
        **_columns("tpx tpy tpz te", "f4", *momentum.T, energy),
        **_columns("deltapx deltapy deltapz deltae", "f4", 0, 0, 0, -clusters.deposit),
        "index": np.arange(len(lead)) - np.searchsorted(lead["track"], lead["track"]),
    }
    particles = {
        **_barcodes(p, np.arange(len(p))),
        **_columns("particle_type process", "i4", p["pdg"], 0),
        **_columns("vx vy vz vt", "f4", *p["vertex"].T, MM_PER_NS * p["time"]),
        **_columns("px py pz m q", "f4", *p["momentum"].T, p["mass"], p["charge"]),
    }
    options = pyarrow.csv.WriteOptions(quoting_header="none")
    pyarrow.csv.write_csv(pa.table(hits), f"{stem}-hits.csv", options)
    pyarrow.csv.write_csv(pa.table(particles), f"{stem}-particles.csv", options)
