"""The track fit, and the measured beam and alignment, in the ODD.

Make the Geant4 events first, with `python -m benchmarks.geant4`.
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import acts
import awkward as ak
import numpy as np

from benchmarks.seeding.contest.ours import fast
from benchmarks.seeding.contest.race import Result, race, search
from benchmarks.seeding.contest.samples import FIELD, Fatras, Geant4, Tracker, odd_tracker
from benchmarks.seeding.contest.scores import print_table, prompt, score, verdict
from benchmarks.timing import timed
from unhelix import Seeder, detectors, measure_conditions
from unhelix.acts import EventSettings
from unhelix.acts.sources.events import EventSource
from unhelix.acts.sources.particles import moved
from unhelix.species import PION_MASS, mass_and_charge

ODD = detectors.odd()


def quality(result: Result, wanted: Any) -> dict[str, Any]:
    """Of the tracks of the `wanted` particles. Widths are half the central 68%."""
    columns = []
    for (found,) in result.found:
        particles, t, rows = found.points.particles, found.candidates, verdict(found).particle
        pt, eta, charge = (particles[name][rows] for name in ("pt", "eta", "charge"))
        errors = np.sqrt(np.einsum("nii->in", t.covariance))
        off_q_over_p = t.charge / (t.pt * np.cosh(t.eta)) - charge / (pt * np.cosh(eta))
        off_theta = 2 * (np.arctan(np.exp(-t.eta)) - np.arctan(np.exp(-eta)))
        each = t.pt / pt - 1, off_q_over_p / errors[4], off_theta / errors[3], t.chi2 / t.ndf
        columns.append(np.array(each)[:, (rows >= 0) & wanted(particles)[rows]])
    joined = np.hstack(columns)
    low, median, high = np.percentile(joined, (16, 50, 84), axis=1)
    return {
        "tracks": joined.shape[1],
        "pT bias, %": 100 * median[0],
        "sigma pT, %": 50 * (high - low)[0],
        "pull q/p": (high - low)[1] / 2,
        "pull theta": (high - low)[2] / 2,
        "chi2/ndf": median[3],
    }


def on_geant4(seed: int) -> None:
    """Geant4: primaries of ttbar + 200 and electrons, and the time of a fit."""
    seeder, rows = Seeder(ODD), {}
    electron = float(mass_and_charge("electron")[0])
    for name, sample, mass in (
        ("ttbar + 200", "ttbar", PION_MASS),
        ("electrons", "electrons", electron),
        ("electrons as pions", "electrons", PION_MASS),
    ):
        rows[name] = quality(search(seeder, Geant4(sample, seed).points, mass), prompt())
    xyz = Geant4("ttbar", seed).points[0].xyz.astype(np.float32)
    tracks, seconds = timed(seeder.refit, *xyz, seeder.search(*xyz), repeats=20)
    rows["ttbar + 200"]["refit, us a track"] = 1e6 * seconds / len(tracks)
    print_table("Geant4, above 1 GeV", rows)


@dataclass(frozen=True, eq=False)
class InField(Tracker):
    provider: Any = None

    @property
    def field(self) -> Any:
        return self.provider


def in_solenoid(seed: int) -> None:
    """FATRAS: muons in acts.SolenoidBField, and in ACTS's map of it."""
    coil = acts.SolenoidBField(
        radius=1200, length=6000, nCoils=60, bMagCenter=FIELD * acts.UnitConstants.T
    )
    grid = acts.solenoidFieldMap((0, 3000), (-8000, 8000), (120, 320), coil)
    muons = EventSettings(source="gun", gun_particles=300, gun_max_eta=2.5, seed=seed)

    def within(low: float, high: float, particles: Any) -> Any:
        return (low <= abs(particles["eta"])) & (abs(particles["eta"]) < high)

    rows = {}
    for name, field in (("solenoid", coil), ("map", grid)):
        sample = Fatras(InField(odd_tracker().detector, None, field), muons)
        (result,) = race(sample, 4, [fast(species="muon")]).values()
        for low, high in ((0, 1), (1, 2), (2, 2.5)):
            rows[f"{name}, eta {low} to {high}"] = quality(result, partial(within, low, high))
    print_table("Muons in a solenoid", rows)


class OffsetSource(EventSource):
    """Every collision lies 5 mm off the axis."""

    def event(self, number: int) -> Any:
        event, offset = super().event(number), np.array([3.0, -4.0, 0, 0])
        return event._replace(vertices=[moved(each, offset) for each in event.vertices])


def unstated(seed: int) -> None:
    """FATRAS, ttbar + 200: efficiency with a misalignment or a beam offset that is not stated."""
    nominal, rows = EventSettings(seed=seed), {}
    for name, source in (
        ("nominal", nominal),
        ("modules 0.1 mm off", replace(nominal, misalign=0.1)),
        ("beam 5 mm off", OffsetSource(nominal)),
    ):
        (result,) = race(Fatras(odd_tracker(), source), 3, [fast()]).values()
        events = [found.points for (found,) in result.found]
        xyz = [ak.Array([event.xyz[axis] for event in events]) for axis in range(3)]
        found, seconds = timed(measure_conditions, ODD, *xyz)
        told = score(search(Seeder(ODD, **found.settings), events))
        rows[name] = {
            "beam, mm": f"{found.beam_x:.2f}, {found.beam_y:.2f}",
            "median spread, mm": float(np.median(found.alignment)),
            "measuring, s": seconds,
            "efficiency without, %": score(search(Seeder(ODD), events)).efficiency,
            "with, %": told.efficiency,
            "fakes, %": told.fakes,
        }
    print_table("Measured conditions, 3 events", rows)


PARTS = {"geant4": on_geant4, "solenoid": in_solenoid, "unstated": unstated}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--seed", type=int, default=7, help="all was tuned on seeds 1000 to 1999")
    args = parser.parse_args()
    PARTS[args.part](args.seed)


if __name__ == "__main__":
    main()
