"""Fit the weights of `unhelix.vertexing.odds`, and print them.

The sample is Geant4's ttbar + 200, for K0S, Lambda, conversions and nuclear interactions, and
FATRAS events with a few heavy decays each.
"""

import argparse

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import geant4
from unhelix import Seeder, Vertexer, detectors
from unhelix.acts import Chain, ChainSettings
from unhelix.species import PION_MASS
from unhelix.validation import match
from unhelix.vertexing import odds
from unhelix.vertexing.matching import birthplaces, match_decays
from unhelix.vertexing.tracks import Tracks

MIN_PT = 0.5
#: Masses in GeV, each with the pile-up of its two events.
HEAVY = ((2.0, 200), (6.0, 200), (30.0, 200), (1.2, 20), (4.0, 0), (60.0, 20))
#: The PDG codes of what flies straight from a collision and leaves a pair; 35 is the heavy one.
POINTING = (310, 3122, 22, 35)


def events(seed):
    """The tracks, points, each point's particle, and the particles."""
    seeder = Seeder(detectors.odd(), min_pt=MIN_PT, displaced=True)
    for hits, particles in geant4.events("ttbar", seed):
        points = hits["x"], hits["y"], hits["z"]
        particles["parent_pdg"] = particles["parent_type"]
        yield seeder.search(*points, mass=PION_MASS), points, hits["particle"], particles
    for i, (mass, pileup) in enumerate(HEAVY):
        decays = {"llp": "decays", "llp_mass": mass, "llp_ctau": 2 * mass, "llp_count": 20}
        search = {"min_pt": MIN_PT, "displaced": True, "tracking": "fast", "pid": False}
        made = []
        Chain(ChainSettings(seed=seed + i, pileup=pileup, vertices=False, **decays, **search)).run(
            2, made.append
        )
        for event in made:
            points = tuple(event.points[axis] for axis in "xyz")
            yield event.candidates, points, event.points["particle"], event.particles


def labelled(tracks, points, hit_particle, particles):
    """The terms of every pair, with and without `points`, and what each pair truly is."""
    born = birthplaces(particles)
    owner = match(tracks.offsets, tracks.hits, hit_particle, len(born)).majority
    for given in (points, None):
        search = Vertexer(detectors.odd())._decay_search(Tracks.of(tracks, given))
        pairs, terms = search.pairs()
        place = match_decays(pairs, owner, born)
        pointing = (place >= 0) & np.isin(np.abs(particles["parent_pdg"][place]), POINTING)
        back = search.points_back(pairs)
        yield terms | {"true": place >= 0, "pointing": pointing, "points_back": back}


def weights(sample, pointing):
    pairs = {name: np.concatenate([event[name] for event in sample]) for name in sample[0]}
    true, decay, back = (pairs.pop(name) for name in ("true", "pointing", "points_back"))
    rows = back & (decay | ~true) if pointing else np.ones(len(true), bool)
    names = [name for name in pairs if pointing or name not in odds.POINTING_TERMS]
    model = LogisticRegression(C=3, fit_intercept=False, solver="newton-cholesky")
    model.fit(np.column_stack([pairs[name][rows] for name in names]), true[rows])
    return dict(zip(names, model.coef_[0].round(2).tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    samples = zip(*(labelled(*event) for event in events(parser.parse_args().seed)), strict=True)
    fitted = {
        (pointing, with_hits): weights(sample, pointing)
        for with_hits, sample in zip((True, False), samples, strict=True)
        for pointing in (True, False)
    }
    names = fitted[True, True]
    for name in names:
        print(f'    "{name}": {tuple(fitted[case].get(name, 0.0) for case in odds.CASES)},')


if __name__ == "__main__":
    main()
