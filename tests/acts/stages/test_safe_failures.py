"""The stages where the short cuts are off, and before stages that they do not know."""

from types import SimpleNamespace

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
    wheel,
)
from unhelix.acts.stages import tracking
from unhelix.acts.stages.container import FastTracks, TrackContainerStage
from unhelix.errors import InputError

MUONS = EventSettings(source="gun", gun_particles=30)


@pytest.fixture
def s(geometry, field):
    sequencer = makeSequencer(1)
    addSimulation(sequencer, geometry, field, MUONS)
    return sequencer


@pytest.fixture
def another_release(monkeypatch):
    monkeypatch.setattr(wheel, "KNOWN_RELEASE", (0, 0))
    monkeypatch.setattr(wheel, "_withRings", set())
    wheel.seedFiller.cache_clear()
    yield
    wheel.seedFiller.cache_clear()


def read(s, kind, key, function, stage=FunctionStage):
    results = []
    reader = stage("read", lambda context: results.append(function(handle(context.eventStore))))
    handle = readHandle(reader, kind, key)
    s.addAlgorithm(reader)
    s.run()
    return results[0]


@pytest.mark.usefixtures("another_release")
@pytest.mark.parametrize("route", ["seeds", "electrons", "tracks"])
def test_every_route_works_through_the_bindings_alone(s, geometry, field, route):
    if route == "tracks":
        addHelixTracking(s, geometry, field, outputTracks="tracks")
    else:
        addHelixSeeding(s, geometry, field, electrons=route == "electrons")
        addTrackFinding(s, geometry, field)
    assert read(s, acts.examples.ConstTrackContainer, "tracks", len) >= 29


@pytest.mark.usefixtures("another_release")
def test_a_fit_that_would_abort_is_refused_when_it_is_added(s, geometry, field):
    addHelixTracking(s, geometry, field)
    with pytest.raises(InputError, match="abort on a Gen3 geometry"):
        addActsFit(s, geometry, field)


def test_a_writer_gets_the_matching_of_its_own_tracks_before_and_after_a_selection(
    s, geometry, field
):
    def performance(tracks):
        writer = acts.examples.PythonPatternRecognitionPerformanceWriter(
            level=acts.logging.FATAL,
            inputTracks=tracks,
            inputParticles="particles_selected",
            inputTrackParticleMatching="track_particle_matching",
            inputParticleTrackMatching="particle_track_matching",
            inputParticleMeasurementsMap="particle_measurements_map",
        )
        s.addWriter(writer)
        return writer

    addHelixTracking(s, geometry, field, outputTracks="tracks")
    hard = reconstruction.TrackSelectorConfig(pt=(7, None))
    reconstruction.addTrackSelection(s, hard, inputTracks="tracks", outputTracks="hard")
    writers = [performance(key) for key in ("tracks", "hard", "tracks", "hard")]
    s.run()
    everything, selected, *again = (writer.stats() for writer in writers)
    assert again == [everything, selected]
    assert everything != selected


def test_an_unknown_reader_of_tracks_finds_the_chi2_of_their_states(s, geometry, field):
    class Writer(FunctionStage):
        config = SimpleNamespace(inputTracks="tracks")

    def chi2(tracks):
        states = (state for track in tracks for state in track.trackStatesReversed)
        return np.mean([state.chi2 for state in states if state.typeFlags.isMeasurement])

    addHelixTracking(s, geometry, field, outputTracks="tracks")
    assert 0.5 < read(s, acts.examples.ConstTrackContainer, "tracks", chi2, Writer) < 2.5


@pytest.mark.parametrize(
    ("compute", "fails"),
    [(lambda: np.full(100, np.nan) > 0.5, False), (lambda: np.ones(1) / np.zeros(1), True)],
)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_reader_of_our_tables_may_compare_nan_but_not_divide_by_zero(
    s, geometry, field, compute, fails
):
    addHelixTracking(s, geometry, field)
    if fails:
        with pytest.raises(FloatingPointError):
            read(s, acts.arrow.ArrowTable, "helix_tracks", lambda _: compute())
    else:
        assert not read(s, acts.arrow.ArrowTable, "helix_tracks", lambda _: compute()).any()


def test_the_stage_logs_its_threshold(s, geometry, field, capfd):
    addHelixSeeding(s, geometry, field, logLevel=acts.logging.INFO)
    assert "above minPt = 0.9 GeV" in capfd.readouterr().out


@pytest.mark.parametrize("states", [False, True])
def test_a_native_finder_hands_its_tracks_over_if_states_are_needed(
    s, geometry, field, monkeypatch, states
):
    """The Python stages stand in for the native one, which CI cannot build."""

    def add_finder(s, geometry, finder, *arguments, outputTracks, **options):
        points, _ = add_python_finder(s, geometry, finder, *arguments, **options)
        fast = FastTracks(finder.seeder, finder.hypothesis, points, finder.table, finder.seeds)
        fast.linked(s, geometry, finder.level)
        stage = TrackContainerStage(fast, outputTracks, finder.level)
        s.addAlgorithm(stage)
        return points, SimpleNamespace(divertTracks=stage._tracks.initialize)

    def predicted(tracks):
        return np.mean([next(track.trackStates).hasPredicted for track in tracks])

    add_python_finder = tracking.addFinder
    monkeypatch.setattr(tracking, "addFinder", add_finder)
    addHelixTracking(s, geometry, field, outputTracks="tracks", states=states)
    assert read(s, acts.examples.ConstTrackContainer, "tracks", predicted) == states
