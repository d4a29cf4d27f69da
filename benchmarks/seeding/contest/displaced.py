"""Tracks that start far from the beam: our one pass beside ACTS's two."""

import numpy as np

from benchmarks.seeding.contest import tunes
from benchmarks.seeding.contest.ours import fast, helix
from benchmarks.seeding.contest.peers import gbts, second_pass
from benchmarks.seeding.contest.race import Result, race, search
from benchmarks.seeding.contest.samples import Fatras, Geant4, odd_tracker
from benchmarks.seeding.contest.scores import added_muons, capped, print_table, score, v0_daughters
from unhelix import Seeder, detectors
from unhelix.acts import EventSettings

PROMPT = "helix, prompt only"
RADII = (10, 100, 200, 300)  # mm


def _race(sample: Fatras | Geant4, events: int, efficient: dict) -> dict[str, Result]:
    first = gbts("first pass alone", tunes.ODD_GBTS, ckf=True)
    entrants = [
        helix(ckf=True, displaced=True),
        fast(displaced=True),
        helix(PROMPT),
        first,
        second_pass("two passes, quick", first, tunes.QUICK_DISPLACED),
        second_pass("two passes, efficient", first, efficient),
    ]
    results = race(sample, events, entrants)
    # The same particles count for all: those with enough of the points that our seeder is given.
    for (found,) in results["helix"].found:
        found.points.particles["n_points"] = found.points.recounted().particles["n_points"]
    return results


def _row(result: Result, ours: Result, prompt_only: Result) -> dict[str, object]:
    muons, rest = score(result, added_muons), score(result)
    by_radius = muons.binned(np.hypot(muons.particles["vx"], muons.particles["vy"]), RADII)
    return {
        "seeding, ms": muons.ms,
        "/ ours": muons.ms / score(ours).ms,
        "/ our prompt": muons.ms / score(prompt_only).ms,
        "seeds": round(muons.seeds),
        "muons, %": muons.efficiency,
        **dict(zip(("r 10-100", "100-200", "200-300"), by_radius, strict=True)),
        "muons tracked, %": muons.track_efficiency,
        "V0 daughters, %": score(result, v0_daughters).efficiency,
        "prompt, %": rest.efficiency,
        "fakes, %": muons.fakes,
        "capped": capped(result),
    }


def _print(title: str, results: dict[str, Result]) -> None:
    ours, prompt_only = results["helix"], results[PROMPT]
    muons, daughters = (len(score(ours, each).seeded) for each in (added_muons, v0_daughters))
    title += f", {len(ours.found)} events, {muons} muons, {daughters} K0S and Lambda daughters"
    print_table(title, {name: _row(result, ours, prompt_only) for name, result in results.items()})


def on_plain_points(events: int, seed: int) -> None:
    """Geant4, ttbar + 200 + 200 displaced muons: our search on arrays, without stereo ghosts."""
    points = Geant4("displaced", seed).points[:events]
    results = {
        name: search(Seeder(detectors.odd(), displaced=displaced), points)
        for name, displaced in (("helix", True), (PROMPT, False))
    }
    _print("Geant4, plain long-strip points", results)


def on_geant4(events: int, seed: int) -> None:
    """The same events with ACTS's stereo points: our one pass beside ACTS's two."""
    sample = Geant4("displaced", seed)
    _print("Geant4, ACTS's stereo points", _race(sample, events, tunes.EFFICIENT_DISPLACED))


def on_fatras(events: int, seed: int) -> None:
    """As `displaced`, on FATRAS events."""
    sample = Fatras(odd_tracker(), EventSettings(seed=seed, llp="muons"))
    _print("FATRAS, ACTS's stereo points", _race(sample, events, tunes.FATRAS_DISPLACED))
