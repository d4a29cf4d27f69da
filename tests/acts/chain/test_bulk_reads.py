"""The quick ways of reading ACTS's containers, against asking for each element."""

import acts
import acts.examples
import numpy as np
import pytest

from unhelix.acts import (
    EventSettings,
    FunctionStage,
    addSimulation,
    addSpacePoints,
    makeSequencer,
    oddDigitization,
    readHandle,
)
from unhelix.acts.chain.links import LinkReader
from unhelix.acts.chain.truth import TruthReader
from unhelix.acts.sources.events import EventSource, GeneratedEvent
from unhelix.acts.sources.particles import make_particles
from unhelix.acts.stages.simulated import HITS_MAP, MeasuredHits
from unhelix.acts.stages.spacepoints import measurementIndices
from unhelix.detectors import odd


class Jet(EventSource):
    """Electrons so close that their hits merge, each from a collision of its own. FATRAS cannot
    follow the tenth, which starts outside the world."""

    same_px = False

    def event(self, number):
        momentum = np.random.default_rng(number).normal([5, 0, 2], 0.01, (200, 3))
        if self.same_px:
            momentum[:, 0] = 5
        particles = make_particles(11, momentum)
        particles["position"][9, 0], particles["origin"][:, 0] = 5000, np.arange(200)
        return GeneratedEvent(np.split(particles, 200), {})


def read(s, stage):
    kept = []
    stage.function = lambda context, function=stage.function: kept.append(function(context))
    s.addAlgorithm(stage)
    s.runOnce()
    return kept[0]


@pytest.fixture
def s():
    return makeSequencer(1, logLevel=acts.logging.MAX)


@pytest.mark.parametrize("own_digitisation", [False, True])
def test_the_hits_of_each_measurement(s, geometry, field, own_digitisation):
    configs = oddDigitization() if own_digitisation else None
    addSimulation(s, geometry, field, Jet(EventSettings("gun")), digitizationConfigs=configs)

    def both(context):
        pairs = np.array(list(listed(context.eventStore)))
        wanted = np.arange(len(pairs)) % 7 > 0
        wanted[len(pairs) // 2 :] = False
        return pairs[wanted[pairs[:, 1]]].T, measured(context.eventStore, wanted)

    stage = FunctionStage("read", both)
    measured = MeasuredHits(stage, s)
    listed = readHandle(stage, acts.examples.MeasurementSimHitsMap, HITS_MAP)
    expected, found = read(s, stage)
    assert (np.diff(expected[0]) == 0).sum() > 50
    np.testing.assert_array_equal(found, expected)


def test_the_measurements_of_each_space_point(s, geometry, field):
    addSimulation(s, geometry, field, EventSettings("gun"))
    key = addSpacePoints(s, geometry, odd(), technologies=("pixel", "strip", "stereo"))

    def both(context):
        container = points(context.eventStore)
        return measurementIndices(container), links(context.eventStore, container)

    stage = FunctionStage("read", both)
    points, links = readHandle(stage, acts.SpacePointContainer, key), LinkReader(stage, s, key)
    expected, found = read(s, stage)
    assert (expected[:, 1] >= 0).sum() > 50
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("same_px", [False, True])
def test_particles_keep_their_collision_when_fatras_drops_one(s, geometry, field, same_px):
    source = Jet(EventSettings("gun"))
    source.same_px = same_px
    addSimulation(s, geometry, field, source)
    stage = FunctionStage("read", lambda context: truth(context).particles)
    truth = TruthReader(stage, s)
    particles = read(s, stage)
    assert 10 not in particles["collision"]
    assert 190 < len(set(particles["collision"])) < len(particles["collision"])
    np.testing.assert_array_equal(particles["collision_x"], particles["collision"] - 1)
