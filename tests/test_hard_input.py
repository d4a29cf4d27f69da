"""Input that has broken other seeders, through arrays, the command and the ACTS stages.

Valid input gets finite tracks, and the rest gets one line that names the cause.
"""

import platform
import warnings

import awkward as ak
import numpy as np
import pytest

from toy_tracks import collision, crossings
from unhelix import InputError, Seeder, cli, detectors
from unhelix.seeding.settings import MAX_HITS

ODD = detectors.odd()
PARAMETERS = ("pt", "eta", "phi", "d0", "z0", "chi2")
MUON = crossings(ODD, pt=5, eta=0.4, phi=1)[:3]


def through_arrays(events, context, **settings):
    x, y, z = (ak.Array([event[axis].tolist() for event in events]) for axis in range(3))
    seeder = Seeder(ODD, **settings)
    found, fitted = seeder.find(x, y, z), seeder.fit(x, y, z)
    assert all(ak.all(np.isfinite(found[name])) for name in PARAMETERS)
    assert ak.all(np.isfinite(fitted.covariance))
    return list(fitted)


def through_command(events, context, **settings):
    folder, capsys = context.getfixturevalue("tmp_path"), context.getfixturevalue("capsys")
    for number, event in enumerate(events):
        path = folder / f"event{number:09d}-hits.csv"
        np.savetxt(path, np.column_stack(event), delimiter=",", header="x,y,z", comments="")
    out = folder / "tracks.parquet"
    options = [f"--{k.replace('_', '-')}" + f"={v}" * (v is not True) for k, v in settings.items()]
    options = ["--detector=odd", "--field=2", f"--out={out}", "--quiet", *options]
    status = cli.main(["find", str(folder), *options])
    messages = capsys.readouterr().err.splitlines()
    if status:
        assert (status, len(messages), list(folder.glob("tracks*"))) == (1, 1, [])
        raise InputError(messages[0])
    for message in messages:
        warnings.warn(message, stacklevel=1)
    tracks = ak.from_parquet(out)
    tracks["hits"] = tracks.hit_ids
    return [tracks[tracks.event_id == number] for number in range(len(events))]


def through_stage(events, context, *, field=2.0, min_pt=0.9, **settings):
    if platform.machine() != "x86_64":
        pytest.importorskip("acts")
    import acts
    import acts.arrow

    from unhelix.acts import addHelixTracking, getOpenDataDetector, helixSeeder
    from unhelix.acts.stages.handles import FunctionStage, readHandle, writeHandle
    from unhelix.acts.tables import readCandidates

    def write(context):
        columns = acts.SpacePointColumns
        points = acts.SpacePointContainer(columns.X | columns.Y | columns.Z)
        for position in np.column_stack(events[context.eventNumber]).tolist():
            point = points.createSpacePoint()
            point.x, point.y, point.z = position
        handle(context, points)

    tracks, level = [], acts.logging.ERROR
    source = FunctionStage("points", write)
    handle = writeHandle(source, acts.SpacePointContainer, "points")
    sink = FunctionStage("tracks", lambda c: tracks.append(readCandidates(table(c.eventStore))))
    table = readHandle(sink, acts.arrow.ArrowTable, "helix_tracks")
    # Every floating-point exception fails this sequencer, as it does users'.
    s = acts.examples.Sequencer(events=len(events), numThreads=1, logLevel=level, outputDir="")
    s.addAlgorithm(source)
    geometry = getOpenDataDetector().trackingGeometry()
    config = {"field": field, "min_pt": min_pt, **settings}
    helixSeeder(s, "points", "seeds", geometry, level, config)
    provider = acts.ConstantBField(acts.Vector3(0, 0, field * acts.UnitConstants.T))
    addHelixTracking(s, geometry, provider, minPt=min_pt, spacePoints="points", **settings)
    s.addAlgorithm(sink)
    s.run()
    return [candidates.to_awkward() for candidates in tracks]


@pytest.fixture(params=[through_arrays, through_command, through_stage])
def find(request):
    """Takes events as (x, y, z), and gives the fitted tracks of each."""

    def run(*events, **settings):
        results = request.param(events, request, **settings)
        assert len(results) == len(events)
        for tracks in results:
            assert all(ak.all(np.isfinite(tracks[name])) for name in PARAMETERS)
            hits = ak.flatten(tracks.hits).tolist()
            assert len(hits) == len(set(hits))
        return results

    return run


@pytest.mark.parametrize("field", [0.01, np.nan])
def test_field_that_is_neither_none_nor_enough_to_bend_is_refused(find, field):
    with pytest.raises(InputError, match="field must"):
        find(MUON, field=field)


def test_events_of_no_one_or_two_hits_have_no_tracks(find):
    events = [[axis[:n] for axis in MUON] for n in (0, 1, 2, None, 0)]
    assert [len(tracks) for tracks in find(*events)] == [0, 0, 0, 1, 0]


def test_repeated_points_still_give_the_one_track(find):
    one_twice = [np.append(axis, axis[1]) for axis in MUON]
    all_twice = [np.tile(axis, 2) for axis in MUON]
    one_only = [np.repeat(axis[1], 3000) for axis in MUON]
    first, second, third = find(one_twice, all_twice, one_only)
    assert (len(first), len(second), len(third)) == (1, 1, 0)
    assert [*first.pt, *second.pt] == pytest.approx([5, 5], rel=0.02)


@pytest.mark.parametrize(("axis", "value"), [(0, np.nan), (1, np.inf), (2, -np.inf)])
def test_coordinates_that_are_not_finite_are_refused(find, axis, value):
    event = [column.copy() for column in MUON]
    event[axis][3] = value
    with pytest.raises(InputError, match="finite"):
        find(event)


@pytest.mark.filterwarnings("ignore:3 of 13 hits lie on no layer")
def test_stray_points_do_no_harm(find):
    event = [np.append(axis, [0, 3e38, 1e-30]) for axis in MUON]
    (tracks,) = find(event)
    assert tracks.hits.tolist() == [list(np.argsort(np.hypot(*MUON[:2])))]


@pytest.mark.parametrize("n_tracks", [1, 50])
def test_centimetres_are_refused(find, n_tracks):
    hits, _ = collision(ODD, n_tracks, np.random.default_rng(2))
    with pytest.raises(InputError, match=r"on no layer.*not cm"):
        find([axis / 10 for axis in hits[:3]])


def test_lone_muon_is_found_anywhere(find):
    rng = np.random.default_rng(8)
    seams = [(eta, phi) for eta in (0, 1e-7, -2.99, 2.99) for phi in (-np.pi, 0, np.pi, 3.13)]
    spread = zip(np.linspace(-2.98, 2.98, 150), rng.uniform(-np.pi, np.pi, 150), strict=True)
    muons = [
        {"eta": eta, "phi": phi, "pt": rng.choice([1, 3, 100]), "charge": rng.choice([-1, 1])}
        | {"z0": rng.choice([0, -150, 150]) if abs(eta) > 0.01 else 0}
        for eta, phi in [*seams, *spread]
    ]
    results = find(*(crossings(ODD, **muon)[:3] for muon in muons))
    assert [muon for muon, tracks in zip(muons, results, strict=True) if len(tracks) != 1] == []
    for muon, (track,) in zip(muons, results, strict=True):
        assert (track.charge, track.pt) == (muon["charge"], pytest.approx(muon["pt"], rel=0.05))
        assert abs(track.eta - muon["eta"]) < 0.01
        assert abs(np.exp(1j * track.phi) - np.exp(1j * muon["phi"])) < 0.01


def test_straight_tracks_are_found(find):
    events = [
        crossings(ODD, pt=pt, eta=eta, phi=phi)[:3]
        for pt in (1e4, 1e15)
        for eta, phi in [(0, 0), (0, np.pi), (0, np.pi / 2), (2.2, 0), (-1, 0.7)]
    ]
    assert [(len(t), bool(ak.all(t.pt > 500))) for t in find(*events)] == [(1, True)] * 10


@pytest.mark.parametrize("limit", [{"max_d0": 5000}, {"max_z0": 1e6}, {"max_d0": 0, "max_z0": 0}])
def test_limits_larger_than_the_detector_or_zero_still_find_the_tracks(find, limit):
    hits = crossings(ODD, pt=3, eta=np.linspace(-2.5, 2.5, 20), phi=np.arange(20))
    (tracks,) = find(hits[:3], **limit)
    assert sorted(hits.particle[tracks.hits[:, 0]].tolist()) == list(range(20))


@pytest.mark.parametrize(
    ("settings", "expected"), [({}, 0), ({"max_z0": 500}, 1), ({"beam_z": 400}, 1)]
)
def test_track_from_far_along_the_beam_is_found_only_if_sought(find, settings, expected):
    (tracks,) = find(crossings(ODD, pt=4, eta=-0.5, phi=2, z0=420)[:3], **settings)
    assert tracks.z0.tolist() == pytest.approx([420] * expected, abs=1)


@pytest.mark.parametrize("displaced", [{}, {"displaced": True}], ids=["prompt", "displaced"])
def test_dense_jet_ends_and_the_cap_is_reported(find, displaced):
    rng = np.random.default_rng(4)
    eta, phi = rng.normal(0.5, 0.001, (2, 3000))
    jet = crossings(ODD, rng.uniform(300, 900, 3000), eta, phi, rng.choice([-1, 1], 3000), rng=rng)
    with pytest.warns(UserWarning, match="cap on work"):
        (tracks,) = find([np.append(*pair) for pair in zip(MUON, jet, strict=False)], **displaced)
    assert any(set(hits) == set(range(len(MUON[0]))) for hits in tracks.hits.tolist())


@pytest.mark.parametrize("field", [0.5, -0.5, 4.0, -4.0])
def test_any_field_and_an_offset_beam(find, field):
    hits, truth = collision(ODD, 100, np.random.default_rng(6), field=field, beam=(3, -2))
    (tracks,) = find(hits[:3], field=field, beam_x=3, beam_y=-2)
    rows = hits.particle[tracks.hits[:, 0]]
    assert sorted(rows) == list(range(100))
    assert tracks.charge.tolist() == truth["charge"][rows].tolist()
    assert np.median(tracks.pt.tolist() / truth["pt"][rows]) == pytest.approx(1, abs=0.02)
    assert np.median(np.abs(tracks.d0.tolist())) < 0.05


LAYOUTS = {
    "strided": lambda a: np.repeat(a, 2)[::2],
    "reversed strides": lambda a: a[::-1].copy()[::-1],
    "unaligned": lambda a: np.frombuffer(b"." + a.tobytes(), a.dtype, offset=1),
    "big-endian": lambda a: a.astype(">f4"),
    "double": lambda a: a.astype(float),
    "long double": lambda a: a.astype(np.longdouble),
    "list": lambda a: a.tolist(),
    "awkward": ak.Array,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays_of_any_layout_give_the_same_tracks(layout):
    hits, _ = collision(ODD, 20, np.random.default_rng(1))
    plain, seeder = [axis.astype(np.float32) for axis in hits[:3]], Seeder(ODD)
    tracks = seeder.find(*map(LAYOUTS[layout], plain))
    assert len(tracks) == 20
    assert tracks.tolist() == seeder.find(*plain).tolist()


def test_whole_numbers_are_coordinates_too():
    radii = np.array([33, 69, 115, 171, 260, 360, 500, 660], np.int16)
    (track,) = Seeder(ODD).find(radii, 0 * radii, radii)
    assert track.eta == pytest.approx(np.arcsinh(1), abs=1e-3)


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (MUON[0][:-1], "length"),
        (MUON[0][:, None], "dimension|shape|flat"),
        (MUON[0].astype(complex), "real numbers"),
        (MUON[0].astype(str), "real numbers"),
        (ak.Array([None, *MUON[0][1:]]), "missing"),
        (ak.Array([MUON[0]]), "length"),
        (np.broadcast_to(np.float32(1), MAX_HITS + 1), "up to 20,?000,?000"),
    ],
    ids=["short", "2d", "complex", "text", "missing", "one nested", "too many"],
)
def test_arrays_that_are_no_coordinates_are_refused(x, cause):
    with pytest.raises(InputError, match=cause):
        Seeder(ODD).find(x, *MUON[1:])
