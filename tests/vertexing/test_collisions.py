import dataclasses

import awkward as ak
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import toy_vertices as toy
from unhelix import InputError, _core
from unhelix.detectors import odd
from unhelix.vertexing import Vertexer
from unhelix.vertexing.matching import match_collisions


@pytest.fixture(scope="module")
def vertexer():
    return Vertexer(odd())


def crossing(seed, count=100, centre=(0, 0), width=0.0125, size=12):
    rng = np.random.default_rng(seed)
    positions = rng.normal([*centre, 0], [width, width, 1], (count, 3))
    positions[:, 2] = np.linspace(-150, 150, count)
    return positions, toy.collisions(rng, positions, size)


@pytest.mark.parametrize(
    ("centre", "width"),
    [((0, 0), 0.0125), ((0.8, -1.1), 0.02), ((0, 0), 0.05), ((-3, 2), 0.15), ((0, 0), 0.5)],
)
def test_collisions_have_unit_pulls_wherever_the_beam_is(vertexer, centre, width):
    positions, tracks = crossing(1, 200, centre, width)
    found = vertexer.search(tracks)[0]
    matched = match_collisions(found["z"], positions[:, 2])
    assert (matched >= 0).sum() >= 198
    assert (matched < 0).sum() <= 3
    for axis, name in enumerate("xyz"):
        pulls = (found[name] - positions[matched, axis]) / found[f"sigma_{name}"]
        assert 0.75 < pulls[matched >= 0].std() < 1.2


@pytest.mark.parametrize(("count", "size"), [(1, 3), (1, 2000), (2, 30), (6, 8)])
@pytest.mark.parametrize("width", [0.0125, 0.1, 0.4])
def test_few_collisions_are_found_whole_in_any_beam(vertexer, count, size, width):
    for seed in range(5):
        positions, tracks = crossing(seed, count, (0.3, 0), width, size)
        found = vertexer.search(tracks)[0]
        places = np.column_stack([found[axis] for axis in "xyz"])[np.argsort(found["z"])]
        assert places == pytest.approx(positions, abs=0.15)
        assert found["n_tracks"].min() > 0.85 * size


def test_a_decay_beside_the_beam_is_no_collision(vertexer):
    tracks = toy.collisions(np.random.default_rng(9), [[0, 0, 5], [0.7, 0.3, 6]], [30, 5])
    assert vertexer.collisions(tracks).z.to_list() == pytest.approx([5], abs=0.05)


def test_close_collisions_are_told_apart_and_the_hardest_comes_first(vertexer):
    tracks = toy.collisions(np.random.default_rng(2), [[0, 0, 5], [0, 0, 5.35]], [10, 30])
    found = vertexer.collisions(tracks)
    assert found.z.to_list() == pytest.approx([5.35, 5], abs=0.05)
    assert [sorted(each) for each in found.tracks.to_list()] == [[*range(10, 40)], [*range(10)]]
    pt = tracks["pt"][:10] / (1 + 2 * toy.SIGMAS[4])
    assert found.sum_pt2[1] == pytest.approx((pt**2).sum(), rel=1e-3)


def test_a_pt_that_is_hardly_measured_does_not_make_a_collision_the_hardest(vertexer):
    tracks = toy.collisions(np.random.default_rng(2), [[0, 0, -40], [0, 0, 5]], [10, 30])
    tracks["pt"][0], tracks["covariance"][0, 4, 4] = 200, 0.1**2
    assert vertexer.collisions(tracks).z[0] == pytest.approx(5, abs=0.05)


@pytest.mark.parametrize("beam_width", [0.0125, None])
def test_a_decay_is_not_the_collision_even_if_it_has_more_tracks(beam_width):
    vertexer = Vertexer(odd(), beam_width=beam_width)
    for seed in range(10):
        tracks = toy.collisions(np.random.default_rng(seed), [[0, 0, 5], [2, 1, 8]], [5, 12])
        (found,) = vertexer.collisions(tracks)
        assert [found.x, found.y, found.z] == pytest.approx([0, 0, 5], abs=0.1)


def test_two_stiff_tracks_of_a_b_jet_make_no_collision():
    rng = np.random.default_rng(0)
    jet = toy.tracks_from([1, 0, 6], [[20, 0.1, 5], [15, -0.1, 4]], [1, -1], rng)
    tracks = toy.joined(toy.collisions(rng, [[0, 0, 5]], 12), jet)
    found = Vertexer(odd(), beam_width=0.0125).collisions(tracks)
    assert found.z.to_list() == pytest.approx([5], abs=0.05)


def test_a_stated_beam_holds_two_opposite_tracks():
    rng, vertexer, pulls = np.random.default_rng(1), Vertexer(odd(), beam_width=0.01), []
    for place in rng.normal(0, [0.01, 0.01, 50], (150, 3)):
        tracks = toy.tracks_from(place, [[2, 0, 1], [-2, 0.01, 0.5]], [1, -1], rng)
        found = vertexer.search(tracks)[0]
        assert found["sigma_x"].max(initial=0) < 0.011
        pulls += list((found.positions - place) / np.sqrt(found["covariance"].diagonal(0, 1, 2)))
    assert len(pulls) > 145
    assert np.std(pulls, axis=0) == pytest.approx(np.ones(3), abs=0.2)


@pytest.mark.parametrize(("centre", "width"), [((0.02, 0), 0.02), ((0.4, -1), 0.2)])
def test_the_beam_is_measured_on_many_small_events(vertexer, centre, width):
    rng = np.random.default_rng(2)
    places = rng.normal([*centre, 0], [width, width, 50], (80, 3))
    events = [toy.collisions(rng, [place], 10) for place in places]
    beam = vertexer.measure_beam(events)
    assert beam["beam_width"] == pytest.approx(width, rel=0.25)
    assert [beam["beam_dx"], beam["beam_dy"]] == pytest.approx(centre, abs=width / 2)
    assert vertexer.measure_beam(events[:3]) == {}


@pytest.mark.parametrize(("sigma_d0", "sigma_z0"), [(0.2, 1), (0.5, 4), (1, 20)])
def test_coarse_tracks_give_their_collision(vertexer, sigma_d0, sigma_z0):
    rng = np.random.default_rng(3)
    tracks = toy.collisions(rng, [[0, 0, 5]], 100)
    for i, (name, sigma) in enumerate({"d0": sigma_d0, "z0": sigma_z0}.items()):
        tracks[name] += rng.normal(0, sigma, 100)
        tracks["covariance"][:, i, i] += sigma**2
    (found,) = vertexer.collisions(tracks)
    assert found.n_tracks > 95
    assert found.z == pytest.approx(5, abs=0.35 * sigma_z0)


def test_impact_parameters_are_not_biased_by_the_track_itself():
    places, tracks = crossing(4, 300, size=4)
    vertexer = Vertexer(odd(), beam_width=0.0125)
    found, impacts = vertexer.collisions(tracks), vertexer.impact_parameters(tracks)
    assert np.median(np.abs(found.z[impacts.collision] - places[:, 2].repeat(4))) < 0.03
    # With the track in the fit, the residual in z would be 0.87 of its own error, not 1.15.
    assert np.quantile(np.abs(impacts.ip_z), 0.683) / toy.SIGMAS[1] == pytest.approx(1.17, abs=0.1)
    for name in ("ip_xy", "ip_z"):
        pulls = impacts[name] / impacts[f"sigma_{name}"]
        assert np.quantile(np.abs(pulls), 0.683) == pytest.approx(1, abs=0.12)


def test_time_tells_collisions_at_one_z_apart(vertexer):
    rng, pulls = np.random.default_rng(5), []
    for _ in range(40):
        tracks = toy.collisions(rng, [[0, 0, 5], [0, 0, 5], [0, 0, 30]], [20, 12, 6])
        assert len(vertexer.collisions(tracks)) == 2
        times = np.array([-0.1, 0.1, np.nan])
        tracks["t0"] = rng.normal(times.repeat([20, 12, 6]), 0.03)
        found = vertexer.collisions(tracks | {"sigma_t0": np.full(38, 0.03)})
        found = found[np.argsort(np.asarray(found.t))]
        assert np.abs(found.n_tracks - np.array([20, 12, 6])).to_numpy().max() <= 2
        assert np.isnan(found.t[2])
        pulls += ((found.t - times) / found.sigma_t)[:2].to_list()
    assert np.std(pulls) == pytest.approx(1, abs=0.25)


def test_positions_count_from_the_line_that_the_tracks_refer_to():
    tracks = toy.collisions(np.random.default_rng(3), [[0, 0, 7]], 40)
    (found,) = Vertexer(odd(), beam_x=2.0, beam_y=-3.0).collisions(tracks)
    assert [found.x, found.y, found.z] == pytest.approx([2, -3, 7], abs=0.03)


def test_every_vector_width_gives_the_same_bits():
    tracks = crossing(4, 300, size=5)[1]
    first, *others = (
        Vertexer(odd(), simd=isa).collisions(tracks).to_list() for isa in _core.supported_isas()
    )
    assert len(first) > 250
    assert all(other == first for other in others)


def test_many_events_give_one_list_each(vertexer):
    tracks = ak.Array(crossing(5, 3)[1])
    found = vertexer.collisions(ak.unflatten(tracks, [24, 0, 12]))
    assert ak.num(found).to_list() == [2, 0, 1]
    assert found[2].to_list() == vertexer.collisions(tracks[24:]).to_list()
    assert len(vertexer.collisions(ak.unflatten(tracks, [36])[:0])) == 0


def test_a_failed_fit_is_left_out(vertexer):
    tracks = crossing(6, 1)[1]
    tracks["z0"][3], tracks["covariance"][5, 0, 1], tracks["pt"][7] = np.nan, np.inf, 0
    assert sorted(vertexer.collisions(tracks).tracks[0]) == [0, 1, 2, 4, 6, 8, 9, 10, 11]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"covariance": None}, "covariance.*Seeder.fit"),
        ({"covariance": np.ones((12, 6, 6))}, r"shape \(12, 5, 5\)"),
        ({"eta": np.ones(3)}, "eta must have shape"),
        ({"d0": ["a"] * 12}, "d0 must hold real numbers"),
    ],
)
def test_wrong_tracks_are_refused(vertexer, change, message):
    with pytest.raises(InputError, match=message):
        vertexer.collisions(crossing(7, 1)[1] | change)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    arrays(np.float32, (6, 8), elements=st.floats(width=32) | st.floats(-3, 3, width=32)),
    arrays(np.float32, (8, 5, 5), elements=st.floats(-1, 1, width=32) | st.floats(width=32)),
    st.booleans(),
    st.sampled_from([(), ((0, 1), (500, 0.1))]),
)
def test_any_numbers_give_finite_vertices(parameters, covariance, mend, profile):
    tracks = crossing(8, 1, size=8)[1]
    tracks["d0"] += np.arange(8) % 2
    for name, values in zip(tracks, [*parameters, covariance], strict=True):
        tracks[name][: 2 if mend else 8] = values[: 2 if mend else 8]
    detector = dataclasses.replace(odd(), field_profile=profile)
    vertexer = Vertexer(detector, min_probability=0, pointing_below=0, same_sign=True)
    for found in vertexer.search(tracks, decays=True):
        assert all(np.isfinite(column).all() for column in (found.columns | found.lists).values())
        assert len(set(found["tracks"])) == len(found["tracks"])
