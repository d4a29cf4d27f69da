"""The scan beside the triplets, on arrays and in a sequencer."""

import numpy as np

from benchmarks.seeding.contest import tunes
from benchmarks.seeding.contest.far_muons import amid, far_muons
from benchmarks.seeding.contest.ours import helix
from benchmarks.seeding.contest.peers import gbts, grid_triplet
from benchmarks.seeding.contest.race import race, search
from benchmarks.seeding.contest.samples import Fatras, Geant4, Points, odd_tracker
from benchmarks.seeding.contest.scores import (
    Selection,
    added_muons,
    print_table,
    prompt,
    score,
    seeding_row,
)
from unhelix import Seeder, detectors
from unhelix.acts import EventSettings

METHODS = ("triplets", "scan")
FAR_MUONS = 100  #: in one event


def _both(name: str, events: list[Points], wanted: Selection, **settings: float) -> dict[str, dict]:
    """A row for each method. Only the scan has cells, and it plans on meeting an occupancy."""
    rows, first = {}, None
    for method in METHODS:
        seeder = Seeder(detectors.odd(), method=method, **settings)
        cells = np.mean([seeder._kernel.scanned(*event.xyz) for event in events])
        each = score(search(seeder, events), wanted)
        first = first or each.ms
        rows[f"{name}, {method}"] = {
            "particles": len(each.seeded),
            "efficiency, %": each.efficiency,
            "fakes, %": each.fakes,
            "time, ms": each.ms,
            "/ triplets": each.ms / first,
            "1e9 cells": cells / 1e9 or None,
            "1e9 cells/s": cells / each.ms / 1e6 or None,
        }
    return rows


def _overlaid(events: list[Points]) -> Points:
    starts = np.cumsum([0, *(len(event.particles["pt"]) for event in events)])
    owners = [
        np.where(event.owners < 0, -1, event.owners + start)
        for event, start in zip(events, starts, strict=False)
    ]
    particles = {k: np.concatenate([e.particles[k] for e in events]) for k in events[0].particles}
    return Points(np.hstack([event.xyz for event in events]), np.concatenate(owners), particles)


def on_arrays(events: int, seed: int) -> None:
    """Both methods on Geant4 events: prompt, soft, three events overlaid, and added muons."""
    points, displaced = (Geant4(name, seed).points[:events] for name in ("ttbar", "displaced"))
    rows = _both("above 1 GeV", points, prompt())
    rows |= _both("above 0.3 GeV", points[:2], prompt(0.3), min_pt=0.3)
    rows |= _both("overlaid", [_overlaid(points[:3])], prompt())
    rows |= _both("added muons", displaced, added_muons, displaced=True)
    print_table(f"Geant4 on arrays, {len(points)} events", rows)


def far(events: int, seed: int) -> None:
    """Both methods on Geant4 events with toy muons whose d0 is 220 to 280 mm."""
    rng = np.random.default_rng(seed)
    points = [
        amid(event, far_muons(detectors.odd(), FAR_MUONS, rng))
        for event in Geant4("ttbar", seed).points[:events]
    ]
    rows = _both("far muons", points, lambda particles: particles["far"], displaced=True)
    print_table(f"Geant4 on arrays, {len(points)} events", rows)


def _race(title: str, sample: Fatras | Geant4, events: int) -> None:
    entrants = [
        *(helix(method, ckf=True, method=method) for method in METHODS),
        gbts("GBTS", tunes.ODD_GBTS, ckf=True),
        grid_triplet("GridTriplet, efficient", tunes.EFFICIENT_TRIPLETS, ckf=True),
    ]
    scores = {name: score(result) for name, result in race(sample, events, entrants).items()}
    peer = scores["GBTS"]
    rows = {
        name: {
            "GBTS over it": peer.ms / each.ms,
            "without space points": (peer.ms - peer.points_ms) / (each.ms - each.points_ms),
        }
        | seeding_row(each)
        for name, each in scores.items()
    }
    print_table(f"{title}, {events} events, {len(peer.seeded)} particles above 1 GeV", rows)


def on_geant4(events: int, seed: int) -> None:
    """Geant4, ttbar + 200: both methods as stages, beside the peers, and the CKF after each."""
    _race("Geant4", Geant4("ttbar", seed), events)


def on_fatras(events: int, seed: int) -> None:
    """As `methods-race`, on FATRAS events."""
    _race("FATRAS", Fatras(odd_tracker(), EventSettings(seed=seed)), events)
