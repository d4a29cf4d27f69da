"""Remake the decays' odds, python/unhelix/vertexing/odds.json: python -m training.vertex_odds

The sample is Geant4's ttbar + 200, for K0S, Lambda, conversions and nuclear interactions, and
FATRAS events with beauty, long-lived scalars and decays to two muons, alone and laid over those.
"""

import argparse
import functools
from collections import defaultdict

import numpy as np
from sklearn.linear_model import LogisticRegression

import unhelix
from benchmarks.vertexing import signals
from unhelix.storage import modelfile
from unhelix.vertexing import cascades, odds
from unhelix.vertexing.matching import birthplaces, match_decays

#: Each process, the least pT of its tracks in GeV, and whether it is laid over pile-up.
SAMPLES = (
    ("ttbar", 0.3, False),
    ("dimuons", 0.5, True),
    ("b_plus", 0.5, True),
    ("scalars_to_b", 0.5, True),
    ("scalars_to_d", 0.9, True),
    *((process, 0.3, False) for process in signals.EVENTS),
)
#: The PDG codes of what flies straight from a collision, and may leave just a pair.
POINTING = (310, 3122, 22, signals.SCALAR)
#: At most about this many pairs of one decay are trained on.
PAIRS_A_DECAY = 4
#: A decay to two muons counts as this many, unless it lies among the collisions' own tracks.
HEAVY_PAIR_WEIGHT = 20

_PAIR = ["one", "chi2", "radius", "sigma_r", "near_beam", "on_beam", "most_on_beam", "sigma_z"]
_PAIR += ["pt", "stiff", "eta", "doubt", "rivals", "crowd"]
_PASS = ["one", "chi2", "area", "radius", "pt", "on_beam", "displaced", "doubt", "crowd", "angle"]
_HITS = ["holes", "early_hits", "late"]
#: The inputs of each question. Three are asked of a pair, one of a pair that has grown, and the
#: others of a track that passes a vertex.
INPUTS = {
    "pointing": [*_PAIR, "mass", "heavy", "miss", "sigma_d0", "collision"],
    "any": [*_PAIR, "same_sign", "weighty"],
    "heavy_flavour": [
        *_PAIR,
        *("same_sign", "displaced", "least_displaced", "offset", "near_collision"),
        *("same_collision", "far", "flight"),
    ],
    "joins_near": [*_PASS, "v0", "beyond_beauty", "pointing", "same_collision"],
    "joins_far": [*_PASS, "v0", "mass"],
    "grown": [
        *("one", "pair", "evidence", "tracks", "chi2", "flight", "on_beam", "doubt", "sigma_z"),
        *("crowd", "beyond_beauty"),
    ],
    "joins_cascade": _PASS,
}


def _drawn(origin):
    """A decay of many tracks has a great many pairs, of which only a few are drawn."""
    siblings = np.bincount(origin + 1, minlength=1)[origin + 1]
    return (origin < 0) | (np.random.default_rng(0).random(len(origin)) * siblings < PAIRS_A_DECAY)


def of_pairs(search, event, born):
    """For each question: its rows, their terms, and the right answers."""
    pairs, terms = search.pairs()
    origin = match_decays(pairs, event.particle, born)
    true = origin >= 0
    sizes = np.bincount(born[born >= 0], minlength=len(born))
    code = np.abs(event.particles["parent_pdg"][origin])
    whole = true & np.isin(code, POINTING) & ((code != signals.SCALAR) | (sizes[origin] == 2))
    back = search.fit.points_back(pairs) & ~terms["same_sign"]
    near = search.fit.is_heavy_flavour(pairs)
    drawn = _drawn(origin)
    yield "pointing", back & (whole | ~true), terms, true
    yield "heavy_flavour", drawn & near, terms, true
    # A heavy pair with unseen daughters must be found too, and the sample has few heavy pairs.
    far = terms["far"] > 0
    repeats = (drawn & ~near) * np.where(
        whole & (code == signals.SCALAR) & far, HEAVY_PAIR_WEIGHT, 1
    )
    yield "any", np.repeat(np.arange(len(pairs)), repeats), terms, true


def _passing(search, vertices, event, born, *reach):
    """The tracks that pass the true ones among these vertices, and whether they belong there."""
    origin = match_decays(vertices, event.particle, born)
    vertices, origin = vertices.where(origin >= 0), origin[origin >= 0]
    passes, terms = search.passes(vertices, *reach)
    own = np.append(born, -1)[event.particle[passes["track"]]]
    return vertices, passes["vertex"], terms, own == origin[passes["vertex"]]


def of_passes(search, event, born):
    seeds, row, terms, true = _passing(search, search.seeds(*search.pairs()), event, born)
    drawn = _drawn(match_decays(seeds, event.particle, born))
    near = search.fit.is_heavy_flavour(seeds)[row]
    yield "joins_near", drawn[row] & near, terms, true
    yield "joins_far", drawn[row] & ~near, terms, true


def of_grown(search, event, born):
    seeds = search.seeds(*search.pairs())
    decays = search.grown(seeds, search.offers(seeds), np.ones(len(search.tracks), bool))
    true = match_decays(decays, event.particle, born) >= 0
    yield "grown", decays["n_tracks"] > 2, search.terms.of_grown(decays), true


def of_cascades(search, event, born):
    decays = search.find()
    hubs = decays.take(cascades.hubs(search, decays))
    heavy = np.where(np.abs(event.particles["ancestor_pdg"]) == signals.SCALAR, born, -1)
    _, row, terms, true = _passing(search, hubs, event, heavy, cascades.BLUR, cascades.MAX_CHI2)
    yield "joins_cascade", np.ones(len(row), bool), terms, true


def trained(events, *, with_hits):
    """Each step of the search is trained on what the steps before it give."""
    vertexer, weights = unhelix.Vertexer(unhelix.detectors.odd()), {}
    searches = [
        (vertexer.decay_search(e.tracks, e.points if with_hits else None, weights)[1], e, born)
        for e, born in events
    ]
    for search, _, _ in searches:
        search.pairs = functools.cache(search.pairs)
    for step in (of_pairs, of_passes, of_grown, of_cascades):
        inputs, answers, names = defaultdict(list), defaultdict(list), {}
        for each in searches:
            for question, rows, terms, true in step(*each):
                names[question] = INPUTS[question] + [name for name in _HITS if name in terms]
                inputs[question].append(
                    np.column_stack([terms[name][rows] for name in names[question]])
                )
                answers[question].append(true[rows])
        for question, tables in inputs.items():
            true = np.concatenate(answers[question])
            model = LogisticRegression(C=1, fit_intercept=False, solver="newton-cholesky")
            model.fit(np.vstack(tables), true)
            weights[question] = dict(
                zip(names[question], model.coef_[0].round(3).tolist(), strict=True)
            )
            print(f"{question}: {true.sum()} true of {len(true)}")
    return weights


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    seed = parser.parse_args().seed
    events = [
        (event, birthplaces(event.particles))
        for process, min_pt, pileup in SAMPLES
        for event in signals.tracked(process, seed, min_pt, pileup=pileup)
    ]
    content = {
        "with_hits": trained(events, with_hits=True),
        "without_hits": trained(events, with_hits=False),
    }
    provenance = {
        "command": f"python -m training.vertex_odds --seed {seed}",
        "unhelix": unhelix.__version__,
        "samples": [dict(zip(("process", "min_pt", "pileup"), s, strict=True)) for s in SAMPLES],
    }
    modelfile.save(
        odds.SHIPPED, odds.KIND, odds.VERSION, content, provenance=provenance, overwrite=True
    )


if __name__ == "__main__":
    main()
