import numpy as np
import pytest

from unhelix.detectors.odd_layout import odd, odd_sensors


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


def test_sensors_are_the_true_ones(shared):
    true, ours = table(shared / "odd/odd-sensors.csv.gz"), odd_sensors()
    true = np.sort(true, order=["volume", "layer", "sensitive"])
    assert len(ours) == len(true) == 18824
    for name in ("volume", "layer", "sensitive", "extra"):
        np.testing.assert_array_equal(getattr(ours, name), true[name])
    for axis, values in {"c": ours.centre, "u": ours.u, "v": ours.v, "n": ours.normal}.items():
        expected = np.column_stack([true[axis + c] for c in "xyz"])
        np.testing.assert_allclose(values, expected, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(ours.half_u[:, 0], true["half_u_at_min_v"])
    np.testing.assert_array_equal(ours.half_u[:, 1], true["half_u_at_max_v"])
    np.testing.assert_array_equal(ours.half_v, true["half_v"])
    np.testing.assert_array_equal(ours.thickness, true["thickness"])


def test_sensors_are_found_by_id():
    sensors = odd_sensors()
    rows = np.random.default_rng(1).integers(len(sensors), size=100)
    np.testing.assert_array_equal(sensors.rows(sensors.geometry_id[rows]), rows)
    with pytest.raises(ValueError, match="no sensor with geometry id 0x7"):
        sensors.rows([7])


def test_each_sensor_lies_in_the_box_of_its_layer():
    sensors, boxes = odd_sensors(), {(box.volume, box.layer): box for box in odd().layers}
    assert len(boxes) == 48
    for (volume, layer), box in boxes.items():
        x, y, z = sensors.centre[(sensors.volume == volume) & (sensors.layer == layer)].T
        assert box.r_min <= np.hypot(x, y).min() <= np.hypot(x, y).max() <= box.r_max
        assert box.z_min - 1e-9 <= z.min() <= z.max() <= box.z_max + 1e-9


def crossed(material, eta):
    """Radiation lengths along straight lines from the origin."""
    total = np.zeros_like(eta)
    for shell in material:
        if shell.shape == "cylinder":
            along, slant = shell.position * np.sinh(eta), np.cosh(eta)
        else:
            along, slant = shell.position / np.sinh(eta), 1 / np.abs(np.tanh(eta))
        total += slant * np.array([0, *shell.x0, 0])[np.searchsorted(shell.edges, along)]
    return total


def test_material_is_within_a_tenth_of_the_full_geometry(shared):
    scan = table(shared / "odd/odd-material-scan.csv")
    scan = scan[(scan["eta"] > -3.01) & (scan["eta"] < 2.99)]
    ours = crossed(odd().material, scan["eta"] + 1e-9).reshape(30, -1).mean(axis=1)
    np.testing.assert_allclose(ours, scan["x0_long_strip"].reshape(30, -1).mean(axis=1), rtol=0.1)
