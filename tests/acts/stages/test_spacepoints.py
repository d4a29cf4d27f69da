import acts
import acts.examples
import numpy as np
import pytest

from unhelix.acts import EventSettings, addSimulation, addSpacePoints, makeSequencer
from unhelix.acts.chain.truth import TruthReader
from unhelix.acts.stages.handles import FunctionStage, readHandle
from unhelix.acts.stages.spacepoints import measurementIndices
from unhelix.detectors.odd_layout import odd


@pytest.mark.parametrize(
    "technologies", [("pixel", "strip", "stereo"), ("pixel", "stereo"), ("stereo",)]
)
def test_points_lead_back_to_their_measurements_and_particles(geometry, field, technologies):
    seen = {}

    def thin_out(context):
        measurements = everything(context.eventStore)
        kept = np.flatnonzero(np.random.default_rng(1).random(len(measurements)) > 0.02)
        subset(context, acts.examples.MeasurementSubset(measurements, kept.tolist()))

    def read(context):
        points, unpack = handle(context.eventStore), acts.examples.IndexSourceLink.fromSourceLink
        asked = [[unpack(link).index() for link in point.sourceLinks] for point in points]
        seen.update(asked=asked, links=measurementIndices(points), truth=truth(context))
        seen.update(xy=np.array(points.x) + 1j * np.array(points.y))

    s = makeSequencer(1)
    addSimulation(s, geometry, field, EventSettings(source="gun", gun_min_pt=5))
    thinning, reading = FunctionStage("thin out", thin_out), FunctionStage("read", read)
    everything = readHandle(thinning, acts.examples.MeasurementContainer, "measurements")
    subset = acts.examples.WriteDataHandle(thinning, acts.examples.MeasurementSubset, "subset")
    subset.initialize("thin_measurement_subset")
    s.addAlgorithm(thinning)
    key = addSpacePoints(s, geometry, odd(), technologies=technologies, prefix="thin_")
    handle, truth = readHandle(reading, acts.SpacePointContainer, key), TruthReader(reading, s)
    s.addAlgorithm(reading)
    s.run()

    assert seen["links"].tolist() == [[*each, -1][:2] for each in seen["asked"]]
    assert (seen["links"][:, 1] >= 0).sum() > 100
    owners = seen["truth"].particle_of(seen["links"])
    assert (owners >= 0).mean() > 0.95
    turn = np.angle(seen["xy"] / np.exp(1j * seen["truth"].particles["phi"][owners]))
    assert np.abs(turn[owners >= 0]).max() < 0.08  # how far 5 GeV bends at the last layer
