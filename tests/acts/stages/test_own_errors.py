"""The stages take each hit's errors and time from its measurement, and use single strips."""

import acts
import acts.arrow
import acts.examples
import numpy as np
import pytest
from acts.examples import simulation

from unhelix.acts import (
    FunctionStage,
    addHelixTracking,
    gaussianSmearing,
    makeSequencer,
    readHandle,
    writeHandle,
)
from unhelix.acts.stages.spacepoints import measurementIndices
from unhelix.acts.tables import readCandidates

ex, NS = acts.examples, acts.UnitConstants.ns
MUONS = 300
USUAL = {17: (0.015, 0.015), 24: (0.043, 1.2), 29: (0.072,)}  # by the barrels' volume ids
TIME = 3 * NS


def simulated(geometry, field, widths):
    """Stiff muons from the origin, so that the hits' errors set those of the tracks."""
    s, rnd = makeSequencer(1), ex.RandomNumbers(seed=3)
    simulation.addParticleGun(
        s,
        simulation.MomentumConfig(50, 100, transverse=True),
        simulation.EtaConfig(-2.4, 2.4, uniform=True),
        particleConfig=simulation.ParticleConfig(MUONS, acts.PdgParticle.eMuon, True),
        vtxGen=ex.FixedVertexGenerator(fixed=acts.Vector4(0, 0, 0, TIME)),
        rnd=rnd,
    )
    simulation.addFatras(s, geometry, field, rnd=rnd, enableInteractions=True)
    smearing = gaussianSmearing({v + n: each for v, each in widths.items() for n in (-1, 0, 1)})
    s.addAlgorithm(
        ex.DigitizationAlgorithm(
            level=acts.logging.FATAL,
            digitizationConfigs=smearing,
            surfaceByIdentifier=geometry.geoIdSurfaceMap(),
            randomNumbers=rnd,
        )
    )
    return s


def tracked(s, geometry, field, prefix=""):
    """The tracks' parameters and errors, and the measurements of their states and of their hits."""
    addHelixTracking(s, geometry, field, outputTracks="tracks", prefix=prefix)
    seen = {}

    def read(context):
        tracks, table, points = (handle(context.eventStore) for handle in handles)
        unpack, hits = ex.IndexSourceLink.fromSourceLink, readCandidates(table).hits
        links = [unpack(each.uncalibratedSourceLink) for t in tracks for each in t.trackStates]
        pairs = measurementIndices(points)[hits]
        assert [link.index() for link in links] == pairs[pairs >= 0].tolist()
        seen["volumes"] = np.array([link.geometryId().volume for link in links])
        seen["parameters"] = np.array(tracks.parameters)
        seen["sigmas"] = np.sqrt(np.diagonal(tracks.covariance, axis1=1, axis2=2))

    stage = FunctionStage("read", read)
    handles = [
        readHandle(stage, ex.ConstTrackContainer, "tracks"),
        readHandle(stage, acts.arrow.ArrowTable, f"{prefix}helix_tracks"),
        readHandle(stage, acts.SpacePointContainer, f"{prefix}spacepoints"),
    ]
    s.addAlgorithm(stage)
    s.run()
    assert len(seen["sigmas"]) == pytest.approx(MUONS, rel=0.02)
    return seen


def pull_width(seen, column, truth=0):
    pulls = (seen["parameters"][:, column] - truth) / seen["sigmas"][:, column]
    return np.percentile(np.abs(pulls), 68.3)


@pytest.mark.parametrize("pixels", [(0.005, 0.005), (0.05, 0.03)])
def test_pulls_are_right_with_other_errors_than_the_detectors(geometry, field, pixels):
    seen = tracked(simulated(geometry, field, USUAL | {17: pixels}), geometry, field)
    assert [pull_width(seen, 0), pull_width(seen, 1)] == pytest.approx([1, 1], abs=0.17)


def rewrite(s, change):
    """Write `own_measurement_subset`, with the axes, values and variances that `change` gives."""

    def smear(context):
        measurements = ex.MeasurementContainer()
        for each in exact(context.eventStore):
            axes = each.subspaceIndices
            values = [each.fullParameters[i] for i in axes]
            columns = np.array([axes, values, [each.fullCovariance[i, i] for i in axes]])
            axes, values, variances = change(each.geometryId, columns).tolist()
            measurements.emplaceMeasurement(
                each.geometryId, list(map(int, axes)), values, variances
            )
        output(context, measurements)

    def select(context):
        measurements = smeared(context.eventStore)
        subset(context, ex.MeasurementSubset(measurements, range(len(measurements))))

    first, second = FunctionStage("smear", smear), FunctionStage("select", select)
    exact = readHandle(first, ex.MeasurementContainer, "measurements")
    output = writeHandle(first, ex.MeasurementContainer, "smeared")
    smeared = readHandle(second, ex.MeasurementContainer, "smeared")
    subset = writeHandle(second, ex.MeasurementSubset, "own_measurement_subset")
    s.addAlgorithm(first), s.addAlgorithm(second)


def test_pulls_are_right_with_errors_that_differ_from_hit_to_hit(geometry, field):
    s, rng = simulated(geometry, field, USUAL | {17: (0.002, 0.002)}), np.random.default_rng(1)

    def smear(sensor, columns):
        if sensor.volume < 20:
            sigma = rng.choice([0.004, 0.04])
            columns[1:] += [rng.normal(0, sigma, 2), [sigma**2] * 2]
        return columns

    rewrite(s, smear)
    seen = tracked(s, geometry, field, "own_")
    assert [pull_width(seen, 0), pull_width(seen, 1)] == pytest.approx([1, 1], abs=0.17)
    assert np.median(seen["sigmas"][:, 0]) < 0.009


@pytest.mark.parametrize("every", [1, 2])
def test_strips_without_a_partner_are_hits_on_all_or_some_of_a_layer(geometry, field, every):
    def cut(sensor, columns):
        return columns[:, :1] if sensor.volume > 20 and sensor.sensitive % every == 0 else columns

    s = simulated(geometry, field, USUAL)
    rewrite(s, cut)
    seen = tracked(s, geometry, field, "own_")
    assert np.isin(seen["volumes"], (23, 24, 25)).sum() > 3.5 * MUONS
    assert pull_width(seen, 0) == pytest.approx(1, abs=0.17)


def test_tracks_have_the_time_of_their_hits(geometry, field):
    widths = USUAL | {17: (0.015, 0.015, 0.05 * NS)}
    seen = tracked(simulated(geometry, field, widths), geometry, field)
    assert np.median(seen["sigmas"][:, 5]) < 0.03 * NS
    assert pull_width(seen, 5, TIME) == pytest.approx(1, abs=0.17)
