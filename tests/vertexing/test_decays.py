import dataclasses
import pickle

import awkward as ak
import numpy as np
import pytest

import toy_vertices as toy
from unhelix import InputError, _core
from unhelix.detectors import odd
from unhelix.species import ELECTRON_MASS, mass_and_charge
from unhelix.vertexing import Vertexer, Vertices, invariant_mass
from unhelix.vertexing.masses import KNOWN_DECAYS, PROTON_MASS
from unhelix.vertexing.matching import birthplaces, match_decays

PION, MUON, K0S, LAMBDA = 0.13957, 0.105658, 0.497611, 1.115683
KAON, J_PSI, B_PLUS = 0.493677, 3.0969, 5.27941
COLLISION = np.array([0, 0, 12.0])


@pytest.fixture(scope="module")
def vertexer():
    return Vertexer(odd())


def decay(rng, mass, daughters, radius, pt=3.0, field=toy.FIELD):
    """Its place, its momentum and its two tracks, the positive first."""
    heading = toy.directions(rng, 1)[0]
    place, momenta = COLLISION + radius * heading, toy.two_body(rng, pt * heading, mass, *daughters)
    return place, pt * heading, toy.tracks_from(place, momenta, [1, -1], rng, field)


def with_collision(rng, *decays):
    return toy.joined(*decays, toy.collisions(rng, [COLLISION], 30))


@pytest.mark.parametrize("field", [2.0, -3.8])
def test_fit_has_unit_pulls_and_the_true_mass(field):
    rng = np.random.default_rng(1)
    decays = [decay(rng, K0S, (PION, PION), rng.uniform(5, 150), field=field) for _ in range(400)]
    places, momenta, tracks = zip(*decays, strict=True)
    tracks += (toy.collisions(rng, [[0, 0, z] for z in range(-100, -20, 2)], 30),)
    found = Vertexer(odd(), field).fit(with_collision(rng, *tracks), np.arange(800).reshape(-1, 2))
    pulls = [(found[k] - np.array(places)[:, i]) / found[f"sigma_{k}"] for i, k in enumerate("xyz")]
    pulls += [found.d0 / found.sigma_d0, (found.z0 - COLLISION[2]) / found.sigma_z0]
    pulls += [np.sqrt(found.chi2)]
    assert np.quantile(np.abs(pulls), 0.683, axis=1) == pytest.approx(np.ones(6), abs=0.17)
    assert np.median(found.mass) == pytest.approx(K0S, abs=3e-4)
    assert np.median(np.abs(found.pz - np.array(momenta)[:, 2])) < 0.01
    flights = np.linalg.norm(places - COLLISION, axis=1)
    assert np.median(np.abs(found.flight - flights) / found.sigma_flight) == pytest.approx(
        0.67, 0.2
    )


@pytest.mark.parametrize("field", [2.0, -2.0])
def test_decays_are_fitted_in_the_local_field(field):
    detector = dataclasses.replace(
        odd(), field=field, field_profile=((0, 1), (300, 0.95), (900, 0.6))
    )
    rng, charges = np.random.default_rng(5), np.tile([1, -1], 200)
    headings = toy.directions(rng, 200) * [1, 1, 2]
    places = COLLISION + rng.uniform(100, 250, (200, 1)) * headings
    momenta = np.vstack([toy.two_body(rng, 3 * each, K0S, PION, PION) for each in headings])
    at_beam = toy.back_to_beam(np.repeat(places, 2, axis=0), momenta, charges, detector.field_at)
    tracks = with_collision(rng, toy.tracks_from(*at_beam, charges, rng, field))
    vertexer = pickle.loads(pickle.dumps(Vertexer(detector)))
    groups = np.arange(400).reshape(-1, 2)
    found = vertexer.fit(tracks, groups)
    pulls = [(found[k] - places[:, i]) / found[f"sigma_{k}"] for i, k in enumerate("xyz")]
    pulls += [found.d0 / found.sigma_d0, np.sqrt(found.chi2)]
    assert np.quantile(np.abs(pulls), 0.683, axis=1) == pytest.approx(np.ones(5), abs=0.2)
    assert np.median(found.mass) == pytest.approx(K0S, abs=5e-4)
    assert ak.sum(vertexer.decays(tracks).pdg == 310) > 180
    assert np.median(Vertexer(odd(), field).fit(tracks, groups).chi2) > 1.5 * np.median(found.chi2)


def test_known_decays_are_found_and_named(vertexer):
    rng = np.random.default_rng(2)
    kinds = {
        310: (K0S, (PION, PION)),
        3122: (LAMBDA, (PROTON_MASS, PION)),
        -3122: (LAMBDA, (PION, PROTON_MASS)),
        22: (2.01 * ELECTRON_MASS, (ELECTRON_MASS, ELECTRON_MASS)),
    }
    tracks = with_collision(rng, *(decay(rng, *kind, 68.0)[2] for kind in kinds.values()))
    found = vertexer.decays(tracks)
    found = found[ak.argsort(found.tracks[:, 0])]
    assert found.tracks.to_list() == [[0, 1], [2, 3], [4, 5], [6, 7]]
    assert found.pdg.to_list() == list(kinds)
    assert ak.all((found.cos_pointing > 0.9999) & (found.collision == 0) & found.in_material)
    assert invariant_mass(found, "proton", "pion")[1] == pytest.approx(LAMBDA, abs=0.003)
    assert invariant_mass(found, 211, PROTON_MASS)[2] == pytest.approx(found.mass_lambda[2], 1e-5)


def test_constants_are_the_particle_data_groups():
    from particle import Particle

    assert mass_and_charge([11, 2212])[0] == pytest.approx([ELECTRON_MASS, PROTON_MASS], rel=1e-5)
    for pdg, (_, mass, _) in KNOWN_DECAYS.items():
        assert Particle.from_pdgid(pdg).mass / 1000 == pytest.approx(mass, rel=1e-5)


@pytest.mark.parametrize("count", [2, 3, 9])
def test_a_heavy_decay_need_not_point_back(vertexer, count):
    rng = np.random.default_rng(count)
    momenta, place = rng.normal([2, 6, 1], 2, (count, 3)), [50, 10, 40]
    tracks = with_collision(rng, toy.tracks_from(place, momenta, (-1) ** np.arange(count), rng))
    (found,) = vertexer.decays(tracks)
    assert sorted(found.tracks) == list(range(count))
    assert [found.x, found.y, found.z] == pytest.approx(place, abs=0.5)
    assert not found.points_back
    energy = np.sqrt((momenta**2).sum(axis=1) + PION**2).sum()
    assert found.mass == pytest.approx(np.sqrt(energy**2 - (momenta.sum(axis=0) ** 2).sum()), 0.02)


def test_light_and_same_sign_vertices_are_kept_on_request(vertexer):
    light = toy.tracks_from([80, 0, 0], [[3, 2.2, 0], [3, 1.8, 0.2]], [1, -1])
    assert len(vertexer.decays(light)) == 0
    assert len(Vertexer(odd(), pointing_below=0).decays(light)) == 1
    alike = toy.tracks_from([80, 0, 0], [[9, 5, 0], [9, -4, 2]], 1)
    assert len(vertexer.decays(alike)) == 0
    assert Vertexer(odd(), same_sign=True).decays(alike).charge.to_list() == [2]


@pytest.mark.parametrize(("first_hit", "count"), [(116.0, 1), (34.0, 0)])
def test_tracks_with_hits_before_their_crossing_are_no_decay(vertexer, first_hit, count):
    tracks = toy.tracks_from([100, 0, 0], [[9, 2, 0], [9, -2, 2]], [1, -1])
    tracks["hits"] = ak.Array([[0, 2], [1, 3]])
    assert (
        len(vertexer.decays(tracks, [first_hit] * 2 + [2 * first_hit] * 2, [3, -3] * 2, [0, 3] * 2))
        == count
    )


@pytest.mark.parametrize(
    ("momenta", "charges", "places"),
    [
        (np.zeros((0, 3)), 1, [0, 0, 0]),
        ([[1, 0, 0]], 1, [0, 0, 0]),
        ([[1, 0, 0]] * 3, 1, [0, 0, 0]),
        ([[1, 0, 0]] * 2, [1, -1], [40, 5, 0]),
        ([[1e9, 0, 0]] * 2, [1, -1], [[40, 5, 0], [40, 6, 0]]),
        ([[1, 0, 0]] * 2, 1, [[40, 5, 0], [40, 5, 9]]),
        ([[1, 0, 0], [-1, 0, 0]], [1, -1], [40, 5, 0]),
    ],
    ids=["none", "one", "identical", "tangent", "straight", "stacked", "back to back"],
)
def test_degenerate_events_give_a_result_and_no_nan(momenta, charges, places):
    tracks = toy.tracks_from(places, momenta, charges)
    vertexer = Vertexer(odd(), min_probability=0, pointing_below=0, same_sign=True)
    groups = [list(range(len(momenta)))] if len(momenta) > 1 else []
    fitted = vertexer.fit(tracks, groups)
    assert len(fitted) == len(groups)
    for found in (vertexer.collisions(tracks), vertexer.decays(tracks), fitted):
        assert "x" in found.fields
        assert all(ak.all(np.isfinite(found[name])) for name in found.fields)
        assert ak.all(found.sigma_z > 0)


def test_every_vector_width_finds_the_same_decays():
    rng = np.random.default_rng(3)
    tracks = with_collision(rng, *(decay(rng, K0S, (PION, PION), 40.0)[2] for _ in range(50)))
    first, *others = (
        Vertexer(odd(), simd=isa).decays(tracks).to_list() for isa in _core.supported_isas()
    )
    assert sum(each["pdg"] == 310 for each in first) >= 46
    assert all(other == first for other in others)


@pytest.mark.parametrize(
    ("groups", "message"),
    [([[0]], "two tracks"), ([[0, 2]], "rows of the 2"), ([[1, 1]], "twice"), ([0, 1], "lists")],
)
def test_wrong_groups_are_refused(vertexer, groups, message):
    with pytest.raises(InputError, match=message):
        vertexer.fit(decay(np.random.default_rng(4), 10, (MUON, MUON), 30.0)[2], groups)


def b_plus(rng, flight):
    """The place and the tracks of a B+ -> J/psi K+: the two muons, and then the kaon."""
    heading = toy.directions(rng, 1)[0]
    j_psi, kaon = toy.two_body(rng, 15 * heading, B_PLUS, J_PSI, KAON)
    momenta, place = (
        [*toy.two_body(rng, j_psi, J_PSI, MUON, MUON), kaon],
        COLLISION + flight * heading,
    )
    return toy.tracks_from(place, momenta, [1, -1, 1], rng)


def test_a_mass_for_each_track_gives_the_peak_with_unit_pulls(vertexer):
    rng = np.random.default_rng(6)
    tracks = toy.joined(*(b_plus(rng, 2.0) for _ in range(300)))
    groups, masses = np.arange(900).reshape(-1, 3), ["muon", -13, KAON]
    found = vertexer.fit(tracks, groups, masses)
    pulls = (found.mass - B_PLUS) / found.sigma_mass
    assert [np.mean(pulls), np.std(pulls)] == pytest.approx([0, 1], abs=0.15)
    as_pions = vertexer.fit(tracks, groups)
    for given in (masses, [masses] * 300, np.tile([MUON, MUON, KAON], (300, 1))):
        assert invariant_mass(as_pions, given).mass.to_list() == pytest.approx(found.mass, 1e-5)
    by_event = invariant_mass(ak.unflatten(as_pions, [100, 0, 200]), masses=masses)
    assert by_event.sigma_mass[2].to_list() == pytest.approx(found.sigma_mass[100:])
    with pytest.raises(InputError, match="one entry for each track"):
        vertexer.fit(tracks, groups, ["muon", "muon"])


@pytest.mark.parametrize(("flight", "least"), [(0.7, 25), (5.0, 36)])
def test_b_decays_are_found_with_all_their_tracks(flight, least):
    rng, vertexer = np.random.default_rng(7), Vertexer(odd(), beam_width=0.0125)
    events = (with_collision(rng, b_plus(rng, flight)) for _ in range(40))
    found = [vertexer.search(tracks, decays=True)[1] for tracks in events]
    assert sum({0, 1, 2} <= set(each["tracks"]) and len(each) == 1 for each in found) >= least


def test_a_collision_is_no_decay(vertexer):
    rng = np.random.default_rng(8)
    events = (toy.collisions(rng, [COLLISION], 60) for _ in range(50))
    assert sum(len(vertexer.search(tracks, decays=True)[1]) for tracks in events) <= 1


def test_a_cascade_is_one_vertex_and_leaves_a_k0s_alone(vertexer):
    rng, place = np.random.default_rng(9), np.array([20.0, 5, 20])
    parts = []
    for jet in np.array([[3.0, 3, 1], [2, -4, -2]]):
        for flight in (0.4, 0.9):  # a B, and then its D
            momenta = jet + rng.normal(0, 0.45, (3, 3))
            parts.append(toy.tracks_from(place + flight * jet, momenta, [1, -1, 1], rng))
    beside = place + np.array([-1, 1, 0])
    momenta = toy.two_body(rng, (beside - COLLISION) / 5, K0S, PION, PION)
    found = vertexer.decays(
        with_collision(rng, *parts, toy.tracks_from(beside, momenta, [1, -1], rng))
    )
    (cascade,), (k0s,) = found[found.cascade], found[~found.cascade]
    assert sorted(cascade.tracks) == list(range(12))
    assert [cascade.x, cascade.y, cascade.z] == pytest.approx(place, abs=1)
    assert k0s.pdg == 310


def test_two_heavy_decays_in_line_stay_two(vertexer):
    rng = np.random.default_rng(12)
    jets = np.repeat([[9.0, 0, 0], [0, 4, 3]], 4, axis=0)
    parts = [
        toy.tracks_from(place, jets + rng.normal(0, 0.2, (8, 3)), (-1) ** np.arange(8), rng)
        for place in ([10, 5, 20], [30, 5, 20])
    ]
    found = vertexer.decays(with_collision(rng, *parts))
    assert sorted(found.x) == pytest.approx([10, 30], abs=0.3)


def test_two_opposite_b_decays_are_no_cascade(vertexer):
    rng, heading = np.random.default_rng(13), np.array([1, 0.2, 0.3])
    parts = [
        toy.tracks_from(COLLISION + 4 * way, rng.normal(6 * way, 0.4, (3, 3)), [1, -1, 1], rng)
        for way in (heading, -heading)
    ]
    assert vertexer.decays(with_collision(rng, *parts)).n_tracks.to_list() == [3, 3]


def test_a_cosmic_ray_is_marked_and_makes_no_decay(vertexer):
    rng = np.random.default_rng(10)
    ray = toy.tracks_from([80, 5, 30], [[1, -9, 2], [-1, 9, -2]], [1, -1], rng)
    prompt = toy.tracks_from(COLLISION, [[3, 4, 1], [-3, -4, -1]], [1, -1], rng)
    tracks = with_collision(rng, ray, prompt)
    assert np.flatnonzero(vertexer.impact_parameters(tracks).cosmic).tolist() == [0, 1]
    assert len(vertexer.decays(tracks)) == 0


@pytest.mark.parametrize("field", [0, 2])
def test_straight_tracks_give_vertices_without_momenta(field):
    rng, place = np.random.default_rng(11), [30, 10, 40]
    stiff = toy.tracks_from(place, 1e5 * rng.normal([2, 6, 1], 2, (4, 3)), 1, rng)
    tracks = with_collision(rng, stiff)
    tracks["pt"][:], tracks["charge"][:], tracks["covariance"][:, 4, 4] = np.nan, 0, np.nan
    vertexer = Vertexer(odd(), field)
    (collision,), (found,) = vertexer.collisions(tracks), vertexer.decays(tracks)
    assert collision.z == pytest.approx(COLLISION[2], abs=0.05)
    assert [found.x, found.y, found.z] == pytest.approx(place, abs=0.5)
    assert (found.n_tracks, found.charge) == (4, 0)
    assert np.isnan([collision.sum_pt2, found.mass, found.sigma_mass, found.px]).all()


def test_true_decays_are_counted_by_their_parent():
    places = {"vx": [9, 9 + 1e-6, 9, 12, 0], "vy": [0] * 5, "vz": [2] * 5}
    assert birthplaces(places).tolist() == [0, 0, 0, 3, -1]
    by_id = birthplaces(places | {"parent_id": np.array([7, 7, 8, 7, 0])})
    assert by_id.tolist() == [0, 0, 2, 3, -1]
    assert birthplaces(places | {"ancestor": [4, 4, 5, 4, -1]}).tolist() == [0, 0, 2, 0, -1]


def test_a_decay_matches_the_birthplace_of_most_of_its_particles():
    decays = Vertices({"n_tracks": np.full(3, 2)}, np.arange(0, 7, 2), {"tracks": np.arange(6)})
    born = birthplaces({"vx": [0, 9, 9, 0], "vy": [0] * 4, "vz": [1, 2, 2, 1]})
    assert born.tolist() == [-1, 1, 1, -1]
    assert match_decays(decays, [2, 1, 0, 3, 1, 1], born).tolist() == [1, -1, -1]
