"""Our vertexing on Geant4 events: collisions beside ACTS's AMVF, and K0S against the truth.

Times are the CPU time of a whole stage, Python included. Both finders get the same tracks.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import acts
import acts.arrow
import acts.examples as ex
import numpy as np

from benchmarks import geant4
from benchmarks.geant4 import in_acts
from benchmarks.timing import timed
from benchmarks.vertexing import analyses
from benchmarks.vertexing.analyses import width
from unhelix import Seeder, Vertexer, detectors
from unhelix.acts import (
    FunctionStage,
    addHelixTracking,
    addHelixVertexing,
    getOpenDataDetector,
    readHandle,
    readVertices,
)
from unhelix.species import PION_MASS
from unhelix.validation import LEAST_DISPLACED, match
from unhelix.vertexing.masses import KNOWN_DECAYS
from unhelix.vertexing.matching import birthplaces, match_collisions, match_decays

#: The AMVF takes no beam spot in ACTS's examples, but starts from a prior of these variances.
BEAM = {"initialVariances": acts.Vector4(0.0125**2, 0.0125**2, 55.5**2, 1e8)}
AMVFS = {
    "AMVF as in full_chain_odd.py": {},
    "AMVF, tuned": BEAM
    | {
        "doSmoothing": False,
        "seedFinder": ex.VertexSeedFinder.AdaptiveGridSeeder,
        "tracksMaxZinterval": 0.3,
        "maxMergeVertexSignificance": 6.0,
    },
}
SCAN = [
    {"seedFinder": ex.VertexSeedFinder.GaussianSeeder},
    *({"tracksMaxZinterval": mm} for mm in (0.2, 0.5, 1.0)),
    *({"maxMergeVertexSignificance": sigmas} for sigmas in (3.0, 4.5, 10.0)),
    *({"tracksMaxSignificance": sigmas} for sigmas in (2.5, 3.5)),
    {"minWeight": 0.02},
]
#: The prefix of each of our stages. The first, like the AMVF, does not use the pixels' times.
OURS = {"unhelix": "", "unhelix, with time": "timed_"}
#: The width that is added to the beam's, and its unstated offset, in mm.
BEAMS = ((0, 3), (0.05, 0), (0.15, 1), (0.5, 0))
#: Geant4's number for the process of decay.
DECAY = 201
#: Each further part, and the least pT of its tracks in GeV.
ANALYSES = {
    "hardest": (analyses.hardest, 0.9),
    "beauty": (analyses.beauty, 0.3),
    "scalars": (analyses.scalars, 0.9),
    "false": (analyses.false_rates, 0.3),
    "scaling": (analyses.scaling, 0.3),
}


def true_collisions(particles, min_pt):
    """The places of those with two particles above `min_pt` that left enough hits."""
    places = np.column_stack([particles[f"v{axis}"] for axis in "xyz"])
    seen = (particles["primary"] > 0) & (birthplaces(particles) < 0)
    seen &= np.hypot(particles["px"], particles["py"]) > min_pt
    seen &= particles["nhits"] >= LEAST_DISPLACED
    numbers, sizes = np.unique(particles["collision"][seen], return_counts=True)
    primary = particles["primary"] > 0
    return np.array(
        [np.median(places[primary & (particles["collision"] == n)], 0) for n in numbers[sizes > 1]]
    )


def race(count, seed, min_pt, amvfs):
    """By name: each event's positions, and the CPU seconds of one. Then our sigmas."""
    geometry = getOpenDataDetector().trackingGeometry()
    field = acts.ConstantBField(acts.Vector3(0, 0, 2 * acts.UnitConstants.T))
    s = in_acts.sequencer(geometry, "ttbar", seed, count, warm_up=True)
    level, stamps, ours = {"level": s.config.logLevel}, [], []
    addHelixTracking(s, geometry, field, minPt=min_pt, outputTracks="tracks")
    s.addAlgorithm(ex.TracksToParameters(inputTracks="tracks", outputTrackParameters="p", **level))

    def stamp():
        s.addAlgorithm(FunctionStage("clock", lambda _: stamps.append(time.process_time())))

    stamp()
    for prefix, use_time in zip(OURS.values(), (False, True), strict=True):
        addHelixVertexing(s, prefix=prefix, use_time=use_time)
        stamp()
    with tempfile.TemporaryDirectory() as folder:
        for i, options in enumerate(amvfs.values()):
            keys = {"outputProtoVertices": f"proto{i}", "outputVertices": f"amvf{i}"}
            finder = ex.AdaptiveMultiVertexFinderAlgorithm
            s.addAlgorithm(
                finder(inputTrackParameters="p", bField=field, **keys, **options, **level)
            )
            stamp()
        for i in range(len(amvfs)):
            file = {"outputDir": folder, "outputStem": str(i), "outputPrecision": 9}
            s.addWriter(ex.CsvVertexWriter(inputVertices=f"amvf{i}", **file, **level))
        reader = FunctionStage(
            "read", lambda c: ours.append([readVertices(each(c.eventStore)) for each in tables])
        )
        keys = [f"{prefix}primary_vertices" for prefix in OURS.values()]
        tables = [readHandle(reader, acts.arrow.ArrowTable, key) for key in keys]
        s.addAlgorithm(reader)
        s.run()
        positions = {name: [v[i].positions for v in ours[1:]] for i, name in enumerate(OURS)}
        for i, name in enumerate(amvfs):
            files = sorted(Path(folder).glob(f"*-{i}.csv"))[1:]
            positions[name] = [
                np.loadtxt(f, delimiter=",", skiprows=1, ndmin=2)[:, :3] for f in files
            ]
    seconds = np.diff(np.reshape(stamps, (count + 1, -1)))[1:].mean(axis=0)
    sigmas = [np.column_stack([v[0][f"sigma_{k}"] for k in "xyz"]) for v in ours[1:]]
    return positions, dict(zip(positions, seconds, strict=True)), sigmas


def collisions(count, seed, min_pt, amvfs):
    events = islice(geant4.events("ttbar", seed), count)
    truths = [true_collisions(particles, min_pt) for _, particles in events]
    positions, seconds, sigmas = race(count, seed, min_pt, amvfs)
    print(f"{np.mean([len(t) for t in truths]):.1f} true collisions an event at {min_pt} GeV")
    print(f"{'':44}matched  fakes  z [um]  z rms [um]       ms  ratio")
    for name, found in positions.items():
        rows = [match_collisions(f[:, 2], t[:, 2]) for f, t in zip(found, truths, strict=True)]
        off = np.vstack([f - t[r] for f, t, r in zip(found, truths, rows, strict=True)])
        true = np.concatenate(rows) >= 0
        print(
            f"{name:44.44}{true.sum() / count:7.1f}{(~true).sum() / count:7.1f}"
            f"{1e3 * width(off[true, 2]):8.1f}{1e3 * off[true, 2].std():12.1f}"
            f"{1e3 * seconds[name]:9.2f}{seconds[name] / seconds['unhelix']:7.0f}"
        )
        if name == "unhelix":
            pulls = (off / np.vstack(sigmas))[true]
    print(f"our pulls in x, y, z: 68% {width(pulls).round(2)}, rms {pulls.std(axis=0).round(2)}")


def beams(count, seed, min_pt):
    """Each collision is moved across the beam with its tracks, as if the beam were wider."""
    seeder, vertexer = Seeder(detectors.odd(), min_pt=min_pt), Vertexer(detectors.odd())
    rng, totals = np.random.default_rng(seed), np.zeros((len(BEAMS), 3))
    for hits, particles in islice(geant4.events("ttbar", seed), count):
        tracks = seeder.search(hits["x"], hits["y"], hits["z"], mass=PION_MASS)
        collision, true_z = particles["collision"], true_collisions(particles, min_pt)[:, 2]
        owner = match(tracks.offsets, tracks.hits, hits["particle"], len(collision)).majority
        for total, (spread, offset) in zip(totals, BEAMS, strict=True):
            x, y = rng.normal([offset, 0], spread, (collision.max() + 1, 2))[collision[owner]].T
            shift = (x + 1j * y) * np.exp(-1j * tracks.phi)
            moved = replace(
                tracks, d0=tracks.d0 + shift.imag, z0=tracks.z0 - np.sinh(tracks.eta) * shift.real
            )
            (found, _), seconds = timed(partial(vertexer.search, moved))
            true = match_collisions(found["z"], true_z) >= 0
            total += true.sum(), (~true).sum(), 1e3 * seconds
    print("added width [mm]  offset [mm]  matched  fakes     ms")
    for (spread, offset), (matched, fakes, ms) in zip(BEAMS, totals / count, strict=True):
        print(f"{spread:16}{offset:13}{matched:9.1f}{fakes:7.1f}{ms:7.1f}")


def k0s(count, seed, min_pt):
    """K0S whose two pions are above 0.5 GeV, among all decays within 20 MeV of its mass."""
    seeder, vertexer = (
        Seeder(detectors.odd(), min_pt=min_pt, displaced=True),
        Vertexer(detectors.odd()),
    )
    _, mass, window = KNOWN_DECAYS[310]
    totals = np.zeros(6)
    for hits, particles in islice(geant4.events("ttbar", seed), count):
        points = hits["x"], hits["y"], hits["z"]
        tracks = seeder.search(*points, mass=PION_MASS)
        (_, decays), seconds = timed(lambda: vertexer.search(tracks, decays=True, points=points))  # noqa: B023
        born = birthplaces(particles)
        owner = match(tracks.offsets, tracks.hits, hits["particle"], len(born)).majority
        peak = match_decays(decays, owner, born)[np.abs(decays["mass"] - mass) < window]
        pion = (particles["parent_type"] == 310) & (particles["process"] == DECAY)
        pion &= np.abs(particles["particle_type"]) == 211
        counted = pion & (np.hypot(particles["px"], particles["py"]) > 0.5)
        counted &= particles["nhits"] >= LEAST_DISPLACED

        def whole(daughters):
            parents, sizes = np.unique(particles["parent_id"][daughters], return_counts=True)  # noqa: B023
            return parents[sizes == 2]

        true = peak[np.isin(peak, born[pion & (born >= 0)])]
        wanted, tracked = whole(counted), whole(counted & np.isin(np.arange(len(born)), owner))
        found = np.isin(wanted, particles["parent_id"][true]).sum()
        totals += len(wanted), len(tracked), found, len(peak), len(true), seconds
    wanted, tracked, found, peak, true, seconds = totals
    print(f"K0S, tracks from {min_pt} GeV: {found:.0f} of {wanted:.0f} found, {found / wanted:.1%}")
    print(f"both pions have a track in {tracked / wanted:.1%}")
    print(f"purity {true / peak:.1%} of {peak:.0f}; {1e3 * seconds / count:.1f} ms an event")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ("collisions", "scan", "beams", "k0s", *ANALYSES)
    parser.add_argument("part", choices=parts, help="scan tunes the AMVF")
    parser.add_argument("--events", type=int, default=6)
    parser.add_argument("--seed", type=int, default=7, help="all was tuned on seed 1000")
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=[7, 8, 9], help="for hardest and false"
    )
    parser.add_argument("--min-pt", type=float, help="GeV (default: that of the manual's figures)")
    args = parser.parse_args()
    if args.part in ANALYSES:
        measure, min_pt = ANALYSES[args.part]
        several = measure in (analyses.hardest, analyses.false_rates)
        measure(args.seeds if several else args.seed, args.min_pt or min_pt)
        return
    if args.part == "k0s":
        k0s(args.events, args.seed, args.min_pt or 0.5)
        return
    if args.part == "beams":
        beams(args.events, args.seed, args.min_pt or 0.9)
        return
    scan = {str(change): AMVFS["AMVF, tuned"] | change for change in SCAN if args.part == "scan"}
    collisions(args.events, args.seed, args.min_pt or 0.9, AMVFS | scan)


if __name__ == "__main__":
    main()
