from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unhelix
from ideal import helix, track_points
from unhelix.seeding.transform import bin_hits, helix_axis

seeds = st.integers(0, 2**32 - 1)
phases = st.sampled_from([0.0, np.pi, -np.pi, np.pi / 2]) | st.floats(-np.pi, np.pi)


@given(seeds)
def test_unravel_is_the_rotation_of_the_paper(seed):
    rng = np.random.default_rng(seed)
    x, y, z = rng.uniform(-1000, 1000, (3, 200))
    xc, yc, nu = *rng.uniform(-3000, 3000, 2), rng.uniform(-5, 5)
    arm = x - xc + 1j * (y - yc)
    turned = arm * np.exp(1j * z * nu / np.abs(arm))
    R, L = unhelix.unravel(x, y, z, xc=xc, yc=yc, nu=nu)
    np.testing.assert_allclose(R * np.exp(1j * L / R), turned, atol=1e-6)
    assert np.all(np.abs(L) <= (np.pi + 0.5) * R)


@given(seeds, phases, st.floats(0.1, 30))
def test_a_helix_becomes_a_point_at_any_azimuth_over_any_number_of_turns(seed, phase, angle):
    rng = np.random.default_rng(seed)
    xc, yc, r = *rng.uniform(-2000, 2000, 2), rng.uniform(100, 5000)
    nu = rng.choice([-1, 1]) * rng.uniform(0.1, 10)
    z0 = phase * r / nu
    points = helix(xc, yc, nu, r, z0, z0 + rng.uniform(-1, 1, 12) * angle * r / nu)
    crowd = np.hstack([points, rng.uniform(-1000, 1000, (3, 5000))])
    R, L = (each[:12] for each in unhelix.unravel(*crowd, xc=xc, yc=yc, nu=nu))
    np.testing.assert_allclose(R, r, atol=1e-8)
    assert np.ptp(L) < 1e-6
    assert np.exp(1j * L[0] / r) == pytest.approx(np.exp(1j * nu * z0 / r))


def test_a_smeared_helix_stays_whole_where_l_wraps():
    rng = np.random.default_rng(1)
    for phase in np.pi + np.linspace(-0.6, 0.6, 601):
        points = helix(500, 0, 1.0, 500, phase * 500, np.linspace(0, 600, 12))
        _, L = unhelix.unravel(*points + rng.normal(0, 1, points.shape), xc=500, yc=0, nu=1.0)
        assert np.ptp(L) < 25


@pytest.mark.parametrize("field", [2.0, -3.8])
@pytest.mark.parametrize("charge", [1, -1])
@pytest.mark.parametrize("eta", [1.3, -0.4])
def test_the_axis_of_a_track_unravels_its_path(field, charge, eta):
    track = {"pt": 0.8, "eta": eta, "phi": 2.5, "d0": -40.0, "charge": charge}
    points = track_points(**track, z0=15.0, field=field, arcs=np.linspace(0, 900, 10))
    R, L = unhelix.unravel(*points, **helix_axis(**track, field=field))
    assert np.ptp(R) < 1e-4
    assert np.ptp(L) < 1e-4


@given(seeds, st.floats(1e-3, 30), st.floats(1e-3, 30), st.integers(1, 4))
def test_peaks_are_the_full_bins_of_a_plain_histogram(seed, delta_r, delta_l, min_hits):
    rng = np.random.default_rng(seed)
    R, L = rng.uniform(-100, 100, (2, 100))[:, rng.integers(0, 100, 300)]
    bins = defaultdict(list)
    for hit in range(300):
        bins[np.floor(R[hit] / delta_r), np.floor(L[hit] / delta_l)].append(hit)
    full = {key: hits for key, hits in sorted(bins.items()) if len(hits) >= min_hits}

    found = unhelix.peaks(R, L, delta_r=delta_r, delta_l=delta_l, min_hits=min_hits)
    assert found["hits"].tolist() == list(full.values())
    assert found["count"].tolist() == list(map(len, full.values()))
    assert found["R"].tolist() == [(row + 0.5) * delta_r for row, _ in full]
    assert found["L"].tolist() == [(column + 0.5) * delta_l for _, column in full]
    assert bin_hits(R, L, delta_r=delta_r, delta_l=delta_l).occupied == len(bins)


def test_bins_far_outnumbering_any_memory_are_fine():
    found = unhelix.peaks([1e3] * 7 + [0], [5e3] * 7 + [0], delta_r=1e-6, delta_l=1e-6)
    assert found["hits"].tolist() == [list(range(7))]


def test_no_hits_and_a_hit_on_the_axis():
    assert (
        len(unhelix.peaks(*unhelix.unravel([], [], [], xc=1, yc=2, nu=1), delta_r=1, delta_l=1))
        == 0
    )
    assert np.array(unhelix.unravel([1], [2], [3], xc=1, yc=2, nu=1)).tolist() == [[0], [0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: unhelix.unravel([np.nan], [1], [1], xc=0, yc=0, nu=1), "x must be finite"),
        (lambda: unhelix.unravel([1, 2], [1], [1], xc=0, yc=0, nu=1), "same length"),
        (lambda: unhelix.unravel([1], [1], [1], xc=0, yc=0, nu=np.inf), "nu must be"),
        (lambda: unhelix.peaks([1], [1], delta_r=0, delta_l=1), "delta_r must be"),
        (lambda: unhelix.peaks([0, 1e9], [0, 1e9], delta_r=1e-9, delta_l=1e-9), "too small"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
