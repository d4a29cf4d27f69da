"""Tracks from the beam: our stages beside the peers in ACTS."""

import numpy as np

from benchmarks.seeding.contest import tunes
from benchmarks.seeding.contest.ours import fast, helix
from benchmarks.seeding.contest.peers import gbts, grid_triplet
from benchmarks.seeding.contest.race import Entrant, Result, race, search
from benchmarks.seeding.contest.samples import Fatras, Geant4, generic_tracker, odd_tracker
from benchmarks.seeding.contest.scores import (
    Selection,
    capped,
    fit_quality,
    print_table,
    prompt,
    score,
    seeding_row,
    short,
)
from unhelix import Seeder, detectors
from unhelix._core import supported_isas
from unhelix.acts import EventSettings
from unhelix.acts.stages.stock import STOCK_SEEDING_REACH

FAST, CONTAINER, SOFT = "helix, fast tracking", "helix, ACTS tracks", "helix, from 0.2 GeV"
PEERS = ("GBTS", "GridTriplet, quick", "GridTriplet, efficient")
LOST_HITS = 0.05


def _narrower() -> list[Entrant]:
    """Our stage on AVX2, where that is not the widest that this CPU has."""
    return [helix("helix, AVX2", simd="avx2")] if "avx512" in supported_isas() else []


def _entrants(ckf: bool) -> list[Entrant]:
    return [
        helix(ckf=ckf),
        *_narrower(),
        helix("helix, as triplets", triplets=True),
        helix("helix, GBTS's input", pixels=tunes.ODD_GBTS.reach, ckf=ckf),
        helix("helix, GBTS's input, as triplets", pixels=tunes.ODD_GBTS.reach, triplets=True),
        helix("helix, GridTriplet's input", pixels=STOCK_SEEDING_REACH),
        helix(SOFT, min_pt=0.2),
        fast(FAST),
        fast(CONTAINER, container=True),
        gbts(PEERS[0], tunes.ODD_GBTS, ckf=ckf),
        gbts("GBTS, no decoy layer", tunes.ODD_GBTS, decoy=False),
        grid_triplet(PEERS[1], tunes.QUICK_TRIPLETS),
        grid_triplet(PEERS[2], tunes.EFFICIENT_TRIPLETS, ckf=ckf),
    ]


def _print_seeding(title: str, results: dict[str, Result], *, clutter: bool = False) -> None:
    """With `clutter`, also for the particles that only Geant4 makes."""
    peer, rows = score(results["GBTS"]), {}
    for name, result in results.items():
        each = score(result, prompt(0.25 if name == SOFT else 1))
        rows[name] = {"GBTS over it": peer.ms / each.ms} | seeding_row(each)
        rows[name]["capped"] = capped(result) or None
        if clutter:
            rows[name]["5-7 hits, %"] = score(result, short).efficiency
            everything = score(result, prompt(secondaries=True))
            rows[name]["tracked with secondaries, %"] = everything.track_efficiency
    counts = f"{len(results['GBTS'].found)} events, {len(peer.seeded)} particles above 1 GeV"
    print_table(f"{title}, {counts}" + " (0.25 GeV from 0.2)" * (SOFT in results), rows)


def _chain_times(results: dict[str, Result]) -> dict[str, dict[str, float]]:
    peer, stages = score(results["GBTS"]), results[CONTAINER].ms
    theirs, ours, gil = peer.ms + peer.ckf_ms, stages.total(), stages["track container"]
    rows = {
        "space points, GBTS and the CKF, ms": theirs,
        "ours, from the measurements to ACTS's track container, ms": ours,
        "theirs / ours": theirs / ours,
        "theirs / ours, to the table only": theirs / score(results[FAST]).ms,
        "share of ours for which the container holds the GIL, %": 100 * gil / ours,
    }
    return {name: {"value": value} for name, value in rows.items()}


def _print_chains(results: dict[str, Result]) -> None:
    tracked = {name: score(results[name]).track_efficiency for name in ("helix", *PEERS)}
    lead = tracked.pop("helix") - max(filter(None, tracked.values()))
    rows = {
        "efficiency after the CKF, less the best peer's, points": lead,
        "our time from 0.2 GeV / from 0.9": score(results[SOFT]).ms / score(results["helix"]).ms,
    }
    rows = {name: {"value": value} for name, value in rows.items()}
    print_table("Whole chains", rows | _chain_times(results))
    fits = {"CKF": results["helix"], "fast": results[FAST]}
    print_table("Fit above 1 GeV", {name: fit_quality(r, prompt()) for name, r in fits.items()})


def on_geant4(events: int, seed: int, *, ckf: bool = True) -> None:
    """Geant4, ttbar + 200: the seeders above 0.9 GeV, the CKF after them, and fast tracking."""
    results = race(Geant4("ttbar", seed), events, _entrants(ckf))
    _print_seeding("Geant4", results, clutter=True)
    if ckf:
        _print_chains(results)


def seeding_only(events: int, seed: int) -> None:
    """As `prompt`, without the CKF."""
    on_geant4(events, seed, ckf=False)


def on_fatras(events: int, seed: int) -> None:
    """As `prompt` on FATRAS events, and our seeder with some of their hits lost."""
    results = race(Fatras(odd_tracker(), EventSettings(seed=seed)), events, _entrants(ckf=True))
    _print_seeding("FATRAS", results)
    _print_chains(results)
    rng, seeder, rows = np.random.default_rng(seed), Seeder(detectors.odd()), {}
    for name, entrant in (("pixels and short strips", "helix"), ("all layers", FAST)):
        whole = (found.points for (found,) in results[entrant].found)
        left = [each.keep(rng.random(len(each.owners)) > LOST_HITS).recounted() for each in whole]
        rows[name] = seeding_row(score(search(seeder, left)))
    print_table(f"With {LOST_HITS:.0%} of the points lost; particles with 8 left count", rows)


def headline(events: int, seed: int) -> None:
    """Only the rows of `prompt` that the README quotes."""
    entrants = [helix(ckf=True), fast(FAST), fast(CONTAINER, container=True)]
    entrants.append(gbts("GBTS", tunes.ODD_GBTS, ckf=True))
    results = race(Geant4("ttbar", seed), events, entrants)
    _print_seeding("Geant4", results)
    print_table("Whole chains", _chain_times(results))


def generic(events: int, seed: int) -> None:
    """FATRAS in ACTS's GenericDetector: `addHelixSeeding` with no settings, and the peers."""
    entrants = [
        helix(),
        *_narrower(),
        helix("helix, GBTS's input", pixels=tunes.GENERIC_GBTS.reach),
        gbts("GBTS", tunes.GENERIC_GBTS),
        grid_triplet("GridTriplet", tunes.GENERIC_TRIPLETS),
    ]
    sample = Fatras(generic_tracker(), EventSettings(seed=seed))
    _print_seeding("GenericDetector", race(sample, events, entrants))


def soft_fits(events: int, seed: int) -> None:
    """FATRAS, ttbar + 200: the fast fit beside the CKF from 0.3 to 1 GeV, by species."""
    species = {"pion": 211, "kaon": 321, "proton": 2212}
    entrants = [helix("CKF as pion", ckf=True, min_pt=0.25)]
    entrants += [fast(f"fast as {name}", species=name, min_pt=0.25) for name in species]
    results = race(Fatras(odd_tracker(), EventSettings(seed=seed)), events, entrants)

    def soft(pdg: int) -> Selection:
        return lambda p: prompt(0.3)(p) & (p["pt"] < 1) & (np.abs(p["pdg"]) == pdg)

    rows = {
        f"{name}s, {fit}": fit_quality(results[fit], soft(pdg))
        for name, pdg in species.items()
        for fit in dict.fromkeys(("CKF as pion", "fast as pion", f"fast as {name}"))
    }
    print_table(f"Fit from 0.3 to 1 GeV, {events} events", rows)
