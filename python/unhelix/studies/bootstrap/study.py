"""The unraveling paper's bootstrap study: one true helix axis at a time, in a crowd of tracks."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.helix import perigee
from unhelix.seeding.transform import bin_hits, helix_axis, unravel
from unhelix.settings import Settings, setting
from unhelix.validation import Histograms, axis, hits_per_particle, match

if TYPE_CHECKING:
    from unhelix.acts.chain.readout import Event
    from unhelix.acts.chain.standard import Chain
    from unhelix.acts.chain.truth import Truth

Columns = dict[str, NDArray[Any]]

#: The paper's choices. Its bins are (across the beam, along it), in mm.
BIN_SIZES = ((0.01, 1.0), (0.04, 4.0), (0.16, 16.0))
LEAST_RADIUS = 100.0
LEAST_HITS = 7
LEAST_PT = 1.0

#: A second set of references lies within this |eta|, to resolve the dip.
CENTRAL_ETA = 0.1
CENTRAL = axis("|η|", [0, 0.003, 0.01, 0.02, 0.04, 0.07, CENTRAL_ETA])
#: Drawing a crowd costs as much as a trial, so this many references share one.
TRIALS_PER_CROWD = 20
LEAST_ENTRIES = 5

#: Each measure is the first outcomes over the sum of both.
MEASURES = {
    "sensitivity": (("tp",), ("fn",)),
    "positive predictive value": (("tp",), ("fp",)),
    "negative predictive value": (("tn",), ("fn",)),
    "specificity": (("tn",), ("fp",)),
    "efficiency": (("tp", "tn"), ("fp", "fn")),
}


@dataclass(frozen=True)
class BootstrapSettings(Settings):
    events: int = setting(10, "simulated events that give the tracks", within=(1, 1000))
    pileup: int = setting(200, "inelastic collisions in each", within=(0, 5000))
    tracks: int = setting(25_000, "tracks in each resampled crowd", within=(1, 10**6))
    references: int = setting(1000, "reference tracks, each one trial", within=(4, 10**7))
    seed: int = setting(42, "seed of all random numbers", within=(0, 2**63 - 1))


@dataclass(frozen=True)
class Pool:
    """Particles of many events, and their unsmeared hits beyond `LEAST_RADIUS`."""

    particles: Columns  #: pt, eta, phi, charge, vx, vy, vz, strange
    points: NDArray[np.float64]  #: rows x, y, z
    owner: NDArray[np.int64]  #: the particle of each hit


def simulate_pool(chain: "Chain", events: int, material: bool, tick: Callable[[], object]) -> Pool:
    """Pool the particles of the chain's first `events`."""
    truths: dict[int, Truth] = {}

    def keep(number: int, truth: "Truth") -> None:
        truths[number] = truth
        tick()

    chain.simulate(events, keep, interactions=material)
    ordered = [truths[number] for number in range(events)]
    points, owner, first = [], [], 0
    for truth in ordered:
        hits = truth.hits
        kept = (np.hypot(hits["x"], hits["y"]) > LEAST_RADIUS) & (hits["particle"] >= 0)
        points.append(np.array([hits[name][kept] for name in "xyz"], dtype=float))
        owner.append(first + hits["particle"][kept])
        first += len(truth.particles["pt"])
    names = ("pt", "eta", "phi", "charge", "vx", "vy", "vz", "strange")
    particles = {name: np.concatenate([t.particles[name] for t in ordered]) for name in names}
    return Pool(particles, np.hstack(points), np.concatenate(owner))


def trial(
    points: NDArray[np.float64], vertex: NDArray[np.float64], helix: Mapping[str, float]
) -> Iterator[dict[str, float]]:
    """Count true and false positives and negatives among the bins, for each of `BIN_SIZES`.

    The reference's own bin is the one into which its `vertex` unravels.
    """
    radius, travel = unravel(*np.column_stack([points, vertex]), **helix)
    for delta_xy, delta_z in BIN_SIZES:
        delta_l = abs(helix["nu"]) * delta_z
        bins = bin_hits(
            radius[:-1], travel[:-1], delta_r=delta_xy, delta_l=delta_l, min_hits=LEAST_HITS
        )
        own = (abs(bins.R - radius[-1]) < delta_xy / 2) & (abs(bins.L - travel[-1]) < delta_l / 2)
        found, full = int(own.any()), len(bins.R)
        yield {
            "delta_xy": delta_xy,
            "delta_z": delta_z,
            "tp": found,
            "fp": full - found,
            "tn": max(bins.occupied - full - (1 - found), 0),
            "fn": 1 - found,
        }


def bootstrap(
    pool: Pool, settings: BootstrapSettings, field: float, tick: Callable[[], object]
) -> Columns:
    """One row for each reference and bin size. A quarter as many again are `central`."""
    particles, n = pool.particles, len(pool.particles["pt"])
    if settings.tracks > n:
        raise InputError(
            f"tracks must not exceed the {n} simulated, got {settings.tracks}: add events"
        )
    eta = particles["eta"]
    usable = (particles["pt"] > LEAST_PT) & (hits_per_particle(pool.owner, n) >= LEAST_HITS)
    usable &= (eta != 0) & (particles["charge"] != 0) & ~particles["strange"]
    if not usable.any():
        raise InputError(f"no track above {LEAST_PT} GeV has {LEAST_HITS} hits: add events")

    rng = np.random.default_rng(settings.seed)
    references = rng.choice(np.flatnonzero(usable), settings.references)
    if (central := np.flatnonzero(usable & (np.abs(eta) < CENTRAL_ETA))).size:
        references = np.append(references, rng.choice(central, settings.references // 4))
    chosen = {name: column[references] for name, column in particles.items()}
    start = perigee(chosen, field)
    helices = helix_axis(
        **{name: chosen[name] for name in ("pt", "eta", "charge")},
        **{name: start[name] for name in ("phi", "d0")},
        field=field,
    )

    rows = []
    for i, reference in enumerate(references):
        if i % TRIALS_PER_CROWD == 0:
            in_crowd = (rng.permutation(n) < settings.tracks - 1)[pool.owner]
            crowd, members = pool.points[:, in_crowd], pool.owner[in_crowd]
        own = pool.points[:, pool.owner == reference]
        points = crowd if reference in members else np.hstack([crowd, own])
        vertex = np.array([chosen[name][i] for name in ("vx", "vy", "vz")])
        about = {
            "eta": chosen["eta"][i],
            "pt": chosen["pt"][i],
            "central": i >= settings.references,
        }
        helix = {name: values[i] for name, values in helices.items()}
        rows += [about | outcome for outcome in trial(points, vertex, helix)]
        tick()
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def measure(trials: Columns, name: str, rows: NDArray[np.bool_]) -> tuple[float, float] | None:
    """One of `MEASURES` over these trials, with its standard error; None if it rests on too little.

    The bins of one trial are not independent, so the error comes from the scatter between trials.
    """
    good, bad = (np.sum([trials[each][rows] for each in group], axis=0) for group in MEASURES[name])
    if (total := np.sum(good + bad)) < LEAST_ENTRIES:
        return None
    value = good.sum() / total
    return float(value), float(np.linalg.norm(good - value * (good + bad)) / total)


def seeder_purity(chain: "Chain", events: int, tick: Callable[[], object]) -> Histograms:
    """The share of the production seeder's candidates that are no fakes, on smeared hits."""
    histograms = Histograms()

    def fill(event: "Event") -> None:
        seeds = event.candidates
        assert seeds is not None
        owners, n = event.points["particle"], len(event.particles["pt"])
        pure = ~match(seeds.offsets, seeds.hits, owners, n).fake
        central = np.abs(seeds.eta) < CENTRAL_ETA
        histograms.fill_rate("central", (CENTRAL, np.abs(seeds.eta[central])), pure[central])
        histograms.count("elsewhere_total", int(np.sum(~central)))
        histograms.count("elsewhere_passed", int(np.sum(pure & ~central)))
        tick()

    chain.run(events, fill)
    return histograms


def study(
    settings: BootstrapSettings, tick: Callable[[], object] = lambda: None
) -> tuple[Columns, Histograms]:
    """The trials with and without `material`, and the seeder's purity on the same collisions."""
    from unhelix.acts import Chain, ChainSettings

    chain = Chain(ChainSettings(pileup=settings.pileup, seed=settings.seed, min_pt=0.9, pid=False))
    parts = []
    for material in (False, True):
        pool = simulate_pool(chain, settings.events, material, tick)
        trials = bootstrap(pool, settings, chain.settings.tesla, tick)
        parts.append(trials | {"material": np.full(len(trials["tp"]), material)})
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return joined, seeder_purity(chain, settings.events, tick)


def count_steps(settings: BootstrapSettings) -> int:
    """How often `study` ticks."""
    return 3 * settings.events + 2 * (settings.references + settings.references // 4)
