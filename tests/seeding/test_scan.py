import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unhelix
from ideal import helix

BINS = {"delta_xy": 0.5, "delta_z": 4.0}
N = 9


def jittered(rng, points):
    """Move hits as far as the promise allows: half a bin."""
    turn = rng.uniform(0, 2 * np.pi, N)
    half = BINS["delta_xy"] / 2
    z = rng.choice([-0.5, 0.5], N) * BINS["delta_z"]
    return points + rng.integers(2) * np.array([half * np.cos(turn), half * np.sin(turn), z])


def window(rng, value, width):
    """A range that holds `value`, often on its very edge."""
    low = value - width * rng.choice([0, 1, rng.random()])
    return low, low + width


def draw_nu(rng):
    nu = rng.choice([-1, 1]) / np.sinh(rng.choice([0.02, rng.uniform(0.1, 3)]))
    return nu, 1 / np.array(window(rng, 1 / nu, 0.015))


@settings(max_examples=300)
@given(st.integers(0, 2**32 - 1), st.sampled_from([0.0, np.pi, None]))
def test_no_helix_of_the_region_is_missed(seed, phase):
    rng = np.random.default_rng(seed)
    xc, yc, r = *rng.uniform(-2000, 2000, 2), np.exp(rng.uniform(np.log(60), np.log(2e4)))
    nu, nus = draw_nu(rng)
    z0 = (rng.uniform(-np.pi, np.pi) if phase is None else phase) * r / nu
    z = (rng.uniform(-np.pi, np.pi) * r + np.linspace(0, 1000, N)) / nu
    points = jittered(rng, helix(xc, yc, nu, r, z0, z))
    noise = rng.uniform(-1000, 1000, (3, 100))
    region = {"xc": window(rng, xc, 3), "yc": window(rng, yc, 3), "radius": window(rng, r, 20)}
    found = unhelix.scan(
        *np.hstack([points, noise]), **region, nu=nus, length=1000, min_hits=N, threads=1, **BINS
    )
    assert len(found) == 1
    assert set(found[0]["hits"].tolist()) >= set(range(N))


@settings(max_examples=300)
@given(st.integers(0, 2**32 - 1), st.sampled_from([0.0, np.pi, None]))
def test_the_prompt_form_misses_none(seed, azimuth):
    rng = np.random.default_rng(seed)
    azimuth = rng.uniform(-np.pi, np.pi) if azimuth is None else azimuth
    r = np.exp(rng.uniform(np.log(320), np.log(5e4)))
    nu, nus = draw_nu(rng)
    vertex = rng.uniform(-200, 200)
    z = vertex + rng.choice([-1, 1]) * np.linspace(30, 1000, N) / nu
    z0 = vertex + (azimuth + np.pi) * r / nu
    points = jittered(rng, helix(r * np.cos(azimuth), r * np.sin(azimuth), nu, r, z0, z))
    region = {"azimuth": window(rng, azimuth, 0.01), "radius": window(rng, r, r / 2)}
    found = unhelix.scan(*points, **region, nu=nus, min_hits=N, threads=1, **BINS)
    assert found["hits"].tolist() == [list(range(N))]
    assert found[0]["z_perigee"] == pytest.approx(vertex, abs=2 * BINS["delta_z"] + 2 / abs(nu))


def bundle(rng, n):
    """Helices with nearly the same axis, and their hits."""
    truth = np.column_stack(
        [
            rng.uniform(*ends, n)
            for ends in [(990, 1000), (0, 10), (1, 1.1), (700, 1300), (-900, 900)]
        ]
    )
    z = [z0 + np.pi * r / nu + np.linspace(0, 700, N) for *_, nu, r, z0 in truth]
    return truth, np.hstack([helix(*row, each) for row, each in zip(truth, z, strict=True)])


REGION = {"xc": (990, 1000), "yc": (0, 10), "nu": (1, 1.1), "radius": (700, 1300), "length": 800}


def test_each_peak_gives_a_helix_through_its_hits_on_any_number_of_threads():
    truth, points = bundle(np.random.default_rng(2), 20)
    found = unhelix.scan(*points, **REGION, threads=1, **BINS)
    assert sorted(map(sorted, found["hits"].tolist())) == np.arange(20 * N).reshape(20, N).tolist()
    for peak in found.tolist():
        own = points[:, peak["hits"]]
        model = helix(*(peak[name] for name in ("xc", "yc", "nu", "r", "z0")), own[2])
        assert np.abs(model - own).max() < BINS["delta_z"]
        assert peak["r"] == pytest.approx(truth[peak["hits"][0] // N, 3], abs=10)
    assert unhelix.scan(*points, **REGION, threads=3, **BINS).tolist() == found.tolist()


def test_helices_outside_the_region_and_noise_give_nothing():
    rng = np.random.default_rng(3)
    points = np.hstack([bundle(rng, 20)[1], rng.uniform(-1000, 1000, (3, 2000))])
    assert len(unhelix.scan(*points, **REGION | {"nu": (-1.1, -1)}, **BINS)) == 0
    assert len(unhelix.scan([], [], [], **REGION)) == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"xc": (-5e3, 5e3), "yc": (-5e3, 5e3)}, r"the grid has [\d,]{12,} cells"),
        ({"nu": (-1, 1)}, "nu must keep one sign"),
        ({"nu": (1, np.inf)}, "nu must be"),
        ({"radius": (0, 10)}, "radius must be"),
        ({"yc": None}, "both xc and yc"),
        ({"delta_z": 0}, "delta_z must be"),
    ],
)
def test_an_absurd_region_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        unhelix.scan([1.0], [2.0], [3.0], **REGION | change)


def test_the_scan_agrees_with_the_hit_driven_seeder():
    rng, detector = np.random.default_rng(4), unhelix.detectors.odd()
    barrel = [(each.r_min + each.r_max) / 2 for each in detector.layers if each.shape == "cylinder"]
    reach = np.sort(barrel)[:8]
    r, azimuth = rng.uniform(1700, 8000, 300), rng.uniform(-np.pi, np.pi, 300)
    nu, vertex = 1 / rng.uniform(0.2, 0.9, 300), rng.normal(0, 50, 300)
    z = vertex[:, None] + (2 * r / nu)[:, None] * np.arcsin(reach / (2 * r[:, None]))
    z0 = vertex + (azimuth + np.pi) * r / nu
    helices = zip(r * np.cos(azimuth), r * np.sin(azimuth), nu, r, z0, z, strict=True)
    points = np.hstack([helix(*each) for each in helices])

    found = unhelix.scan(*points, azimuth=(0, 1), nu=(1.1, 5), radius=(1700, 8000), min_hits=8)
    tracks = unhelix.Seeder(detector).find(*points).tolist()
    inside = [each for each in tracks if 0 < azimuth[each["hits"][0] // 8] < 1]
    assert len(found) == len(inside) == np.sum((azimuth > 0) & (azimuth < 1))
    for track in inside:
        # A peak also holds any stray hit that lies within the tolerance.
        (peak,) = (each for each in found.tolist() if set(track["hits"]) <= set(each["hits"]))
        assert track["pt"] == pytest.approx(0.6e-3 * peak["r"], rel=0.03)
        assert track["z0"] == pytest.approx(peak["z_perigee"], abs=4)
