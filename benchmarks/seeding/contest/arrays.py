"""Our seeder alone, on arrays."""

from dataclasses import replace

import numpy as np

from benchmarks.seeding.contest import toy
from benchmarks.seeding.contest.ours import helix
from benchmarks.seeding.contest.race import Result, race, search
from benchmarks.seeding.contest.samples import Fatras, Geant4, Points, generic_tracker
from benchmarks.seeding.contest.scores import (
    capped,
    print_table,
    prompt,
    score,
    seeding_row,
    short,
    verdict,
)
from unhelix import Seeder, detectors
from unhelix.acts import EventSettings, detectorFromGeometry
from unhelix.species import PION_MASS, mass_and_charge

PIXEL_RADIUS = 200  # mm
#: Bins of `probability`. One with fewer tracks than this says too little.
EDGES, LEAST_TRACKS = np.linspace(0, 1, 11), 100


def _pixel_hits(events: list[Points]) -> list[Points]:
    return [event.keep(np.hypot(*event.xyz[:2]) < PIXEL_RADIUS) for event in events]


def _pixel_detector() -> detectors.Detector:
    odd = detectors.odd()
    return replace(odd, layers=tuple(each for each in odd.layers if each.technology == "pixel"))


def on_arrays(events: int, seed: int) -> None:
    """Geant4, ttbar + 200, on arrays: above 0.9 and 0.2 GeV, and with the pixel hits only."""
    odd, points = detectors.odd(), Geant4("ttbar", seed).points[:events]
    cases = {
        "min_pt=0.9": (search(Seeder(odd), points), 1),
        "min_pt=0.2": (search(Seeder(odd, min_pt=0.2), points), 0.25),
        "pixel hits": (search(Seeder(odd), _pixel_hits(points)), 1),
        "pixel hits and layers": (search(Seeder(_pixel_detector()), _pixel_hits(points)), 1),
    }
    first, rows = cases["min_pt=0.9"][0], {}
    for name, (result, least_pt) in cases.items():
        each = score(result, prompt(least_pt))
        rows[name] = {"above, GeV": str(least_pt), "/ first": each.ms / score(first).ms}
        rows[name] |= seeding_row(each)
        rows[name] |= {"5-7 hits, %": score(result, short).efficiency, "capped": capped(result)}
    counts = "{} particles above 1 GeV, and {} with 5-7 hits".format(
        *(len(score(first, each).seeded) for each in (prompt(), short))
    )
    print_table(f"Geant4 on arrays, {len(points)} events, {counts}", rows)


def _momentum_row(result: Result) -> dict[str, float]:
    ratios, pulls = [], []
    for (found,) in result.found:
        particles, tracks, rows = found.points.particles, found.candidates, verdict(found).particle
        good = (rows >= 0) & prompt()(particles)[rows]
        true = {name: particles[name][rows[good]] for name in ("pt", "eta", "charge")}
        ratios.append(tracks.pt[good] / true["pt"] - 1)
        fitted = (tracks.charge / (tracks.pt * np.cosh(tracks.eta)))[good]
        error = fitted - true["charge"] / (true["pt"] * np.cosh(true["eta"]))
        pulls.append(error / np.sqrt(tracks.covariance[good, 4, 4]))
    ratio, pull = (np.percentile(np.concatenate(v), (16, 50, 84)) for v in (ratios, pulls))
    return {
        "pT bias, median, %": 100 * ratio[1],
        "mean, %": 100 * float(np.concatenate(ratios).mean()),
        "sigma pT, %": 50 * (ratio[2] - ratio[0]),
        "pull q/p": (pull[2] - pull[0]) / 2,
    }


def electrons(events: int, seed: int) -> None:
    """Geant4, electrons of 1 to 10 GeV: efficiency and momentum, fitted as electrons or pions."""
    points, rows = Geant4("electrons", seed).points[:events], {}
    for name, mass in (("electron", float(mass_and_charge("electron")[0])), ("pion", PION_MASS)):
        result = search(Seeder(detectors.odd()), points, mass)
        each = score(result)
        rows[f"as {name}s"] = {"efficiency, %": each.efficiency, "fakes, %": each.fakes}
        rows[f"as {name}s"] |= _momentum_row(result)
    print_table(f"Electron gun, {len(each.seeded)} electrons", rows)


def _calibration(result: Result) -> dict[str, object]:
    stated = np.concatenate([found.candidates.probability for (found,) in result.found])
    real = np.concatenate([~verdict(found).fake for (found,) in result.found])
    bins, row, gaps = np.digitize(stated, EDGES[1:-1]), {}, []
    for number, low in enumerate(EDGES[:-1]):
        inside, cell = bins == number, None
        if inside.sum() >= LEAST_TRACKS:
            gaps.append(abs(stated[inside].mean() - real[inside].mean()))
            cell = f"{stated[inside].mean():.2f} {real[inside].mean():.2f} ({inside.sum()})"
        row[f"from {low:.1f}"] = cell
    return {"worst gap": float(max(gaps)) if gaps else None} | row


def probability(events: int, seed: int) -> None:
    """Stated against true `probability`: the ODD, its pixels, the GenericDetector and a toy."""
    odd, tracker = Geant4("ttbar", seed).points[:events], generic_tracker()
    generic = race(Fatras(tracker, EventSettings(seed=seed)), events, [helix()])["helix"]
    rng = np.random.default_rng(seed)
    cases = {
        "ODD": (detectors.odd(), odd),
        "ODD's pixels": (_pixel_detector(), _pixel_hits(odd)),
        "GenericDetector": (
            detectorFromGeometry(tracker.geometry),
            [found.points for (found,) in generic.found],
        ),
        "toy with noise": (toy.toy_detector(), [toy.toy_event(rng) for _ in range(10 * events)]),
    }
    for least in (0.5, 0):
        rows = {
            f"{name}, min_pt={min_pt}": _calibration(
                search(Seeder(detector, min_pt=min_pt, min_probability=least), points)
            )
            for name, (detector, points) in cases.items()
            for min_pt in (0.9, 0.2)
        }
        title = f"min_probability={least}: stated and true probability (tracks)"
        print_table(f"{title}, in bins of {LEAST_TRACKS} tracks or more", rows)
