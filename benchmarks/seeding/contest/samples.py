"""The detectors and the simulated events that seeders are compared on."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import acts
import acts.examples
import numpy as np

from benchmarks import geant4
from benchmarks.geant4 import in_acts
from benchmarks.geant4.primaries import MUON_COLLISION
from unhelix.acts import EventSettings, addSimulation, gaussianSmearing, getOpenDataDetector
from unhelix.acts.chain.sequencer import makeSequencer
from unhelix.acts.geometry.odd import oddDigitization
from unhelix.acts.stages.handles import Columns
from unhelix.validation import hits_per_particle

FIELD = 2.0  # T
#: The widths of ACTS's own smearing for its GenericDetector, in mm, by the barrels' volume ids.
GENERIC_SMEARING = {8: (0.0144, 0.0144), 13: (0.0231, 0.346), 17: (0.0346, 3.118)}
V0S = (310, 3122)  # K0S and Lambda
DECAY = 201  # Geant4's subtype of the process


@dataclass(frozen=True, eq=False)
class Tracker:
    detector: Any  #: owns the geometry's sensors
    digitization: Any = None

    @property
    def geometry(self) -> Any:
        return self.detector.trackingGeometry()

    @property
    def field(self) -> Any:
        return acts.ConstantBField(acts.Vector3(0, 0, FIELD * acts.UnitConstants.T))

    def sequencer(self, settings: EventSettings, events: int, threads: int = 1) -> Any:
        """A sequencer that has simulated the events with FATRAS, and digitised them."""
        s = makeSequencer(events, numThreads=threads, trapFpes=False)
        addSimulation(s, self.geometry, self.field, settings, digitizationConfigs=self.digitization)
        return s


@cache
def odd_tracker() -> Tracker:
    return Tracker(getOpenDataDetector(), oddDigitization())  # GridTriplet cuts on the hits' times


@cache
def generic_tracker() -> Tracker:
    widths = {v + end: sigmas for v, sigmas in GENERIC_SMEARING.items() for end in (-1, 0, 1)}
    detector = acts.examples.GenericDetector(logLevel=acts.logging.ERROR)
    return Tracker(detector, gaussianSmearing(widths))


@dataclass(frozen=True)
class Points:
    """An event outside ACTS."""

    xyz: np.ndarray  #: (3, n)
    owners: np.ndarray  #: the row of each point's particle, or -1
    #: pt, eta and n_points, and the marks `primary`, `displaced` (an added muon) and `v0_daughter`.
    particles: Columns

    def keep(self, rows: np.ndarray) -> "Points":
        """Only these points. The same particles count as before."""
        return Points(np.ascontiguousarray(self.xyz[:, rows]), self.owners[rows], self.particles)

    def recounted(self) -> "Points":
        """Particles now count by how many of these points are theirs."""
        particles = {k: column for k, column in self.particles.items() if k != "n_measurements"}
        particles["n_points"] = hits_per_particle(self.owners, len(particles["pt"]))
        return Points(self.xyz, self.owners, particles)


@dataclass(frozen=True)
class Fatras:
    tracker: Tracker
    settings: EventSettings

    def sequencer(self, events: int) -> Any:
        """Its first event, one more than asked for, is to warm up on."""
        return self.tracker.sequencer(self.settings, events + 1)

    def describe(self, number: int, particles: Columns) -> Columns:
        """Complete what ACTS knows of an event's particles."""
        return particles | {
            "primary": ~particles["displaced"] & ~particles["strange"],
            "v0_daughter": np.isin(np.abs(particles["parent_pdg"]), V0S),
        }


@dataclass(frozen=True)
class Geant4:
    """A cached sample of the ODD, as `points` or with the methods of `Fatras`."""

    sample: str
    seed: int

    @property
    def tracker(self) -> Tracker:
        return odd_tracker()

    @cached_property
    def points(self) -> list[Points]:
        """With one true point for each long-strip module: it does not slide, and has no ghost."""
        return [
            Points(np.array([hits[axis] for axis in "xyz"]), hits["particle"], _kinds(particles))
            for hits, particles in geant4.events(self.sample, self.seed)
        ]

    def sequencer(self, events: int) -> Any:
        geometry = self.tracker.geometry
        return in_acts.sequencer(geometry, self.sample, self.seed, events, warm_up=True)

    def describe(self, number: int, particles: Columns) -> Columns:
        known = self.points[number].particles
        np.testing.assert_allclose(particles["pt"], known["pt"], rtol=1e-3, atol=1e-6)
        return particles | known


def _kinds(particles: Columns) -> Columns:
    pt = np.hypot(particles["px"], particles["py"])
    primary, added = particles["primary"] > 0, particles["collision"] == MUON_COLLISION
    of_v0 = np.isin(np.abs(particles["parent_type"]), V0S)
    return {
        "pt": pt,
        "eta": np.arcsinh(particles["pz"] / np.maximum(pt, 1e-9)),
        **{name: particles[name] for name in ("vx", "vy", "vz")},
        "charge": particles["q"],
        "n_points": particles["nhits"],
        "primary": primary & ~added,
        "displaced": primary & added,
        "v0_daughter": of_v0 & (particles["process"] == DECAY),
    }
