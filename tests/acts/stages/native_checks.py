"""The native stage beside the Python one. scripts/check-acts-native builds it and runs these."""

import acts
import acts.arrow
import acts.examples
import numpy as np
import pytest
from acts.examples import reconstruction, simulation

from unhelix.acts import (
    FunctionStage,
    addHelixSeeding,
    addHelixTracking,
    gaussianSmearing,
    readHandle,
)
from unhelix.acts.stages import native
from unhelix.acts.stages.spacepoints import measurementIndices
from unhelix.acts.tables import readCandidates

ex, u = acts.examples, acts.UnitConstants
MUONS = 200
FIELD = acts.ConstantBField(acts.Vector3(0, 0, 2 * u.T))
POINTS = {7: (0.012, 0.017), 12: (0.023, 0.35), 16: (0.035, 3.1)}
DIGITISATIONS = {"points": POINTS, "strips": POINTS | {16: (0.035,)}}


@pytest.fixture(scope="module")
def geometry():
    detector = ex.GenericDetector(logLevel=acts.logging.ERROR)
    yield detector.trackingGeometry()  # noqa: PT022, since the detector must outlive the tests


def simulated(geometry, widths=POINTS, threads=1):
    s = ex.Sequencer(
        events=2,
        numThreads=threads,
        logLevel=acts.logging.ERROR,
        outputDir="",
        failOnUnmaskedFpe=False,
    )
    rnd = ex.RandomNumbers(seed=1)
    simulation.addParticleGun(
        s,
        simulation.MomentumConfig(1, 10, transverse=True),
        simulation.EtaConfig(-2.5, 2.5, uniform=True),
        particleConfig=simulation.ParticleConfig(MUONS, acts.PdgParticle.eMuon, True),
        rnd=rnd,
    )
    simulation.addFatras(s, geometry, FIELD, rnd=rnd, enableInteractions=True)
    s.addWhiteboardAlias("particles_selected", "particles_simulated")
    smearing = gaussianSmearing({v + n: each for v, each in widths.items() for n in range(3)})
    s.addAlgorithm(
        ex.DigitizationAlgorithm(
            level=acts.logging.ERROR,
            digitizationConfigs=smearing,
            surfaceByIdentifier=geometry.geoIdSurfaceMap(),
            randomNumbers=rnd,
        )
    )
    return s


def collect(s, inspect, **kinds):
    results = {}

    def read(context):
        results[context.eventNumber] = inspect(*(each(context.eventStore) for each in handles))

    stage = FunctionStage("read", read)
    handles = [readHandle(stage, kind, key) for key, kind in kinds.items()]
    s.addAlgorithm(stage)
    s.run()
    return [results[number] for number in sorted(results)]


def both_ways(monkeypatch, run):
    assert native.nativeModule() is not None
    first = run()
    monkeypatch.setattr(native, "nativeModule", lambda: None)
    return zip(first, run(), strict=True)


def measurements_of_tracks(offsets, measurements):
    return [tuple(each.tolist()) for each in np.split(measurements, offsets[1:-1])]


@pytest.mark.parametrize("widths", DIGITISATIONS.values(), ids=DIGITISATIONS)
def test_both_stages_give_the_same_tracks(geometry, monkeypatch, widths):
    def inspect(table, points):
        fit = readCandidates(table)
        keys = measurements_of_tracks(fit.offsets, measurementIndices(points)[fit.hits, 0])
        errors = np.sqrt(fit.covariance[:, 0, 0])
        return dict(zip(keys, np.column_stack([fit.d0, errors, fit.pt]), strict=True))

    def run():
        s = addHelixTracking(simulated(geometry, widths, threads=2), geometry, FIELD)
        kinds = {"helix_tracks": acts.arrow.ArrowTable, "spacepoints": acts.SpacePointContainer}
        return collect(s, inspect, **kinds)

    for ours, python in both_ways(monkeypatch, run):
        assert len(ours) >= 0.99 * MUONS
        assert ours.keys() == python.keys()
        for key, values in ours.items():
            np.testing.assert_allclose(values, python[key], rtol=1e-3, atol=1e-3)


def test_the_native_container_holds_the_tracks_of_the_table(geometry):
    def inspect(tracks, unused, table, points):
        fit = readCandidates(table)
        used = measurementIndices(points)[fit.hits, 0]
        assert sorted([*used, *(each.index for each in unused)]) == list(range(len(points)))
        theta, q_over_p = tracks.parameters[:, 3:5].T
        np.testing.assert_allclose(np.sin(theta) / q_over_p, fit.charge * fit.pt, rtol=1e-6)
        np.testing.assert_array_equal(tracks.covariance[:, :5, :5], fit.covariance)
        np.testing.assert_array_equal(tracks.nMeasurements, np.diff(fit.offsets) - fit.n_outliers)
        return len(tracks)

    s = addHelixTracking(simulated(geometry), geometry, FIELD, outputTracks="tracks")
    reconstruction.addVertexFitting(s, FIELD, vertexFinder=reconstruction.VertexFinder.Iterative)
    keys = {"inputMeasurementSubset": "measurement_subset", "outputMeasurementSubset": "unused"}
    options = {"level": acts.logging.ERROR, "includeOutliers": True}
    s.addAlgorithm(ex.MeasurementFilterAlgorithm(inputTracks="tracks", **keys, **options))
    kinds = {"unused": ex.MeasurementSubset, "helix_tracks": acts.arrow.ArrowTable}
    kinds["spacepoints"] = acts.SpacePointContainer
    assert min(collect(s, inspect, tracks=ex.ConstTrackContainer, **kinds)) >= 0.99 * MUONS


def test_both_stages_give_the_same_seeds_and_the_ckf_follows(geometry, monkeypatch):
    def inspect(table, points, tracks):
        seeds = measurementIndices(points)[readCandidates(table).seeds, 0]
        return sorted(seeds.tolist()), len(tracks)

    def run():
        s = addHelixSeeding(simulated(geometry), geometry, FIELD)
        finding = reconstruction.CkfConfig(numMeasurementsCutOff=1, seedDeduplication=True)
        reconstruction.addCKFTracks(s, geometry, FIELD, ckfConfig=finding)
        kinds = {"spacepoints": acts.SpacePointContainer, "tracks": ex.ConstTrackContainer}
        return collect(s, inspect, helix_candidates=acts.arrow.ArrowTable, **kinds)

    for ours, python in both_ways(monkeypatch, run):
        assert ours == python
        assert ours[1] >= 0.98 * MUONS
