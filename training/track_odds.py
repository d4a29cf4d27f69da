"""Train the network behind a track's `probability`, and write cpp/src/tracking/resolution/odds_weights.hpp.

It learns from the ODD alone, so that every other detector is a test. For variety the events are
also cut down to some of their layers, thinned, and drowned in noise. Rebuild afterwards. The finder
uses the network to settle hits between passes, so train twice after a large change.
"""

import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.seeding.contest.jets import write_dijets
from benchmarks.seeding.contest.ours import fast
from benchmarks.seeding.contest.race import race
from benchmarks.seeding.contest.samples import Fatras, Geant4, Points, odd_tracker
from unhelix import Seeder, detectors
from unhelix.acts import EventSettings
from unhelix.validation import match

SEED = 1000
HIDDEN = 64
#: Tracks that the odds alone put beyond doubt are most of all, and only this share is kept.
SURE_SHARE = 0.15
HEADER = Path(__file__).parents[1] / "cpp/src/tracking/resolution/odds_weights.hpp"
PIXELS, SHORT_STRIPS = 200, 720  # mm: the radii within which they lie


def from_acts() -> dict[str, list[Points]]:
    """ACTS's space points, whose stereo points slide and have ghosts."""

    def points(sample: Fatras | Geant4, events: int) -> list[Points]:
        (result,) = race(sample, events, [fast(min_pt=100)]).values()
        return [found.points for (found,) in result.found]

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "dijets.hepmc3")
        write_dijets(path, 121, SEED)
        return {
            "geant4": points(Geant4("displaced", SEED), 3),
            "fatras": points(Fatras(odd_tracker(), EventSettings(seed=SEED, llp="muons")), 4),
            "jets": points(Fatras(odd_tracker(), EventSettings(seed=SEED, hepmc=str(path))), 120),
        }


def within(events: list[Points], low: float, high: float, z: float = np.inf) -> list[Points]:
    def inside(xyz: np.ndarray) -> np.ndarray:
        r = np.hypot(*xyz[:2])
        return (low < r) & (r < high) & (np.abs(xyz[2]) < z)

    return [event.keep(inside(event.xyz)) for event in events]


def spoiled(
    events: list[Points], particles: float, noise: float, rng, *, by_collision: bool = False
) -> list[Points]:
    """Keep this share of the particles, less 3% of their hits. That share of all hits is noise."""
    result = []
    for event in events:
        count = len(event.owners)
        lots = np.arange(len(event.particles["vz"]))
        if by_collision:
            lots = np.unique(event.particles["vz"], return_inverse=True)[1]
        chosen = rng.random(len(lots))[lots] < particles
        kept = event.keep(chosen[event.owners] & (rng.random(count) > 0.03))
        x, y, z = event.xyz[:, rng.random(count) < noise]
        turned = (x + 1j * y) * np.exp(2j * np.pi * rng.random(len(x)))
        xyz = np.hstack([kept.xyz, [turned.real, turned.imag, z]]).astype(np.float32)
        result.append(Points(xyz, np.r_[kept.owners, np.full(len(x), -1)], event.particles))
    return result


def cases(acts: dict[str, list[Points]]) -> Iterator[tuple[list[Points], dict]]:
    rng, geant4 = np.random.default_rng(SEED), Geant4("displaced", SEED).points
    soft, displaced = {"min_pt": 0.2}, {"displaced": True}
    yield Geant4("electrons", SEED).points[:200], {}
    yield acts["jets"], {}
    yield geant4, displaced
    yield geant4[:2], displaced | {"min_pt": 0.5}
    yield acts["geant4"], displaced
    yield acts["fatras"], displaced
    yield within(geant4, 0, SHORT_STRIPS), {}
    yield within(geant4, 0, PIXELS), {}
    yield geant4[2:], soft
    for events in (geant4[:2], acts["fatras"][:2]):
        yield events, soft
        yield within(events, 0, PIXELS), soft
        yield within(events[:1], 0, SHORT_STRIPS, 510), soft
        yield within(events[:1], PIXELS, SHORT_STRIPS), {"min_pt": 0.5}
    for particles, noise in ((0.15, 0.5), (0.03, 0.2), (0.03, 0.03), (0.003, 0.05), (0, 0.3)):
        events = spoiled(acts["fatras"], particles, noise, rng)
        yield within(events, 0, PIXELS), soft
        yield within(events, 50, 400), soft
        yield within(events, 0, 130, 510), soft
        yield within(events, 100, 300, 510), {}
        yield events[:2], soft | displaced if noise < 0.1 else displaced
    for particles, noise in ((0.01, 0.15), (0.02, 0.4), (0.1, 0.3)):
        events = spoiled(acts["fatras"] * 4, particles, noise, rng, by_collision=True)
        yield within(events, 0, PIXELS, 510), soft
        yield within(events, 0, 130, 510), {}
        yield within(events, 50, 400, 1100), soft
    yield within(spoiled(acts["fatras"], 1, 0.7, rng), 0, 130, 510), {}


def labelled(events: list[Points], settings: dict) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each event's evidence, and whether its tracks are one particle's."""
    seeder = Seeder(detectors.odd(), min_probability=0, **settings)
    for event in events:
        if len(found := seeder.search(*event.xyz)):
            verdict = match(found.offsets, found.hits, event.owners, len(event.particles["pt"]))
            yield seeder._kernel.evidence(*event.xyz).reshape(len(found), -1), ~verdict.fake


def write_header(network: MLPClassifier) -> None:
    def numbers(values: np.ndarray) -> str:
        return "{" + ", ".join(f"{value:.4f}f" for value in values) + "}"

    (inputs, output), (hidden_bias, (output_bias,)) = network.coefs_, network.intercepts_
    HEADER.write_text(f"""\
// Written by training/track_odds.py, from ODD events of seed {SEED}.
#pragma once

namespace unhelix::odds_weights {{

inline constexpr float kInput[][{HIDDEN}] = {{{", ".join(map(numbers, inputs))}}};
inline constexpr float kHiddenBias[] = {numbers(hidden_bias)};
inline constexpr float kOutput[] = {numbers(output[:, 0])};
inline constexpr float kOutputBias = {output_bias:.4f}f;

}}  // namespace unhelix::odds_weights
""")
    subprocess.run(["clang-format", "-i", HEADER], check=True)


def train(acts: dict[str, list[Points]]) -> None:
    rows = [each for case in cases(acts) for each in labelled(*case)]
    evidence, real = map(np.concatenate, zip(*rows, strict=True))
    share = np.where(real & (evidence[:, 0] > 1), SURE_SHARE, 1)
    kept = np.random.default_rng(SEED).random(len(real)) < share
    network = MLPClassifier(HIDDEN, alpha=0.01, batch_size=512, warm_start=True, random_state=SEED)
    warnings.simplefilter("ignore", ConvergenceWarning)
    for rate, epochs in ((5e-3, 60), (5e-4, 30)):
        network.set_params(learning_rate_init=rate, max_iter=epochs, n_iter_no_change=epochs)
        network.fit(evidence[kept], real[kept], sample_weight=1 / share[kept])
    write_header(network)
    print(f"{len(real)} tracks, {np.mean(~real):.1%} fake; loss {network.loss_:.4f}")


if __name__ == "__main__":
    train(from_acts())
