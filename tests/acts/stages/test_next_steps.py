"""ACTS's own stages after `addHelixTracking`."""

import acts
import acts.arrow
import acts.examples
import numpy as np
import pytest
from acts.examples import reconstruction

from unhelix.acts import (
    EventSettings,
    FunctionStage,
    addActsFit,
    addHelixSeeding,
    addHelixTracking,
    addSimulation,
    addTrackFinding,
    makeSequencer,
    readHandle,
)
from unhelix.acts.chain.readout import kalmanTracks
from unhelix.acts.chain.truth import TruthReader
from unhelix.acts.stages.fitters import _fitFunction
from unhelix.acts.tables import readCandidates, trackTableOf
from unhelix.errors import InputError

QUIET = acts.logging.FATAL


def tracked(geometry, field, pdg=13, n=60, **options):
    s = makeSequencer(1)
    addSimulation(s, geometry, field, EventSettings(source="gun", gun_pdg=pdg, gun_particles=n))
    return addHelixTracking(s, geometry, field, **{"outputTracks": "tracks"} | options)


def with_truth(s, key="tracks"):
    """Run; return the columns of these tracks, and those of the particles that ACTS matches."""
    matching = {
        "inputParticles": "particles",
        "inputTrackParticleMatching": "track_particle_matching",
    }
    name = trackTableOf(s, key, "table", level=QUIET, **matching)
    kept = []

    def read(context):
        store = context.eventStore
        columns = kalmanTracks(tracks(store), table(store).as_table())[0]
        columns = {name: each[columns["particle"] >= 0] for name, each in columns.items()}
        true = {name: each[columns["particle"]] for name, each in truth(context).particles.items()}
        kept.extend([columns, true])

    stage = FunctionStage("read", read)
    truth, table = TruthReader(stage, s), readHandle(stage, acts.arrow.ArrowTable, name)
    tracks = readHandle(stage, acts.examples.ConstTrackContainer, key)
    s.addAlgorithm(stage)
    s.run()
    return kept


def pull_width(tracks, true):
    pulls = (1 / tracks["pt"] - 1 / true["pt"]) / np.cosh(true["eta"]) / tracks["sigma_qop"]
    return np.percentile(np.abs(pulls), 68)


def test_a_selection_is_matched_to_its_own_particles(geometry, field):
    s = tracked(geometry, field)
    hard = reconstruction.TrackSelectorConfig(pt=(5, None))
    reconstruction.addTrackSelection(s, hard, inputTracks="tracks", outputTracks="hard")
    tracks, true = with_truth(s, "hard")
    assert 20 < len(tracks["pt"]) < 45
    np.testing.assert_allclose(tracks["eta"], true["eta"], atol=0.01)


def test_vertexing_needs_no_matcher_of_the_users(geometry, field, tmp_path):
    s = tracked(geometry, field)
    finder = reconstruction.VertexFinder.AMVF
    reconstruction.addVertexFitting(s, field, vertexFinder=finder, outputDirCsv=tmp_path)
    _, true = with_truth(s)
    (file,) = tmp_path.iterdir()
    assert np.genfromtxt(file, delimiter=",", names=True)["z"] == pytest.approx(
        true["vz"][0], abs=0.05
    )


@pytest.mark.parametrize("fitter", ["kf", "gx2f"])
def test_the_fitters_of_acts_fit_our_tracks(geometry, field, fitter):
    s = tracked(geometry, field, outputTracks=None)
    tracks, true = with_truth(addActsFit(s, geometry, field, fitter))
    assert len(tracks["pt"]) >= 57
    assert tracks["n_hits"].mean() > 12
    assert pull_width(tracks, true) == pytest.approx(1, abs=0.3)


def test_the_gaussian_sum_filter_gives_electrons_their_energy_back(geometry, field):
    def loss(fitter):
        s = addActsFit(tracked(geometry, field, pdg=11, n=100), geometry, field, fitter)
        tracks, true = with_truth(s)
        assert len(tracks["pt"]) > 75
        return abs(np.median(tracks["pt"] / true["pt"]) - 1)

    assert loss("gsf") < 0.6 * loss("kf")


@pytest.mark.parametrize("ckf", [False, True])
def test_a_refit_finds_the_measurements_and_the_material(geometry, field, ckf):
    s = tracked(geometry, field, outputTracks=None if ckf else "tracks")
    if ckf:
        addHelixSeeding(s, geometry, field, spacePoints="spacepoints")
        addTrackFinding(s, geometry, field)
    fit = _fitFunction("kf", geometry, field, QUIET)
    keys = {"inputTracks": "tracks", "outputTracks": "again", "initialVarInflation": [400] * 6}
    s.addAlgorithm(acts.examples.RefittingAlgorithm(level=QUIET, fit=fit, **keys))
    tracks, true = with_truth(s, "again")
    assert len(tracks["pt"]) == 60
    assert pull_width(tracks, true) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("states", [False, True])
def test_counts_agree_with_the_states(geometry, field, states):
    s, seen = tracked(geometry, field, pdg=11, n=200, states=states), []

    def read(context):
        fit = readCandidates(table(context.eventStore))
        container = tracks(context.eventStore)
        np.testing.assert_array_equal(container.chi2, fit.chi2)
        for track in container:
            flags = [state.typeFlags for state in track.trackStates]
            assert track.nMeasurements == sum(flag.isMeasurement for flag in flags)
            assert track.nOutliers == sum(flag.isOutlier for flag in flags)
        if not states:
            np.testing.assert_array_equal(container.nHoles, fit.n_holes)
            np.testing.assert_array_equal(container.nOutliers > 0, fit.n_outliers > 0)
            assert fit.n_outliers.any()
        seen.append(np.mean([next(track.trackStates).hasPredicted for track in container]))

    stage = FunctionStage("read", read)
    table = readHandle(stage, acts.arrow.ArrowTable, "helix_tracks")
    tracks = readHandle(stage, acts.examples.ConstTrackContainer, "tracks")
    s.addAlgorithm(stage)
    s.run()
    assert seen == [pytest.approx(float(states), abs=0.05)]


def test_a_fit_needs_tracks_and_a_known_fitter(geometry, field):
    with pytest.raises(InputError, match="after addHelixTracking"):
        addActsFit(makeSequencer(1), geometry, field)
    with pytest.raises(InputError, match="got 'ckf'"):
        addActsFit(makeSequencer(1), geometry, field, "ckf")
