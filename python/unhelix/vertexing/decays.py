"""The search for decays in one event: pair the tracks, rank the pairs, and grow the best."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix._core import vertexing as kernel
from unhelix.vertexing import odds
from unhelix.vertexing.decay_fit import DecayFit
from unhelix.vertexing.terms import Terms
from unhelix.vertexing.tracks import Floats
from unhelix.vertexing.vertices import Columns, Vertices, concatenated

#: The greatest chi2 of a pair where its circles cross, and once it is fitted.
MAX_ROUGH_CHI2, MAX_CHI2 = 25.0, 20.0
#: The greatest chi2 that a further track may add.
MAX_ADDED_CHI2 = 14.0
#: A track that starts on the first layer is paired only if it misses the collisions by this chi2.
MIN_MISS = 3.0
#: A track that starts on a later layer counts as missing them by at least this chi2. Unless it does
#: miss them by that second chi2, its vertex must lie beyond the last layer where it has no hit.
LATE_MISS, CLEAR_MISS = 10.0, 36.0
#: A pair that points back is fitted if its tracks' misses have at least this geometric mean.
#: Within this many mm of the beam, where tracks crowd, that mean rises as one over the radius.
MIN_MEAN_MISS, CROWDED_RADIUS = 8.0, 20.0
#: Any other pair is fitted if the geometric mean of miss times pT squared, in GeV, is this much.
#: That holds amid so many collisions. With fewer it falls in proportion, but not below this share.
MIN_MEAN_WORTH, CROWD, LEAST_CROWDING = 40.0, 100, 0.05
#: A decay lies at least this many sigmas from its collision.
LEAST_SIGNIFICANCE = 3.0
#: Before its fit, a pair points back if its line of flight passes within this many mm of the beam,
#: plus this share of its flight.
POINTING_OFFSET, POINTING_ANGLE = 0.1, 0.06
#: Tracks above this pT in GeV also pair with their own charge, and are offered to vertices even if
#: they suit a collision. The leading daughter of a B hadron hardly misses it.
STIFF_PT = 0.9
#: A track's first hit may be another particle's. A vertex lies no more than this many mm beyond its
#: second hit, or before the second layer that it crosses without a hit.
OVERSHOOT = 10.0
#: A pair is offered further tracks if its log-odds are no more than this below the least.
MAX_LACKING = 3.0
#: A track is offered to a pair if its log-odds to belong there are above this.
LEAST_OFFER = -1.0
#: The evidence of a track that joins a pair is log(1 + its odds), but at most this.
MAX_EVIDENCE = 3.0
#: A light pair that points back needs log-odds that are lower by this much: the peak in its mass,
#: which the odds know nothing of, will tell the rest.
PEAK_ALLOWANCE = 2.0


class DecaySearch:
    """One event's decays. Positions count from the line that the tracks refer to.

    Args:
        usable: Which tracks may be in a decay.
        weights: Those of the odds, if not the shipped ones.
    """

    def __init__(
        self,
        fit: DecayFit,
        terms: Terms,
        usable: NDArray[np.bool_],
        weights: odds.Weights | None = None,
    ) -> None:
        self.fit, self.terms, self.tracks, self.settings = fit, terms, fit.tracks, fit.settings
        self.weights = odds.shipped()[terms.passed is not None] if weights is None else weights
        self._miss, self._inner, outer = terms.miss, np.zeros(len(usable)), np.inf
        if terms.passed is not None and self.tracks.second_hit is not None:
            self._miss = np.maximum(terms.miss, LATE_MISS * (terms.passed[0] > 0))
            last = np.where(terms.miss > CLEAR_MISS, terms.passed[1], terms.passed[0])
            self._inner = np.maximum(last - OVERSHOOT, 0)
            outer = np.hypot(*self.tracks.second_hit[:2]) + OVERSHOOT
        self._outer = np.where(usable, outer, 0)
        self._stiff = self.tracks["pt"] > STIFF_PT

    def find(self) -> Vertices:
        """With the columns `log_odds` and `v0`. Light decays need not point back yet."""
        seeds = self.seeds(*self.pairs())
        offers, free = self.offers(seeds), np.ones(len(self.tracks), bool)
        decays, kept = self._judged(self.grown(seeds, offers, free))
        if kept.all():
            return decays.without("seed")
        # What the rejected ones took goes back to the other seeds. Their own may stand as pairs.
        free[decays.where(kept)["tracks"]] = False
        stripped = np.isin(offers["seed"], decays["seed"])
        offers = {name: column[~stripped] for name, column in offers.items()}
        more, also = self._judged(self.grown(seeds, offers, free))
        return concatenated([decays.where(kept), more.where(also)]).without("seed")

    def _judged(self, decays: Vertices) -> tuple[Vertices, NDArray[np.bool_]]:
        """Grown seeds with their own `log_odds`, and which of them are decays."""
        terms, pair = self.terms.of_grown(decays), decays["n_tracks"] == 2
        score = np.where(pair, decays["log_odds"], self.log_odds("grown", terms))
        kept = pair | (score > odds.log_odds_of(self.settings.min_probability))
        kept &= terms["flight"] > np.log(LEAST_SIGNIFICANCE)
        return decays.with_columns({"log_odds": score}).without("evidence"), kept

    def offers(self, seeds: Vertices) -> Columns:
        """Each `track` that a `seed` may take, its log-odds to belong there, and its `evidence`."""
        passes, terms = self.passes(seeds)
        near = self.fit.is_heavy_flavour(seeds)[passes["vertex"]]
        belongs = np.where(near, *(self.log_odds(k, terms) for k in ("joins_near", "joins_far")))
        # A track that suits a collision is no evidence: any pair beside a collision has many such.
        evidence = np.minimum(np.logaddexp(0, belongs), MAX_EVIDENCE) * (1 - terms["on_beam"]) ** 2
        found = {"seed": passes["vertex"], "track": passes["track"], "log_odds": belongs}
        return {k: v[belongs > LEAST_OFFER] for k, v in (found | {"evidence": evidence}).items()}

    def grown(self, seeds: Vertices, offers: Columns, free: NDArray[np.bool_]) -> Vertices:
        """The seeds that stand, with the `free` tracks that they took, and their `evidence`."""
        pairs = seeds["tracks"].reshape(-1, 2)
        available = free[pairs].all(axis=1)
        open_ = available[offers["seed"]] & free[offers["track"]]
        offers = {name: column[open_] for name, column in offers.items()}
        # A track goes to the seed that promises most.
        promise = np.bincount(offers["seed"], offers["evidence"], len(seeds)) - seeds["needed"]
        order = np.argsort(np.where(available, -promise, np.inf), kind="stable")
        rank, order = np.argsort(order)[offers["seed"]], order[: available.sum()]
        turn = np.lexsort((-offers["log_odds"], rank))
        grown = kernel.grow(
            *self.fit.inputs,
            pairs[order].ravel(),
            seeds.positions[order].ravel(),
            np.searchsorted(rank[turn], np.arange(len(order) + 1)),
            offers["track"][turn],
            offers["evidence"][turn],
            seeds["needed"][order],
            MAX_ADDED_CHI2,
        )
        decays, rows = self.fit.described(grown), order[grown["seeds"]]
        v0 = seeds["v0"][rows] & (decays["n_tracks"] == 2)
        columns = {"log_odds": seeds["log_odds"][rows], "evidence": grown["evidence"]}
        return decays.with_columns(columns | {"v0": v0, "seed": rows})

    def log_odds(self, question: str, terms: Columns) -> Floats:
        return odds.log_odds(self.weights[question], terms)

    def pairs(self) -> tuple[Vertices, Columns]:
        """The pairs that meet and are worth a fit, and the terms of their odds."""
        beam, log_miss = self.terms.beam, np.log(self._miss + 1e-9)
        crowding = np.clip(len(beam.z) / CROWD, LEAST_CROWDING, 1)
        limits = MAX_ROUGH_CHI2, MAX_CHI2, beam.x, beam.y, POINTING_OFFSET, POINTING_ANGLE
        found = kernel.pairs(
            *self.fit.inputs,
            self._inner,
            np.where(self._miss > MIN_MISS, self._outer, 0),
            log_miss + 2 * self.terms.log_pt - np.log(MIN_MEAN_WORTH * crowding),
            log_miss - np.log(MIN_MEAN_MISS),
            self._stiff | self.settings.same_sign | (not self.tracks.bent),
            kernel.PairLimits(*limits, CROWDED_RADIUS * crowding),
            self.settings.simd,
        )
        pairs = self.fit.described(found, errors=False)
        return pairs, self.terms.of_pairs(pairs)

    def seeds(self, pairs: Vertices, terms: Columns) -> Vertices:
        """The pairs that may start a decay, with the evidence that each has still `needed`."""
        bent, least = self.tracks.bent, odds.log_odds_of(self.settings.min_probability)
        # Without a field there are no charges, and no momenta to point back with.
        terms = terms | {"same_sign": terms["same_sign"] & bent & (not self.settings.same_sign)}
        back = self.fit.points_back(pairs) & ~terms["same_sign"]
        pointing = np.where(back, self.log_odds("pointing", terms), -np.inf)
        near = self.fit.is_heavy_flavour(pairs)
        score = np.where(near, self.log_odds("heavy_flavour", terms), self.log_odds("any", terms))
        score = np.maximum(score, pointing)
        v0 = (pairs["mass"] < self.settings.pointing_below) & (pointing > least - PEAK_ALLOWANCE)
        needed = least - np.maximum(score, np.where(v0, pointing + PEAK_ALLOWANCE, -np.inf))
        # Two tracks of one charge start a decay only if a third joins them.
        needed = np.where(terms["same_sign"], np.maximum(needed, 1e-3), needed)
        columns = {"log_odds": score, "needed": needed, "v0": v0}
        apart = terms["flight"] > np.log(LEAST_SIGNIFICANCE - 1)
        return pairs.with_columns(columns).where((needed < MAX_LACKING) & apart)

    def passes(
        self, vertices: Vertices, blur: float = 0.0, max_chi2: float = MAX_ADDED_CHI2
    ) -> tuple[Mapping[str, NDArray[Any]], Columns]:
        """The other tracks that pass each vertex, give or take `blur` in mm, and their terms."""
        passes = kernel.passes(
            *self.fit.inputs,
            np.where((self._miss > MIN_MISS) | (self._stiff & (blur == 0)), self._outer, 0),
            vertices.positions.ravel(),
            (vertices["covariance"] + blur**2 * np.eye(3)).ravel(),
            max_chi2,
            self.settings.simd,
        )
        count = len(self.tracks)
        own = vertices.rows * count + vertices["tracks"]
        other = ~np.isin(
            passes["vertex"].astype(np.int64) * count + passes["track"], own, kind="sort"
        )
        passes = {name: column[other] for name, column in passes.items()}
        return passes, self.terms.of_passes(passes, vertices)
