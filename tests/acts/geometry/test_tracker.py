from dataclasses import replace
from pathlib import Path

import acts
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unhelix import InputError, detectors
from unhelix.acts import (
    EventSettings,
    FunctionStage,
    addSimulation,
    buildDetector,
    detectorFromGeometry,
    fieldProvider,
    makeSequencer,
    readHandle,
)
from unhelix.acts.chain.truth import TruthReader
from unhelix.acts.sources.events import EventSource, GeneratedEvent
from unhelix.acts.sources.particles import make_particles
from unhelix.detectors import Detector, Layer, Material
from unhelix.species import GEV_PER_TESLA_MM

LAYOUTS = Path(__file__).parents[3] / "benchmarks" / "run" / "layouts"


def barrel(r, low, high, **more):
    return Layer("cylinder", r - 1, r + 1, low, high, **more)


def disc(z, low, high, **more):
    return Layer("disc", low, high, z - 1, z + 1, **more)


def shoot(detector, pt, eta):
    """The truth and the radiation lengths of negative muons that do not interact."""
    phi = np.random.default_rng(1).uniform(-np.pi, np.pi, len(eta))
    rays = make_particles(13, pt * np.column_stack([np.cos(phi), np.sin(phi), np.sinh(eta)]))

    class Rays(EventSource):
        def event(self, number):
            return GeneratedEvent([rays], {})

    geometry, s, seen = buildDetector(detector).trackingGeometry(), makeSequencer(1), []
    source = Rays(EventSettings(source="gun"))
    addSimulation(s, geometry, fieldProvider(detector, geometry), source, interactions=False)

    def read(context):
        seen.extend([truth(context), np.array([p.pathInX0 for p in simulated(context.eventStore)])])

    stage = FunctionStage("read", read)
    truth = TruthReader(stage, s)
    simulated = readHandle(stage, acts.examples.SimParticleContainer, "particles_simulated")
    s.addAlgorithm(stage)
    s.runOnce()
    return seen


def crossed(detector, pt, eta, margin):
    """How many layers, made longer by `margin`, helices that never turn back cross."""
    radius, count = pt / GEV_PER_TESLA_MM / detector.field, 0
    for layer in detector.layers:
        if layer.shape == "disc":
            arc = np.clip(layer.position / np.sinh(eta), 0, np.pi * radius)
            at = 2 * radius * np.sin(arc / 2 / radius)
        else:
            at = 2 * radius * np.arcsin(layer.position / 2 / radius) * np.sinh(eta)
        count += (layer.along[0] - margin < at) & (at < layer.along[1] + margin)
    return count


def assert_one_hit_a_layer(detector, pt, count):
    eta = np.linspace(-4, 4, count)
    hits = shoot(detector, pt, eta)[0].particles["n_measurements"]
    fewest, most = (crossed(detector, pt, eta, margin) for margin in (-3, 3))
    assert np.mean((hits < fewest) | (hits > most)) <= 0.005


@pytest.mark.parametrize("name", ["thin-pixels", "long-strips", "forward-discs"])
def test_a_helix_leaves_one_hit_in_each_layer_that_it_crosses(name):
    assert_one_hit_a_layer(detectors.from_file(LAYOUTS / f"{name}.toml"), 2, 1000)


@st.composite
def layouts(draw):
    """Barrels and discs wherever they do not cross, and shells that cross anything."""
    places = st.lists(st.integers(2, 40), min_size=3, max_size=5, unique=True)
    barrels = {10 * r: 10 * draw(st.integers(5, 80)) for r in draw(places)}
    layers = [barrel(r, -half, half) for r, half in barrels.items()]
    for z in draw(places):
        z = 25 * z * draw(st.sampled_from([-1, 1]))
        outer = min((r for r, half in barrels.items() if half >= abs(z)), default=450)
        layers.append(disc(z, 10, outer))
    shells = [Material(each.shape, each.position, each.along, (0.01,)) for each in layers]
    shells += [Material("cylinder", 10 * r, (-300, 900), (0.01,)) for r in draw(places)]
    shells += [Material("disc", 25 * z, (0, 500), (0.01,)) for z in draw(places)]
    return Detector("random", tuple(layers), tuple(shells))


@settings(max_examples=4, deadline=None, derandomize=True, phases=["generate"])
@given(layouts())
def test_any_layout_can_be_built_and_navigated(detector):
    assert_one_hit_a_layer(detector, 0.5, 400)


def test_tracks_cross_the_stated_matter_once():
    layers = tuple(barrel(r, -300, 300) for r in (30, 60, 90))
    shells = [Material("cylinder", r, (-300, 0, 300), (0.02, 0.0005)) for r in (30, 60, 90)]
    shells += [
        Material("cylinder", 20, (-50, 400), (0.003,)),
        Material("disc", 40, (0, 200), (0.1,)),
    ]
    eta = np.array([-0.5, 0.2, 0.5])
    x0 = shoot(Detector("uneven", layers, tuple(shells)), 1000, eta)[1]
    expected = np.array([0.063, 0.0045, 0.0045]) * np.cosh(eta) + [0, 0.1, 0.1] / np.tanh(eta)
    np.testing.assert_allclose(x0, expected, rtol=0.02)


def test_tracks_that_graze_the_corners_of_volumes_do_not_abort_the_run():
    detector = detectors.from_file(LAYOUTS / "long-strips.toml")
    world = buildDetector(detector).trackingGeometry().highestTrackingVolume.volumeBounds
    radius, end = 0.21 / GEV_PER_TESLA_MM / detector.field, world.values()[2] - 10
    arcs = 2 * radius * np.arcsin(np.linspace(229.4, 230.6, 7) / 2 / radius)
    eta = np.arcsinh((end + np.linspace(-2e-3, 2e-3, 50)) / arcs[:, None]).ravel()
    assert len(shoot(detector, 0.21, eta)[0].particles["pt"]) == len(eta)


def test_layers_that_cross_are_named():
    layers = (barrel(30, -300, 300), barrel(60, -300, 300), disc(100, 40, 200))
    with pytest.raises(InputError, match="disc at z = 100 mm, the barrel at r = 60 mm"):
        buildDetector(Detector("crossed", layers))


def test_stages_get_the_detector_as_it_was_built_with_its_own_ids():
    layers = tuple(barrel(30 * k, -99, 99, volume=7, layer=k, sigma_u=0.1 * k) for k in (1, 2, 3))
    built = detectorFromGeometry(buildDetector(Detector("mine", layers)).trackingGeometry())
    assert [(each.volume, each.layer, each.sigma_u) for each in built.layers] == [
        (each.volume, each.layer, each.sigma_u) for each in layers
    ]
    np.testing.assert_allclose([each.position for each in built.layers], [30, 60, 90], atol=0.1)


def test_the_provider_gives_the_field_of_a_profile():
    plain = detectors.from_file(LAYOUTS / "forward-discs.toml")
    detector = replace(plain, field_profile=((0, 1), (1000, 0.9), (2200, 0.4)))
    field = fieldProvider(detector, buildDetector(plain).trackingGeometry())
    cache = field.makeCache(acts.MagneticFieldContext())
    for r, z in ((1, 0), (300, -700), (500, 1600)):
        b = field.getField(acts.Vector3(0, r, z), cache)
        tesla = np.array([b[2], b[1]]) / acts.UnitConstants.T
        np.testing.assert_allclose(tesla, detector.field_at(r, z), atol=0.005)
