"""Files with the branches that podio writes for EDM4hep and EDM4eic."""

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils import murmurhash3_32

from toy_tracks import collision
from unhelix import InputError, cli, detectors
from unhelix.io import HitFiles, read_table
from unhelix.io.podio import murmur3


def collection(name, **members):
    return {f"{name}.{key.replace('__', '.')}": each for key, each in members.items()}


def hits(name, x, y=None, z=None, **members):
    place = {"position__x": x, "position__y": x if y is None else y}
    place["position__z"] = x if z is None else z
    return collection(name, cellID=[1] * len(x), **place, **members)


def relation(name, target, index):
    ids = [murmurhash3_32(target, positive=True)] * len(index)
    return collection(name, index=index, collectionID=np.array(ids, np.uint32))


def particles(px, py, pz, charge, z0):
    momentum = {"momentum__x": px, "momentum__y": py, "momentum__z": pz}
    vertex = {"vertex__x": 0 * z0, "vertex__y": 0 * z0, "vertex__z": z0}
    return collection("MCParticles", PDG=211 * charge, charge=1.0 * charge, **momentum, **vertex)


SIMULATED = {
    **particles(*[[5.0, 6.0, 7.0]] * 3, np.ones(3, int), np.zeros(3)),
    **hits("Barrel", [1.0, 2.0], eDep=[1e-4, 2e-4], pathLength=[0.3] * 2),
    **relation("_Barrel_particle", "MCParticles", [2, 0]),
    **hits("Endcap", [3.0], eDep=[3e-4], pathLength=[0.3]),
    **relation("_Endcap_MCParticle", "MCParticles", [1]),
    **hits("Calorimeter", [9.0], energy=[1.0]),
    **collection("EventHeader", eventNumber=[42]),
}
RECONSTRUCTED = hits("Digits", [2.1, 1.1, 8.0], eDep=[1e-4] * 3)
LINKED = {
    "EDM4hep": {
        **collection("Links", weight=[0.2, 1.0, 0.8]),
        **relation("_Links_from", "Digits", [0, 1, 0]),
        **relation("_Links_to", "Barrel", [0, 0, 1]),
    },
    "EDM4hep before 1.0": {
        **relation("_Links_rec", "Digits", [0, 1]),
        **relation("_Links_sim", "Barrel", [1, 0]),
    },
    "EDM4eic": {
        **relation("_Digits_rawHit", "Raw", [5, 4, -2]),
        **relation("_Links_rawHit", "Raw", [4, 5]),
        **relation("_Links_simHit", "Barrel", [0, 1]),
    },
}


def save(path, branches, events=1):
    with uproot.recreate(path) as file:
        lists = {
            name: ak.unflatten(np.tile(each, events), [len(each)] * events)
            for name, each in branches.items()
        }
        file.mktree("events", lists)
    return path


def momenta(event):
    return np.append(event.truth.particles["px"], 0)[event.truth.particle].tolist()


def test_simulated_hits_come_from_every_tracker_collection(tmp_path):
    (event,) = HitFiles(save(tmp_path / "a.root", SIMULATED))
    assert (event.event_id, event.x.tolist(), momenta(event)) == (42, [1, 2, 3], [7, 5, 6])
    assert event.deposit.tolist() == [1e-4, 2e-4, 3e-4]


@pytest.mark.parametrize("model", LINKED)
def test_reconstructed_hits_are_preferred_and_follow_their_links(tmp_path, model):
    files = HitFiles(save(tmp_path / "a.root", SIMULATED | RECONSTRUCTED | LINKED[model]))
    (event,) = files
    assert (event.x.tolist(), momenta(event)) == ([2.1, 1.1, 8], [5, 7, 0])
    assert "Collections left out: Barrel, Endcap" in files.notes


def test_collection_ids_come_from_the_files_own_table(tmp_path):
    numbered = {"_Links_rec.collectionID": [2, 2], "_Links_sim.collectionID": [1, 1]}
    branches = SIMULATED | RECONSTRUCTED | LINKED["EDM4hep before 1.0"] | numbered
    branches |= {"_Barrel_particle.collectionID": [3, 3], "_Endcap_MCParticle.collectionID": [3]}
    path = save(tmp_path / "a.root", branches)
    with pytest.raises(InputError, match="lost its table of collection ids"):
        list(HitFiles(path, collections="Digits").read([0]))
    table = ak.zip({"collectionID": [[1, 2, 3]], "name": [["Barrel", "Digits", "MCParticles"]]})
    with uproot.update(path) as file:
        file.mkrntuple("podio_metadata", {"events___CollectionTypeInfo": table})
    assert momenta(*HitFiles(path)) == [5, 7, 0]


@given(st.binary(max_size=40))
def test_collection_names_are_hashed_as_podio_does(name):
    assert murmur3(name) == murmurhash3_32(name, positive=True)


def test_truth_without_a_link_is_mentioned(tmp_path):
    files = HitFiles(save(tmp_path / "a.root", SIMULATED | RECONSTRUCTED))
    assert not files.has_truth()
    assert "no link leads from the hits to MCParticles" in files.notes[-1]


def test_collections_can_be_chosen_and_may_be_subsets(tmp_path):
    path = save(tmp_path / "a.root", SIMULATED | relation("Some_objIdx", "Barrel", [1]), events=2)
    chosen = HitFiles(path, collections=["Endcap", "Some"])
    assert [(e.event_id, e.x.tolist(), momenta(e)) for e in chosen] == [
        (number, [3, 2], [6, 5]) for number in (0, 1)
    ]
    with pytest.raises(InputError, match=r"no tracker hits 'Calorimeter' \(it has: Barrel, Endcap"):
        HitFiles(path, collections="Calorimeter")


def test_find_needs_no_detector_file(tmp_path):
    found, p = collision(detectors.odd(), 60, np.random.default_rng(3))
    momentum = p["pt"] * [np.cos(p["phi"]), np.sin(p["phi"]), np.sinh(p["eta"])]
    branches = particles(*momentum, p["charge"], p["z0"])
    for volume in np.unique(found.volume):
        mine = found.volume == volume
        branches |= hits(f"Volume{volume}", found.x[mine], found.y[mine], found.z[mine])
        branches |= relation(f"_Volume{volume}_particle", "MCParticles", found.particle[mine])
    path, out = save(tmp_path / "a.root", branches), tmp_path / "t.parquet"
    assert cli.main(["find", str(path), "--quiet", "--no-report", "--out", str(out)]) == 0
    tracks = read_table(out, ["pt", "hit_ids"])  # a list gives its first value
    made_by = found.particle[np.argsort(found.volume, kind="stable")][tracks["hit_ids"]]
    assert len(set(made_by)) >= 50
    assert np.median(np.abs(tracks["pt"] / p["pt"][made_by] - 1)) < 0.02


def test_hits_of_secondaries_that_were_not_kept_are_no_particles(tmp_path):
    flagged = SIMULATED | {"Barrel.quality": np.array([1 << 30, 0], np.int32)}
    assert momenta(*HitFiles(save(tmp_path / "a.root", flagged))) == [0, 5, 6]
    # The first digit comes from both simulated hits, and the heavier link is the secondary's.
    flagged["Barrel.quality"] = flagged["Barrel.quality"][::-1]
    digits = save(tmp_path / "b.root", flagged | RECONSTRUCTED | LINKED["EDM4hep"])
    assert momenta(*HitFiles(digits)) == [7, 7, 0]


def planes(name, dv, kind=0, tilt=0.1):
    """A hit on a barrel at phi = 0 and one on a disc at phi = 90 degrees, with tilted strips."""
    u = {"u__a": [np.pi / 2 + tilt, np.pi / 2], "u__b": [np.pi / 2, np.pi + tilt]}
    v = {"v__a": [tilt, np.pi / 2], "v__b": [np.pi / 2, np.pi / 2 + tilt]}
    errors = {"du": [0.007] * 2, "dv": [dv] * 2, "type": [kind] * 2}
    return hits(name, [300.0, 0], [0, 300.0], [0, 900.0], **errors, **u, **v)


@pytest.mark.parametrize(
    ("dv", "kind", "expected"),
    [(0.09, 0, 0.09), (26.0, 0, 26), (26.0, 1 << 29, 26), (0.0, 0, 57.7), (0.09, 1 << 29, 57.7)],
)
def test_planes_give_their_errors_and_the_direction_of_their_strips(tmp_path, dv, kind, expected):
    pairs = hits("Pairs", [300.0], type=[1 << 30])
    (event,) = HitFiles(save(tmp_path / "a.root", planes("Planes", dv, kind) | pairs))
    assert event.sigma_u[:2] == pytest.approx(0.007)
    assert event.sigma_v[:2] == pytest.approx(expected, rel=1e-3)
    assert event.angle[:2] == pytest.approx(0.1)
    assert event.left_out.tolist() == [2] * (expected > 1)  # its strips are there themselves


def test_covariances_and_times_are_each_hits_own(tmp_path):
    eic = {"positionError__xx": [0.01], "positionError__yy": [9.0], "timeError": [0.025]}
    branches = hits("Eic", [600.0], time=[3.5], **eic) | hits("Old", [0.0], [300.0], time=[1.0])
    along = np.array([-np.sin(0.2), 0, np.cos(0.2)])  # at phi = 90 degrees, u is -x
    across = np.cross(along, [0, 1, 0])
    matrix = 4 * np.outer(along, along) + 0.01 * np.outer(across, across)
    lists = {name: ak.Array([each]) for name, each in branches.items()}
    lists["Old.covMatrix.values"] = ak.unflatten(matrix[np.tril_indices(3)][None], [1])
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mktree("events", lists)
    (event,) = HitFiles(tmp_path / "a.root")
    found = np.array([event.sigma_u, event.sigma_v, event.angle, event.t, event.sigma_t])
    expected = [[0.1, 3, np.nan, 3.5, 0.025], [0.1, 2, 0.2, np.nan, np.nan]]
    np.testing.assert_allclose(found.T, expected, rtol=1e-5)
    (event,) = HitFiles(tmp_path / "a.root", time_resolution=5)
    assert (event.t.tolist(), event.sigma_t[1]) == ([3.5, 1], 5)


@pytest.mark.parametrize("detector", [[], ["--detector", "odd"]])
def test_collections_outside_the_detector_are_left_out_and_named(tmp_path, capsys, detector):
    r = np.array([32.0, 68, 114, 170, 260, 360, 500, 660])
    far = np.linspace(-900, 100, 40)
    branches = hits("Barrel", r, 0 * r, r / 2) | hits("RomanPots", far, 0 * far, 26e3 + far)
    path, out = save(tmp_path / "a.root", branches), tmp_path / "t.csv"
    assert cli.main(["find", str(path), "--field", "2", "--out", str(out), *detector]) == 0
    assert "outside the detector RomanPots" in " ".join(capsys.readouterr().out.split())
    assert read_table(out, ["track_id"])["track_id"].tolist() == [1] * 8 + [0] * 40
    assert len(next(iter(HitFiles(path, collections="RomanPots"))).x) == 40


@pytest.mark.parametrize(
    "branches",
    [
        hits("Calorimeter", [9.0], energy=[1.0]),
        collection("Particles", PDG=[11], momentum__x=[1.0], momentum__y=[1.0], momentum__z=[1.0]),
        collection("EventHeader", eventNumber=[1]),
    ],
)
def test_file_without_tracker_hits_is_told_so(tmp_path, branches):
    with pytest.raises(InputError, match="no collection of tracker hits"):
        HitFiles(save(tmp_path / "a.root", branches))
