"""Efficiency in the cores of jets, where stiff tracks compete for their hits."""

import numpy as np
import pytest
from scipy.spatial import KDTree

import unhelix
from toy_tracks import crossings
from unhelix.validation import match

ODD = unhelix.detectors.odd()
MERGING = 0.1  # mm: closer crossings give one cluster
CORES, PARTICLES = 12, 1920  # in one event; in all events of a test


def jet(rng, size, width, least_pt):
    """The hits of several cores, each of `size` particles that spread by `width` in eta and phi."""
    axes = np.repeat(rng.uniform(-0.8, 0.8, (CORES, 2)), size, axis=0)
    eta, phi = rng.normal(axes, width).T
    pt, charge = least_pt * 3 ** rng.random(len(eta)), np.resize([-1, 1], len(eta))
    return crossings(ODD, pt, eta, phi, charge, rng.normal(0, 50), rng=rng)


def clusters(hits):
    """The points that sensors would give, and the particle of each, or -1 if several crossed it."""
    xyz = np.array(hits[:3])
    kept, lost = KDTree(xyz.T).query_pairs(MERGING, output_type="ndarray").T
    owners = hits.particle.copy()
    owners[kept] = -1
    return np.delete(xyz, lost, axis=1), np.delete(owners, lost)


@pytest.fixture(scope="module")
def seeder():
    return unhelix.Seeder(ODD)


def judge(seeder, size, width, least_pt):
    """The share of particles that are found, and of tracks that are fakes, by unshared hits."""
    rng, found, fake = np.random.default_rng(1), [], []
    while len(found) < PARTICLES:
        points, owners = clusters(jet(rng, size, width, least_pt))
        tracks = seeder.search(*points)
        own = owners[tracks.hits] >= 0
        offsets = np.r_[0, np.cumsum(own)][tracks.offsets]
        verdict = match(offsets, tracks.hits[own], owners, CORES * size)
        found.extend(verdict.found)
        fake.extend(verdict.fake)
    return np.mean(found), np.mean(fake)


def test_a_track_may_lose_several_inner_hits_to_its_neighbour(seeder):
    """Without `kLeastOwnHits` it finds 93%."""
    efficiency, fakes = judge(seeder, size=2, width=1e-4, least_pt=130)
    assert efficiency > 0.945
    assert fakes < 0.02


def test_a_track_that_strayed_onto_its_neighbour_is_found_among_the_hits_that_are_left(seeder):
    """Without the repeat of the first iteration it finds 86%."""
    efficiency, fakes = judge(seeder, size=2, width=1e-4, least_pt=200)
    assert efficiency > 0.91
    assert fakes < 0.06


def test_the_second_nearest_hit_is_followed_too(seeder):
    """Without that branch it finds 86%, and 9% of the tracks are fakes."""
    efficiency, fakes = judge(seeder, size=4, width=1e-3, least_pt=30)
    assert efficiency > 0.868
    assert fakes < 0.086
