"""One event, as every reader of hit files gives it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhelix.io.location import Location
from unhelix.io.measurements import KEYS
from unhelix.storage.output import PathLike

UNITS = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
#: The id of no particle, as -1 is read.
NOISE = np.uint64(2**64 - 1)


@dataclass(frozen=True)
class Truth:
    """The particles that left hits in one event."""

    particle: NDArray[np.intp]  #: for each hit, its particle's row, or -1 for noise
    n_particles: int
    #: Those of px, py, pz (GeV), vx, vy, vz (mm), charge and pdg that a particle file gives, NaN
    #: for a particle that it omits. Empty without such a file.
    particles: dict[str, NDArray[np.float64]]
    weight: NDArray[Any] | None  #: of each hit in the TrackML score
    particle_id: NDArray[np.uint64]  #: the file's own, of each particle
    parent_id: NDArray[np.uint64] | None = None  #: and of its parent, or 2^64 - 1


@dataclass(frozen=True)
class Event:
    """The hits of one event, in mm."""

    event_id: int
    path: Location
    x: NDArray[Any]
    y: NDArray[Any]
    z: NDArray[Any]
    hit_id: NDArray[np.uint64]  #: the file's own, or else the row within the event, from 0
    #: Ids of the hits that cannot be used: they have no position, or lie outside the detector.
    left_out: NDArray[np.uint64]
    volume: NDArray[Any] | None  #: in EDM4hep, the number of the hit's collection
    layer: NDArray[Any] | None
    truth: Truth | None
    deposit: NDArray[Any] | None = None  #: the energy that each hit left in its sensor, in GeV
    #: Each hit's own errors in mm and their tilt in rad, as the finder takes them. NaN stands for
    #: the layer's own, and a column is None if no hit has a value in it.
    sigma_u: NDArray[np.float32] | None = None
    sigma_v: NDArray[np.float32] | None = None
    angle: NDArray[np.float32] | None = None
    t: NDArray[np.float32] | None = None  #: in ns, and only where it has an error
    sigma_t: NDArray[np.float32] | None = None
    outside: tuple[str, ...] = ()  #: the EDM4hep collections that lie wholly outside the detector

    @property
    def measurements(self) -> dict[str, NDArray[np.float32]]:
        """The errors and times that there are: `seeder.fit(x, y, z, **event.measurements)`."""
        return {key: values for key in KEYS if (values := getattr(self, key)) is not None}


@dataclass(frozen=True)
class Reading:
    """How the user wants files read: see `HitFiles`."""

    columns: Mapping[str, str] = field(default_factory=dict)
    tree: str | None = None
    unit: str = "mm"
    sensors: PathLike | None = None
    collections: tuple[str, ...] = ()
    time_resolution: float | None = None
    extent: tuple[float, float] | None = None  #: the detector's largest r and |z|, if it is known


class Wanted(NamedTuple):
    """What to read besides positions and ids."""

    labels: bool = False
    truth: bool = False
    deposits: bool = False
