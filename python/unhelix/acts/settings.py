"""What the standard chain simulates and how it reconstructs it. This module needs no ACTS."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from unhelix.detectors.acceptance import Acceptance, acceptance
from unhelix.detectors.model import Detector
from unhelix.errors import InputError
from unhelix.seeding.settings import SeederSettings
from unhelix.settings import Settings, setting
from unhelix.validation.matching import LEAST_MEASUREMENTS, MAX_ETA

#: By default, collisions hand on their charged particles above this pT, in GeV.
LEAST_PARTICLE_PT = 0.15
_CODES = (-(2**31) + 1, 2**31 - 1)

#: The timed stages that are Pythia's or ACTS's own code. With the filter on, the second
#: reconstruction's stages have the same names after "unfiltered ".
_RECONSTRUCTION = (
    "space points",
    "triplet seeding",
    "parameter estimation",
    "CKF",
    "ambiguity resolution",
    "truth matching",
)
FOREIGN_STAGES = frozenset(
    ["Pythia", "FATRAS", "digitisation"]
    + [label + name for label in ("", "unfiltered ") for name in _RECONSTRUCTION]
)


@dataclass(frozen=True)
class EventSettings(Settings):
    """A hard process, long-lived particles and pile-up, each of which may be left out, and the
    flaws of the detector that records them.

    The long-lived `muons` start flat in 10 to 300 mm from the beam, within 0.8 rad of radial, with
    pT log-flat in 1 to 20 GeV, |eta| < 2, and z = r sinh(eta) smeared by 100 mm. `decays` are
    isotropic. Their parents come from the hard vertex with |eta| < 2, and pT log-flat from 0.5 to 5
    times their mass or 2 GeV, whichever is larger.
    """

    source: str = setting(
        "ttbar", "the hard process, unless hepmc is given", choices=("ttbar", "gun", "none")
    )
    hepmc: str | None = setting(None, "HepMC3 file that gives the hard process")
    pileup: int | None = setting(
        None, "inelastic collisions added (default: 200; 0 with a gun or HepMC3)", within=(0, 5000)
    )
    seed: int = setting(42, "seed of all random numbers", within=(0, 2**63 - 1))
    gun_pdg: int = setting(13, "the gun's particle, shot with either charge", within=_CODES)
    gun_particles: int = setting(100, "the gun's particles in each event", within=(1, 100_000))
    gun_min_pt: float = setting(1.0, "the gun's least pT", unit="GeV", within=(0.1, 1e4))
    gun_max_pt: float = setting(10.0, "the gun's greatest pT", unit="GeV", within=(0.1, 1e4))
    gun_max_eta: float = setting(3.0, "the gun's greatest |eta|", within=(0, 7))
    llp: str | None = setting(
        None,
        "long-lived particles added: displaced muons, or two-body decays (default: muons if the"
        " search is displaced and there is no HepMC3 file)",
        choices=("none", "muons", "decays"),
    )
    llp_count: int = setting(200, "displaced muons, or decays, in each event", within=(1, 100_000))
    llp_mass: float = setting(10.0, "mass of what decays", unit="GeV", within=(0.002, 1e4))
    llp_ctau: float = setting(50.0, "its lifetime times c", unit="mm", within=(0, 1e5))
    llp_pdg: int = setting(13, "it decays to this and its antiparticle", within=_CODES)
    llp_pdg2: int | None = setting(None, "or to llp_pdg and this", within=_CODES)
    gun_mass: float | None = setting(
        None, "mass of the gun's particle, if not its usual one", unit="GeV", within=(1e-4, 1e5)
    )
    charges: str | None = setting(None, "of PDG codes that Pythia lacks, like 9000001=1,9000002=0")
    pileup_pool: int | None = setting(
        None, "draw pile-up from so many collisions, and reuse them", within=(1, 100_000)
    )
    particle_min_pt: float | None = setting(
        None,
        f"least pT of the collisions' particles that are simulated (default: {LEAST_PARTICLE_PT},"
        " or that of the tracks if lower)",
        unit="GeV",
        within=(0.03, 1000),
    )
    noise: float = setting(0.0, "noise hits for each real hit of a layer", within=(0, 10))
    inefficiency: float = setting(0.0, "share of the real hits that is lost", within=(0, 0.9))
    misalign: float = setting(
        0.0, "Gaussian shift of each module in its plane", unit="mm", within=(0, 5)
    )
    time_resolution: float | None = setting(
        None, "hits also measure their time, with this error", unit="ns", within=(0.001, 25)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hepmc is not None and self.source != "ttbar":
            raise InputError(f"hepmc takes the place of source, got source = {self.source!r} too")
        if self.pileup_pool is not None and self.pileup_pool < self.n_pileup:
            raise InputError(
                f"pileup_pool must hold the {self.n_pileup} collisions of one event, "
                f"got {self.pileup_pool}"
            )
        if self.gun_min_pt > self.gun_max_pt:
            raise InputError(
                f"gun_min_pt must not exceed gun_max_pt, got {self.gun_min_pt} and "
                f"{self.gun_max_pt} GeV"
            )

    @property
    def n_pileup(self) -> int:
        """`pileup`, or its default for this hard process."""
        if self.pileup is not None:
            return self.pileup
        return 0 if self.source == "gun" or self.hepmc is not None else 200

    @property
    def least_simulated_pt(self) -> float:
        """`particle_min_pt`, or its default."""
        return self.particle_min_pt or LEAST_PARTICLE_PT

    @property
    def llp_kind(self) -> str:
        """`llp`, or its default."""
        return self.llp or "none"


@dataclass(frozen=True)
class ChainSettings(EventSettings):
    """The events, and their reconstruction in a detector."""

    field: float | None = setting(
        None, "solenoid field along z, if not the detector's own", unit="T", within=(-20, 20)
    )
    min_pt: float = setting(0.3, "least pT of a track", unit="GeV", within=(0.1, 1000))
    displaced: bool = setting(False, "also find tracks that start far from the beam")
    seeder: str = setting(
        "helix", "helix unraveling, or ACTS's stock triplet seeding", choices=("helix", "triplet")
    )
    tracking: str | None = setting(
        None,
        "a fit of the seeder's own hits, or ACTS's Kalman filter, which triplet seeding implies",
        choices=("fast", "ckf"),
    )
    pid: bool = setting(True, "identify particles by their dE/dx in the pixels")
    min_hits: int | None = setting(
        None,
        "least hits of a particle that efficiency counts (default: 9 in the ODD, 6 if displaced)",
        within=(3, 1000),
    )
    vertices: bool = setting(True, "find collisions, and with a displaced search decays too")
    filter: bool = setting(False, "drop pixel clusters of soft particles, as smart pixels would")
    filter_efficiency: float | None = setting(
        None, "share of the clusters above 2 GeV that the filter keeps", within=(0.5, 1)
    )
    filter_models: str | None = setting(
        None, "folder with your own odd-layer-1.json to odd-layer-4.json, as for another field"
    )
    threads: int = setting(1, "events processed at once", within=(1, math.inf))
    detector: str = setting("odd", "odd, trackml, or a file that describes the detector")
    field_map: str | None = setting(None, "file with the field in (r, z), as ACTS writes it")
    method: str = setting(
        SeederSettings.method,
        "where our seeds come from: triplets of hits, or the paper's scan of trial helices",
        choices=("triplets", "scan"),
    )
    max_t0: float | None = setting(
        None, "drop hits and tracks that are further out of time", unit="ns", within=(0, 1e9)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("detector", "field_map"):  # as text, for the files that record them
            if (path := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(path))
        if self.tracking is None:
            object.__setattr__(self, "tracking", "fast" if self.seeder == "helix" else "ckf")
        SeederSettings(field=self.field, min_pt=self.min_pt)
        if not self.in_odd:
            SeederSettings(field=self.tesla)
            if self.filter or self.seeder != "helix":
                need = "filter" if self.filter else f"seeder = {self.seeder!r}"
                raise InputError(f"{need} is made for the ODD, got detector = {self.detector!r}")
        if self.seeder != "helix" and (self.displaced or self.tracking == "fast"):
            need = "displaced" if self.displaced else "tracking = 'fast'"
            raise InputError(f"{need} needs seeder = 'helix', got {self.seeder!r}")
        for name in ("method", "max_t0"):
            if self.seeder != "helix" and (value := getattr(self, name)) != getattr(
                SeederSettings, name
            ):
                raise InputError(f"{name} = {value!r} needs seeder = 'helix', got {self.seeder!r}")
        if (self.filter or self.tracking == "ckf") and not self.tesla:
            need = "filter" if self.filter else "tracking = 'ckf'"
            raise InputError(f"{need} needs a magnetic field, got {self.tesla} T")
        if self.max_t0 is not None and self.time_resolution is None:
            raise InputError(f"max_t0 = {self.max_t0} ns needs timed hits: give time_resolution")
        if self.least_simulated_pt > self.min_pt:
            raise InputError(
                f"particle_min_pt must not exceed the min_pt of {self.min_pt} GeV, down to which "
                f"efficiency is quoted, got {self.particle_min_pt} GeV"
            )
        for name in ("filter_efficiency", "filter_models"):
            if getattr(self, name) is not None and not self.filter:
                raise InputError(f"{name} = {getattr(self, name)} needs filter to be on")

    @property
    def in_odd(self) -> bool:
        """Whether the detector is the Open Data Detector itself, with its true sensors."""
        return self.detector.lower() == "odd"

    @cached_property
    def tracker(self) -> Detector:
        """The detector in its field. Its files are read once, and travel with these settings."""
        from unhelix.io.detectors import load_detector

        tracker = load_detector(self.detector)
        grid = tracker.field_map
        if self.field_map is not None:
            from unhelix.detectors.field_file import read_field_map

            grid = read_field_map(self.field_map, tracker.extent)
        if grid is not None:
            return tracker.with_field(grid if self.field is None else grid.scaled_to(self.field))
        return tracker if self.field is None else replace(tracker, field=self.field)

    @property
    def tesla(self) -> float:
        """Bz at the centre: `field`, or the detector's own."""
        return self.tracker.field if self.field is None else self.field

    @cached_property
    def acceptance(self) -> Acceptance:
        """The particles that efficiency counts."""
        return Acceptance(LEAST_MEASUREMENTS, MAX_ETA) if self.in_odd else acceptance(self.tracker)

    @property
    def least_simulated_pt(self) -> float:
        return self.particle_min_pt or min(LEAST_PARTICLE_PT, self.min_pt)

    @property
    def llp_kind(self) -> str:
        return self.llp or ("muons" if self.displaced and self.hepmc is None else "none")
