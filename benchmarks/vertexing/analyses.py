"""What an analysis asks of the vertices: the hard collision, B decays and long-lived scalars."""

import resource
from collections import Counter
from functools import partial
from itertools import islice

import numpy as np

from benchmarks import geant4
from benchmarks.timing import timed
from benchmarks.vertexing import signals
from unhelix import Seeder, Vertexer, detectors
from unhelix.species import PION_MASS
from unhelix.vertexing.masses import mass_of, sigma_mass_of
from unhelix.vertexing.matching import birthplaces, match_decays

BEAM_WIDTH = 0.0125
B_PLUS_MASS, MASSES = 5.27941, {13: 0.105658, 321: 0.493677}
#: The selection of the LHC's searches for displaced vertices: tracks, and mass in GeV as pions.
LEAST_TRACKS, LEAST_MASS = 5, 10.0


def width(values):
    """Half the interval about zero that holds 68%."""
    return np.quantile(np.abs(values), 0.6827, axis=0)


def share(passed, total):
    return f"{passed} of {total}, {passed / max(total, 1):.1%}"


def searched(process, seed, min_pt, *, pileup=False, beam_width=BEAM_WIDTH):
    """Each event, with its collisions and decays."""
    vertexer = Vertexer(detectors.odd(), beam_width=beam_width)
    for event in signals.tracked(process, seed, min_pt, pileup=pileup):
        yield event, *vertexer.search(event.tracks, decays=True, points=event.points)


def _place(particles, prefix, row):
    return np.array([particles[prefix + axis][row] for axis in "xyz"])


def _sigmas(vertices, row):
    return np.array([vertices[f"sigma_{axis}"][row] for axis in "xyz"])


def hardest(seeds, min_pt):
    """How often the top pair's collision is the first, and the pulls of the impact parameters."""
    for beam_width in (BEAM_WIDTH, None):
        vertexer, first, pulls = Vertexer(detectors.odd(), beam_width=beam_width), [], []
        for event in (e for seed in seeds for e in signals.tracked("ttbar", seed, min_pt)):
            found, p = vertexer.search(event.tracks)[0], event.particles
            first.append(abs(found["z"][0] - p["collision_z"][p["collision"].argmin()]) < 0.2)
            own = found.of_tracks
            prompt = (np.append(p["parent"], 0)[event.particle] < 0) & (own["collision"] >= 0)
            pulls.append([(own[k] / own[f"sigma_{k}"])[prompt] for k in ("ip_xy", "ip_z")])
        print(f"beam_width {beam_width}: the top pair is first in {share(sum(first), len(first))};")
        print(f"  pulls of prompt tracks' ip_xy and ip_z {width(np.hstack(pulls).T).round(2)}")


def _b_plus_decays(event):
    """The rows of the three particles and tracks of each B+ -> J/psi K+ that has all three."""
    p = event.particles
    track_of = np.full(len(p["pt"]) + 1, -1)
    track_of[event.particle] = np.arange(len(event.particle))
    for parent in np.unique(p["parent"][np.abs(p["parent_pdg"]) == 521]):
        daughters = np.flatnonzero(p["parent"] == parent)
        if sorted(np.abs(p["pdg"][daughters])) == [13, 13, 321] and track_of[daughters].min() >= 0:
            yield daughters, track_of[daughters]


def beauty(seed, min_pt):
    """B+ -> J/psi K+ among the decays, and the first collision of such events."""
    for pileup in (False, True):
        rows, pulls, first = [], [], []
        for event, collisions, decays in searched("b_plus", seed, min_pt, pileup=pileup):
            p, sets = event.particles, [set(decays.tracks_of(i)) for i in range(len(decays))]
            if not pileup and len(collisions):
                off = collisions.positions[0] - _place(p, "collision_", 0)
                first.append([np.linalg.norm(off), *off / _sigmas(collisions, 0)])
            for daughters, tracks in _b_plus_decays(event):
                true = _place(p, "v", daughters[0])
                rows.append(
                    (np.hypot(*true[:2]), any(set(tracks) <= s for s in sets), set(tracks) in sets)
                )
                if rows[-1][2]:
                    one = decays.take(np.array([sets.index(set(tracks))]))
                    masses = [MASSES[abs(p["pdg"][event.particle[i]])] for i in one["tracks"]]
                    mass = (mass_of(one, masses) - B_PLUS_MASS) / sigma_mass_of(one, masses)
                    pulls.append([*(one.positions[0] - true) / _sigmas(one, 0), *mass])
        r, found, alone = np.array(rows).T
        print("B+ amid pile-up" if pileup else "B+ without pile-up")
        for low, high in ((0.15, 0.3), (0.3, 1), (1, np.inf)):
            inside = (r > low) & (r <= high)
            rate = share(int(found[inside].sum()), inside.sum())
            print(f"  {low} to {high} mm: {rate}; {alone[inside].sum():.0f} with no other track")
        print(f"  pulls of x, y, z and mass {width(pulls).round(2)}")
        if first:
            first, events = np.array(first), signals.EVENTS["b_plus"]
            wrong = events - (first[:, 0] <= 0.3).sum()
            print(f"  first collision absent or 0.3 mm off: {share(wrong, events)}")
            print(f"  its pulls in x, y and z {width(first[:, 1:]).round(2)}")


def _would_pass(p, rows):
    pt, phi = p["pt"][rows], p["phi"][rows]
    momenta = pt * np.array([np.cos(phi), np.sin(phi), np.sinh(p["eta"][rows])])
    energy = np.sqrt((momenta**2).sum(axis=0) + PION_MASS**2).sum()
    return (
        len(rows) >= LEAST_TRACKS and energy**2 - (momenta.sum(axis=1) ** 2).sum() > LEAST_MASS**2
    )


def _passes(decays):
    return (decays["n_tracks"] >= LEAST_TRACKS) & (decays["mass"] > LEAST_MASS)


def scalars(seed, min_pt):
    """Of the scalars whose found tracks above 1 GeV would pass, those with a vertex that does."""
    for process in ("scalars_to_b", "scalars_to_d"):
        for pileup in (False, True):
            count, pulls = Counter(), []
            for event, _, decays in searched(process, seed, min_pt, pileup=pileup):
                p, born = event.particles, birthplaces(event.particles)
                origin = match_decays(decays, event.particle, born)
                seen = np.unique(event.particle[event.particle >= 0])
                seen = seen[(p["ancestor_pdg"][seen] == signals.SCALAR) & (p["pt"][seen] > 1)]
                for scalar in np.unique(born[seen]):
                    if not _would_pass(p, seen[born[seen] == scalar]):
                        continue
                    passed = np.flatnonzero((origin == scalar) & _passes(decays))
                    count.update(
                        wanted=1, passed=len(passed) > 0, vertices=(origin == scalar).sum()
                    )
                    own = np.flatnonzero((born == scalar) & (p["parent_pdg"] == signals.SCALAR))
                    if len(passed) and len(own):
                        off = decays.positions[passed[0]] - _place(p, "v", own[0])
                        pulls.append(off / _sigmas(decays, passed[0]))
            print(
                f"{process}{' amid pile-up' * pileup}: {share(count['passed'], count['wanted'])}; "
                f"{count['vertices'] / count['wanted']:.2f} vertices each; "
                f"pulls {width(pulls).round(2)}"
            )


def false_rates(seeds, min_pt):
    """Each new kind of vertex, in events that have no such decay."""
    for process in ("light_jets", "b_plus", "ttbar"):
        count = Counter()
        for seed in seeds if process == "ttbar" else seeds[:1]:
            for event, collisions, decays in searched(process, seed, min_pt):
                fake = match_decays(decays, event.particle, birthplaces(event.particles)) < 0
                near = (np.hypot(decays["x"], decays["y"]) < 5) & (decays["pdg"] == 0)
                count.update(events=1, decays=len(decays), fake=fake.sum(), near=near.sum())
                count.update(near_fake=(near & fake).sum(), cascades=decays["cascade"].sum())
                count.update(
                    passing=_passes(decays).sum(), cosmic=collisions.of_tracks["cosmic"].sum()
                )
        print(
            "{0}, {events} events: {decays} decays ({fake} fake); {near} within 5 mm of the beam "
            "({near_fake} fake); {cascades} cascades; {passing} with 5 tracks and 10 GeV; "
            "{cosmic} tracks marked as cosmic".format(process, **count)
        )


def scaling(seed, min_pt):
    """The search on one, two and three Geant4 events that are laid over each other."""
    seeder = Seeder(detectors.odd(), min_pt=min_pt, displaced=True)
    vertexer = Vertexer(detectors.odd())
    events = [hits for hits, _ in islice(geant4.events("ttbar", seed), 3)]
    for n in (1, 1, 2, 3):
        points = [np.concatenate([hits[axis] for hits in events[:n]]) for axis in "xyz"]
        tracks, finding = timed(partial(seeder.search, *points, mass=PION_MASS))
        (_, decays), seconds = timed(partial(vertexer.search, tracks, decays=True, points=points))
        print(
            f"pile-up {200 * n}: {len(tracks)} tracks in {finding:.3f} s, {len(decays)} decays in "
            f"{seconds:.3f} s, ratio {seconds / finding:.2f}; "
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB so far"
        )
