"""Layers inferred from sensors and from hits, against layers that are known."""

import numpy as np
import pytest

from unhelix import detectors
from unhelix.detectors.odd_layout import odd_sensors
from unhelix.detectors.sensors import Sensors, layers_from_sensors
from unhelix.io import load_detector


def box(layer):
    return layer.r_min, layer.r_max, layer.z_min, layer.z_max


def place(layer):
    return layer.volume, layer.z_min, layer.r_min


def by_ids(layers):
    return sorted(layers, key=lambda layer: (layer.volume, layer.layer))


@pytest.mark.parametrize("with_ids", [True, False])
def test_odd_sensors_give_the_odd_layers(with_ids):
    s = odd_sensors()
    sensors = Sensors(s.volume, s.layer * with_ids, s.centre, s.u, s.v, s.half_u.max(1), s.half_v)
    found = sorted(layers_from_sensors(sensors), key=place)
    known = sorted(detectors.odd().layers, key=place)
    assert [(f.shape, f.technology) for f in found] == [(k.shape, k.technology) for k in known]
    assert np.allclose(list(map(box, found)), list(map(box, known)), atol=3)
    for layer in found:
        if layer.technology == "stereo":  # sides 6.61 or 5 mm apart, at 0.04 rad to one another
            expected = (-6.61 / 0.04, -0.02) if layer.shape == "cylinder" else (-5 / 0.04, 0)
            assert (layer.stereo_shift, layer.stereo_angle) == pytest.approx(expected, 0.01, 1e-4)


def test_trackml_table_agrees_with_the_challenges_sensors(shared):
    theirs = load_detector(shared / "data/trackml-small-event-and-detectors/detectors.csv.gz")
    for ours, real in zip(by_ids(detectors.trackml().layers), theirs.layers, strict=True):
        for name in ("shape", "technology", "volume", "layer"):
            assert getattr(ours, name) == getattr(real, name)
        assert box(ours) == pytest.approx(box(real), abs=3)
        assert ours.resolution == pytest.approx(real.resolution, rel=0.05)


def test_acts_2021_sensor_list_leaves_out_passive_surfaces(shared):
    layers = load_detector(shared / "data/odd-acts-fatras-2021/detectors.csv.gz").layers
    kinds = [layer.technology for layer in layers]
    assert [kinds.count(kind) for kind in ("pixel", "strip", "stereo")] == [18, 16, 14]


def scattered_hits(per_layer):
    rng = np.random.default_rng(3)
    layers = detectors.trackml().layers
    r, z = (
        np.concatenate([rng.uniform(*box(layer)[ends], per_layer) for layer in layers])
        for ends in (slice(2), slice(2, 4))
    )
    ids = np.repeat([(layer.volume, layer.layer) for layer in layers], per_layer, axis=0)
    return 0.6 * r, 0.8 * r, z, *ids.T


@pytest.mark.parametrize("per_layer", [3, 2000])
def test_hits_outline_their_layers(per_layer):
    found, known = detectors.from_hits(*scattered_hits(per_layer)), detectors.trackml()
    for ours, real in zip(found.layers, by_ids(known.layers), strict=True):
        assert (ours.shape, ours.technology) == (real.shape, real.technology)
        if per_layer > 100:
            assert box(ours) == pytest.approx(box(real), abs=8)


def test_hits_in_centimetres_or_with_unusable_ids_are_refused():
    x, y, z, volume, layer = scattered_hits(50)
    with pytest.raises(ValueError, match="centimetres"):
        detectors.from_hits(x / 10, y / 10, z / 10, volume, layer)
    with pytest.raises(ValueError, match="neither one cylinder nor one disc"):
        detectors.from_hits(x, y, z, 0 * volume, layer)
