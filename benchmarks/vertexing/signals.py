"""Pythia events with heavy flavour or long-lived scalars, simulated once in FATRAS and cached.

They have no pile-up of their own. `overlaid` lays them over Geant4 events, several on each.
"""

import argparse
import os
import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import geant4
from benchmarks.geant4 import Columns
from unhelix import Seeder, detectors
from unhelix.species import PION_MASS, is_heavy_flavour
from unhelix.validation import match
from unhelix.vertexing.matching import birthplaces

SCALAR = 35
#: The code that stands for the charm and beauty hadrons of Geant4 events, which are not recorded.
ANY_HEAVY_FLAVOUR = 411
_JETS = ("PhaseSpace:pTHatMin = 20", "PartonLevel:MPI = off")


def _scalars(quark: int) -> tuple[str, ...]:
    """A Higgs boson decays to two scalars of 40 GeV and c tau = 20 mm, and each to two quarks."""
    return (
        "HiggsSM:gg2H = on",
        "PartonLevel:MPI = off",
        f"{SCALAR}:all = S void 1 0 0 40 0 0 0 20",
        f"{SCALAR}:isResonance = off",
        f"{SCALAR}:mayDecay = on",
        f"{SCALAR}:oneChannel = 1 1 91 {quark} -{quark}",
        "25:onMode = off",
        f"25:addChannel = 1 0.1 100 {SCALAR} {SCALAR}",
    )


PROCESSES = {
    "b_plus": (
        "HardQCD:hardbbbar = on",
        *_JETS,
        "521:oneChannel = 1 1 0 443 321",
        "443:oneChannel = 1 1 0 13 -13",
    ),
    "light_jets": ("HardQCD:gg2gg = on", "HardQCD:qg2qg = on", *_JETS),
    "scalars_to_b": _scalars(5),
    "scalars_to_d": _scalars(1),
}
#: Two-body decays to muons: the mass in GeV, for each of which c tau is 2 mm a GeV.
DIMUON_MASSES = (1.2, 2.0, 4.0, 6.0, 30.0, 60.0)


#: How many events of each process are made.
EVENTS = {"b_plus": 300, "light_jets": 100, "scalars_to_b": 60, "scalars_to_d": 60, "dimuons": 60}


class Event(NamedTuple):
    points: tuple[np.ndarray, ...]
    owner: np.ndarray  #: the row of each point's particle, or -1
    particles: Columns


def write_hepmc(process: str, count: int, seed: int, path: Path) -> None:
    """The beams, and the scalars, hadrons and leptons. Light jets have no charm or beauty."""
    import pyhepmc
    import pythia8mc

    pythia = pythia8mc.Pythia("", False)
    common = ("Print:quiet = on", "Beams:eCM = 14000", "Random:setSeed = on")
    for line in (*common, f"Random:seed = {seed}", *PROCESSES[process]):
        pythia.readString(line)
    if not pythia.init():
        raise SystemExit(f"Pythia could not set up {process}")
    with pyhepmc.open(path, "w") as file:
        written = 0
        while written < count:
            if not any(pythia.next() for _ in range(10)):
                raise SystemExit(f"Pythia could not make an event of {process}")
            record = _record(pythia.event)
            if process == "light_jets" and is_heavy_flavour(record["pid"]).any():
                continue
            event = pyhepmc.GenEvent()
            event.from_hepevt(written, **record)
            file.write(event)
            written += 1


def _record(event) -> dict[str, np.ndarray]:
    """The arguments of `from_hepevt`. A particle's mother is its nearest ancestor that is kept."""
    rows, stands_for = [], [0]
    for p in map(event.__getitem__, range(1, event.size())):
        last_scalar = p.id() == SCALAR and event[p.daughter1()].id() != SCALAR
        status = 2 if last_scalar else p.statusHepMC()
        # A parton may precede its mother in the record, but then neither is kept.
        mother = stands_for[p.mother1()] if p.mother1() < len(stands_for) else 0
        if status in (1, 2, 4):
            mothers = (0, 0) if status == 4 else (mother, mother) if mother > 2 else (1, 2)
            place = (p.xProd(), p.yProd(), p.zProd(), p.tProd())
            rows.append((p.px(), p.py(), p.pz(), p.e(), p.m(), *place, p.id(), status, *mothers))
            mother = len(rows)
        stands_for.append(mother)
    table = np.array(rows)
    names = ("px", "py", "pz", "en", "m", "vx", "vy", "vz", "vt")
    codes = table[:, 9:].astype(np.int32)
    return dict(zip(names, table.T.copy(), strict=False)) | {
        "pid": codes[:, 0].copy(),
        "status": codes[:, 1].copy(),
        "parents": codes[:, 2:].copy(),
    }


def _simulate(process: str, count: int, seed: int) -> list[Event]:
    from unhelix.acts import Chain, ChainSettings

    made = []

    def run(events, **source):
        settings = ChainSettings(min_pt=5, pid=False, vertices=False, pileup=0, **source)
        Chain(settings).run(events, made.append)

    if process == "dimuons":
        for i, mass in enumerate(DIMUON_MASSES):
            decays = {"llp": "decays", "llp_mass": mass, "llp_ctau": 2 * mass, "llp_count": 4}
            gun = {"source": "gun", "gun_particles": 20, "gun_max_pt": 2.0, "gun_min_pt": 0.5}
            run(count // len(DIMUON_MASSES), seed=seed + i, **gun, **decays)
    else:
        with tempfile.TemporaryDirectory() as folder:
            write_hepmc(process, count, seed, path := Path(folder) / "signal.hepmc3")
            run(count, seed=seed, hepmc=str(path))
    return [
        Event(tuple(e.points[k] for k in "xyz"), e.points["particle"], e.particles) for e in made
    ]


def alone(process: str, seed: int) -> list[Event]:
    """Events of one of `PROCESSES`, or of "dimuons"."""
    count = EVENTS[process]
    path = geant4.cache() / "signals" / f"{process}-{seed}-{count}.npz"
    if not path.exists():
        events = _simulate(process, count, seed)
        whole = merged(events, renumber=False)
        sizes = np.cumsum([(len(e.owner), len(e.particles["pt"])) for e in events], axis=0)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, points=whole.points, owner=whole.owner, ends=sizes[:-1], **whole.particles)
    columns = dict(np.load(path))
    hit_ends, ends = columns.pop("ends").T
    points, owners = (np.split(columns.pop(k), hit_ends, axis=-1) for k in ("points", "owner"))
    split = {name: np.split(column, ends) for name, column in columns.items()}
    return [
        Event(tuple(points[i]), owner, {name: parts[i] for name, parts in split.items()})
        for i, owner in enumerate(owners)
    ]


def merged(events: list[Event], *, renumber: bool = True) -> Event:
    """One event of the hits of all, with the columns that the particles of all have."""
    shared = [k for k in events[0].particles if all(k in event.particles for event in events)]
    particles = {name: np.concatenate([e.particles[name] for e in events]) for name in shared}
    owner = np.concatenate([event.owner for event in events])
    if renumber:
        counts = [len(event.particles["pt"]) for event in events]
        starts = np.cumsum(counts) - counts
        owner += np.where(owner < 0, 0, np.repeat(starts, [len(e.owner) for e in events]))
        for name in ("parent", "ancestor", "collision"):
            shift = np.repeat(np.arange(len(events)), counts) * 10**6
            particles[name] = np.where(particles[name] < 0, -1, particles[name] + shift)
    points = tuple(np.concatenate(each) for each in zip(*(e.points for e in events), strict=True))
    return Event(points, owner, particles)


def _collision_places(p: Columns) -> Columns:
    """Most of a collision's primaries are born at one place, and so at one radius."""
    places = np.column_stack([p[f"v{axis}"] for axis in "xyz"])
    primary = np.flatnonzero(p["parent_id"] == 0)
    found = np.zeros((p["collision"].max() + 1, 3))
    for number in np.unique(p["collision"][primary]):
        own, counts = np.unique(
            places[primary[p["collision"][primary] == number]], axis=0, return_counts=True
        )
        found[number] = own[counts.argmax()]
    return {f"collision_{axis}": found[p["collision"], i] for i, axis in enumerate("xyz")}


def _cascades(own: Columns, primary: np.ndarray) -> Columns:
    """Pythia has decayed the charm and beauty, so only the places of their daughters tell of them.

    Those that lie in one direction from one collision are taken for one cascade.
    """
    rows = np.flatnonzero(primary & (own["parent"] >= 0))
    flight = np.column_stack([(own[f"v{k}"] - own[f"collision_{k}"])[rows] for k in "xyz"])
    flight /= np.linalg.norm(flight, axis=1, keepdims=True)
    together = (flight @ flight.T > 0.98) & (own["collision"][rows] == own["collision"][rows, None])
    ancestor, pdg = own["parent"].copy(), own["parent_pdg"].copy()
    ancestor[rows], pdg[rows] = own["parent"][rows[together.argmax(axis=1)]], ANY_HEAVY_FLAVOUR
    return {"ancestor": ancestor, "ancestor_pdg": pdg}


def crowded(seed: int) -> Iterator[Event]:
    """Geant4's ttbar + 200, with the columns of particles that FATRAS's events have."""
    for hits, p in geant4.events("ttbar", seed):
        pt = np.hypot(p["px"], p["py"])
        own = {name: p[name] for name in ("vx", "vy", "vz", "collision", "process")}
        own |= {"pt": pt, "eta": np.arcsinh(p["pz"] / np.maximum(pt, 1e-9))}
        own |= {"phi": np.arctan2(p["py"], p["px"]), "pdg": p["particle_type"]}
        own |= {"n_space_points": p["nhits"], "parent_pdg": p["parent_type"]}
        own |= _collision_places(p)
        own["parent"] = birthplaces({**own, "parent_id": p["parent_id"]})
        own |= _cascades(own, p["parent_id"] == 0)
        yield Event(tuple(hits[k] for k in "xyz"), hits["particle"], own)


def overlaid(signal: list[Event], seed: int) -> Iterator[Event]:
    """The signal amid pile-up, shared evenly among the seed's events."""
    pileup = list(crowded(seed))
    for i, event in enumerate(pileup):
        yield merged([*signal[i :: len(pileup)], event])


class Tracked(NamedTuple):
    tracks: Columns
    points: tuple[np.ndarray, ...]  #: Only those that the tracks' `hits` index.
    particle: np.ndarray  #: The row of the particle that made each track, or -1.
    particles: Columns


def tracked(process: str, seed: int, min_pt: float, *, pileup: bool = False) -> list[Tracked]:
    """The tracks of a process, or of "ttbar" for the Geant4 events as they are.

    If UNHELIX_KEEP_TRACKS names a folder they are kept there, until you empty it.
    """
    folder = os.environ.get("UNHELIX_KEEP_TRACKS")
    path = Path(folder or "") / f"{process}-{seed}-{min_pt}-{pileup}.pickle"
    if folder and path.exists():
        return pickle.loads(path.read_bytes())
    events = crowded(seed) if process == "ttbar" else alone(process, seed)
    seeder, made = Seeder(detectors.odd(), min_pt=min_pt, displaced=True), []
    for event in overlaid(events, seed) if pileup else events:
        found = seeder.search(*event.points, mass=PION_MASS)
        owner = match(found.offsets, found.hits, event.owner, len(event.particles["pt"])).majority
        tracks = {k: v for k, v in vars(found).items() if isinstance(v, np.ndarray)}
        points = tuple(each[found.hits] for each in event.points)
        made.append(
            Tracked(tracks | {"hits": np.arange(len(found.hits))}, points, owner, event.particles)
        )
    if folder:
        path.write_bytes(pickle.dumps(made))
    return made


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the events of a process as HepMC3.")
    parser.add_argument("process", choices=PROCESSES)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=7)
    args = parser.parse_args()
    write_hepmc(args.process, EVENTS[args.process], args.seed, args.out)
