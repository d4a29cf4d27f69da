import gzip
import re
from dataclasses import replace

import numpy as np
import pyhepmc
import pytest

from unhelix.acts import ChainSettings, EventSettings
from unhelix.acts.sources.events import EventSource, drawn_collisions
from unhelix.acts.sources.hepmc import zstd
from unhelix.acts.sources.pileup import pool_of
from unhelix.acts.sources.pythia import TABLES, _generator, write_tables

NOTHING = EventSettings(source="none", pileup=0)


def particles(settings, number=0):
    return np.concatenate(EventSource(settings).event(number).vertices)


def test_an_event_depends_only_on_the_seed_and_its_number():
    settings = EventSettings(pileup=5, llp="decays", seed=7)
    forward = [particles(settings, k) for k in range(3)]
    for seed in (8, 9):  # these also push seed 7's pile-up out of memory
        assert len(particles(replace(settings, seed=seed))) != len(forward[0])
    for k in (2, 0, 1):
        np.testing.assert_array_equal(particles(settings, k), forward[k])
    assert len({len(event) for event in forward}) == 3


def test_a_source_that_is_given_the_drawn_collisions_makes_the_same_events_without_pythia():
    settings, events = replace(NOTHING, pileup=30, seed=11, pileup_pool=5000), [0, 5, 6]
    expected = [particles(settings, k) for k in events]
    packed, _ = EventSource(settings).collisions(drawn_collisions(settings, events))
    assert 85 < len(packed["numbers"]) <= 90
    pool_of.cache_clear()
    source = EventSource(settings)
    source.pool.add_arrays(packed)
    for k, made in zip(events, expected, strict=True):
        vertices, seconds, *_ = source.event(k)
        np.testing.assert_array_equal(np.concatenate(vertices), made)
        assert "Pythia" not in seconds
    assert "Pythia" in source.event(1).seconds


def test_the_collisions_of_an_endless_run_are_the_whole_pool_or_none():
    assert drawn_collisions(EventSettings(pileup_pool=999), range(10**8)) == list(range(999))
    assert drawn_collisions(EventSettings(), range(10**8)) == []


def test_a_diffractive_collision_forgets_an_earlier_one_of_like_mass():
    generator, masses = _generator("inelastic"), {}
    for seed in range(1000):
        generator._make(seed)
        if generator.pythia.infoPython().code() == 103 and generator.pythia.process[3].m() > 50:
            masses[seed] = generator.pythia.process[3].m()
    pairs = [(a, b) for a in masses for b in masses if 1 < masses[a] / masses[b] < 1.01]
    unlike = max(masses, key=masses.get)

    def after(earlier, seed):
        list(generator.records(earlier, 1))
        return [each.p.pz.tolist() for each in generator.records(seed, 1)]

    assert pairs
    assert all(after(a, b) == after(unlike, b) for a, b in pairs)


def test_collisions_look_like_those_of_the_lhc():
    hard, long_lived, *pileup = EventSource(EventSettings(pileup=150, seed=7)).event(0).vertices
    assert (len(long_lived), len(pileup)) == (0, 150)
    assert np.hypot(*hard["momentum"][:, :2].T).sum() > 100
    assert 28 < np.mean([len(collision) for collision in pileup]) < 48
    assert 45 < np.std([np.median(c["position"][:, 2]) for c in pileup if len(c)]) < 66
    px, py, pz = np.concatenate(pileup)["momentum"].T
    assert np.hypot(px, py).min() > 0.15
    assert np.abs(np.arcsinh(pz / np.hypot(px, py))).max() < 3


def test_no_pile_up_collision_is_used_twice_unless_there_is_a_pool():
    def repeats(**more):
        source = EventSource(replace(NOTHING, pileup=40, **more))
        made = [c for k in range(3) for c in source.event(k).vertices if len(c)]
        return len(made) - len({c["momentum"][:, 2].sum() for c in made})

    assert repeats() == 0
    assert repeats(pileup_pool=40) > 60


def test_the_stored_tables_are_those_that_pythia_integrates(tmp_path):
    def numbers(path):
        return np.array(re.findall(r"\d+\.\d+(?:e[-+]\d+)?", path.read_text()), dtype=float)

    write_tables(tmp_path / "new.mpi")
    np.testing.assert_allclose(numbers(TABLES), numbers(tmp_path / "new.mpi"), rtol=0.1, atol=0.01)


def test_kaons_decay_with_their_mass_and_lifetime():
    pairs = []
    for collision in EventSource(replace(NOTHING, pileup=200)).event(0).vertices:
        daughters = collision[collision["parent_pdg"] == 310]
        pairs += [daughters[daughters["parent"] == k] for k in set(daughters["parent"])]
        prompt = collision[collision["parent"] < 0]
        np.testing.assert_allclose(prompt["position"][:, :3], prompt["origin"], atol=0.03)
    pairs = np.array([pair for pair in pairs if abs(pair["pdg"]).tolist() == [211, 211]])
    energy = np.sqrt((pairs["momentum"] ** 2).sum(axis=2) + pairs["mass"] ** 2).sum(axis=1)
    p = np.linalg.norm(pairs["momentum"].sum(axis=1), axis=1)
    assert np.median(np.sqrt(energy**2 - p**2)) == pytest.approx(0.4976, abs=1e-4)
    flight = np.linalg.norm(pairs["position"][:, 0, :3] - pairs["origin"][:, 0], axis=1)
    assert (flight * 0.4976 / p).mean() == pytest.approx(26.8, rel=0.25)


@pytest.mark.parametrize(
    ("chosen", "charge", "mass"),
    [
        ({"gun_pdg": 1000020040}, 2, 3.727),
        ({"gun_pdg": 1000015, "gun_mass": 300}, -1, 300),
        ({"gun_pdg": -3312}, -1, 1.322),
        ({"gun_pdg": 9000001, "gun_mass": 5, "charges": " 9000001 = 3,"}, 3, 5),
    ],
)
def test_gun_shoots_any_charged_particle(chosen, charge, mass):
    shot = particles(EventSettings(source="gun", **chosen))
    np.testing.assert_array_equal(shot["charge"], charge * np.sign(shot["pdg"]))
    np.testing.assert_allclose(shot["mass"], mass, rtol=1e-3)


@pytest.mark.parametrize("second", [211, -211])
def test_decays_to_two_different_daughters_keep_mass_and_charge(second):
    settings = replace(NOTHING, llp="decays", llp_mass=1.1157, llp_pdg=2212, llp_pdg2=second)
    pairs = particles(settings).reshape(-1, 2)
    assert {tuple(pair) for pair in pairs["pdg"].tolist()} == {(2212, -211), (-2212, 211)}
    energy = np.sqrt((pairs["momentum"] ** 2).sum(axis=2) + pairs["mass"] ** 2).sum(axis=1)
    squared = energy**2 - (pairs["momentum"].sum(axis=1) ** 2).sum(axis=1)
    np.testing.assert_allclose(squared, 1.1157**2, rtol=1e-6)


def test_gun_shoots_both_charges_within_its_limits():
    shot = particles(EventSettings(source="gun", gun_pdg=321, gun_min_pt=2, gun_max_pt=3))
    pt = np.hypot(*shot["momentum"][:, :2].T)
    assert len(shot) == 100
    assert 2 <= pt.min() < pt.max() <= 3
    assert set(zip(shot["pdg"], shot["charge"], strict=True)) == {(321, 1), (-321, -1)}
    np.testing.assert_allclose(shot["mass"], 0.4937, atol=1e-4)


def test_displaced_muons_fill_their_ranges():
    muons = particles(replace(NOTHING, llp="muons", llp_count=2000))
    start, flight = (muons[name][:, :2] @ [1, 1j] for name in ("position", "momentum"))
    assert np.percentile(abs(start), [0, 50, 100]) == pytest.approx([10, 155, 300], abs=8)
    assert np.percentile(abs(flight), [0, 50, 100]) == pytest.approx([1, 20**0.5, 20], rel=0.08)
    assert 0.79 < np.abs(np.angle(flight / start)).max() <= 0.8


def test_decays_have_the_chosen_mass_and_lifetime():
    settings = replace(
        NOTHING, llp="decays", llp_count=4000, llp_mass=0.5, llp_ctau=27, llp_pdg=211
    )
    pairs = particles(settings).reshape(-1, 2)
    energy = np.sqrt((pairs["momentum"] ** 2).sum(axis=2) + pairs["mass"] ** 2).sum(axis=1)
    parent = pairs["momentum"].sum(axis=1)
    np.testing.assert_allclose(energy**2 - (parent**2).sum(axis=1), 0.25, rtol=1e-6)
    assert not pairs["charge"].sum(axis=1).any()
    proper = np.hypot(*pairs["position"][:, 0, :2].T) * 0.5 / np.hypot(*parent[:, :2].T)
    assert (proper.mean(), proper.std()) == pytest.approx((27, 27), rel=0.07)


@pytest.fixture
def hepmc_file(tmp_path):
    """Event k holds, in MeV and cm, a pi+ of k + 1 GeV, a photon, and a K0 that decays at 3 cm."""
    path = tmp_path / "events.hepmc3"
    with pyhepmc.open(path, "w") as file:
        for k in range(70):
            event = pyhepmc.GenEvent(pyhepmc.Units.MEV, pyhepmc.Units.CM)
            collision, decay = pyhepmc.GenVertex(), pyhepmc.GenVertex((3, 0, 0, 3))
            kaon = pyhepmc.GenParticle((900, 0, 0, 1030), 310, 2)
            collision.add_particle_in(pyhepmc.GenParticle((0, 0, 7e6, 7e6), 2212, 4))
            collision.add_particle_out(pyhepmc.GenParticle((0, 1e3 * (k + 1), 0, 1e5), 211, 1))
            collision.add_particle_out(pyhepmc.GenParticle((500, 0, 0, 500), 22, 1))
            collision.add_particle_out(kaon)
            decay.add_particle_in(kaon)
            decay.add_particle_out(pyhepmc.GenParticle((450, 200, 0, 515), -211, 1))
            event.add_vertex(collision)
            event.add_vertex(decay)
            file.write(event)
    return path


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("plain.hepmc", bytes),
        ("packed.hepmc.GZ", gzip.compress),
        ("packed.hepmc3.zst", zstd.compress),
        ("windows.txt", lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")),
        ("open-ended.txt", lambda text: text[: text.rindex(b"HepMC::")]),
        ("titled.txt", lambda text: b"My events\n" + text.replace(b"\nE ", b"\n\nE ")),
    ],
)
def test_hepmc_events_are_read_in_any_order(hepmc_file, name, save):
    path = hepmc_file.with_name(name)
    path.write_bytes(save(hepmc_file.read_bytes()))
    source = EventSource(EventSettings(hepmc=str(path)))
    assert len(source.file) == 70
    for k in (69, 0, 33, 31):
        prompt, late = np.concatenate(source.event(k).vertices)
        assert (prompt["pdg"], late["charge"]) == (211, -1)
        assert prompt["position"].all()
        assert prompt["momentum"] == pytest.approx([0, k + 1, 0])
        assert late["position"] - prompt["position"] == pytest.approx([30, 0, 0, 30])
    with pytest.raises(ValueError, match="holds 70 events"):
        source.event(70)


def test_hepmc_events_that_have_a_vertex_keep_it(hepmc_file):
    text = hepmc_file.read_text()
    hepmc_file.write_text(text.replace("E 0 2 5\n", "E 0 2 5 @ 0 0 7 0\n"))
    assert particles(EventSettings(hepmc=str(hepmc_file)))["position"][0].tolist() == [0, 0, 70, 0]


@pytest.mark.parametrize(
    ("name", "save", "cause"),
    [
        ("a.hepmc", lambda text: b"x,y,z\n1,2,3\n", "not an ASCII HepMC3 file"),
        ("a.hepmc", lambda text: text[: text.index(b"\nE ")], "holds no events"),
        ("a.hepmc", lambda text: text[:-200], "cut short"),
        ("a.hepmc", lambda text: text[: text.rindex(b" 1\n") - 60], "cut short"),
        ("a.gz", lambda text: gzip.compress(text)[:-200], "cut short"),
        ("a.zst", lambda text: zstd.compress(text)[:-200], "cut short"),
        ("a.zst", bytes, "damaged"),
        ("a.hepmc", lambda text: text.replace(b" 22 ", b" 9000001 "), "69 .* code 9000001"),
    ],
)
def test_bad_hepmc_files_are_refused_quietly(hepmc_file, name, save, cause, capfd):
    path = hepmc_file.with_name(name)
    path.write_bytes(save(hepmc_file.read_bytes()))
    with pytest.raises(ValueError, match=cause):
        particles(EventSettings(hepmc=str(path)), 69)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pileup": -1}, "pileup .* got -1"),
        ({"field": 0.01}, "field .* got 0.01"),
        ({"gun_min_pt": 20}, "gun_min_pt .* got 20"),
        ({"source": "gun", "hepmc": "a"}, "hepmc .* 'gun'"),
        ({"seeder": "triplet", "displaced": True}, "displaced needs seeder"),
        ({"llp": "decays", "llp_mass": 0.2}, "llp_mass .* got 0.2"),
        ({"llp": "decays", "llp_pdg2": 1000020040}, "charges that can cancel"),
        ({"source": "gun", "gun_pdg": 22}, "gun_pdg .* charged .* got 22"),
        ({"source": "gun", "gun_pdg": 7777777}, "code 7777777"),
        ({"charges": "52"}, "charges .* got '52'"),
        ({"pileup_pool": 10}, "pileup_pool .* 200 .* got 10"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        EventSource(ChainSettings(**settings))
