"""The C++ that turns a measurement into a hit, and binned matter into a shell."""

import numpy as np
import pytest

from unhelix._core import survey
from unhelix.errors import InputError


def frame(phi, disc):
    """A place on a barrel or on a disc, and the finder's u and v there."""
    outward = np.array([np.cos(phi), np.sin(phi), 0])
    return (
        300 * outward + (0, 0, 900),
        np.cross((0, 0, 1), outward),
        outward if disc else np.eye(3)[2],
    )


@pytest.mark.parametrize("disc", [False, True])
def test_a_hit_has_the_covariance_of_its_measurement_however_the_sensor_is_turned(disc):
    rng = np.random.default_rng(1)
    for phi, turn in rng.uniform(-np.pi, np.pi, (100, 2)):
        centre, u, v = frame(phi, disc)
        rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        axes = rotation @ [u, v] * rng.choice([-1, 1], (2, 1))
        root = rng.normal(size=(2, 2))
        local = root @ root.T
        point = [0, 0, local[0, 0], local[1, 1], local[0, 1]]
        *_, across, along, angle = survey.place([[*centre, *axes.ravel(), 10, 50]], [point])
        strip = np.cos(angle) * v + np.sin(angle) * u
        normal = np.cos(angle) * u - np.sin(angle) * v
        found = along**2 * np.outer(strip, strip) + across**2 * np.outer(normal, normal)
        np.testing.assert_allclose(found, axes.T @ local @ axes, atol=1e-4)


@pytest.mark.parametrize("disc", [False, True])
def test_a_strip_is_a_hit_at_its_centre(disc):
    centre, u, v = frame(2.0, disc)
    across, along = np.cos(0.04) * u - np.sin(0.04) * v, np.cos(0.04) * v + np.sin(0.04) * u
    hit = survey.place([[*(centre - 7 * across), *across, *along, 10, 48]], [[7, 5, 0.01, 0, 0]])
    np.testing.assert_allclose(hit, [*centre, 0.1, 96 / 12**0.5, 0.04], rtol=1e-5)


@pytest.mark.parametrize("along_first", [True, False])
def test_matter_is_averaged_in_azimuth_whichever_axis_runs_fastest(along_first):
    x0 = np.random.default_rng(2).random((3, 5))  # by z, then by azimuth
    flat = (x0.T if along_first else x0).ravel()
    shell = survey.average_material(False, 30, [0, 1, 2, 4], np.outer(flat, [1, 22]), along_first)
    assert shell[3] == pytest.approx(x0.mean(axis=1))
    assert shell[4] == pytest.approx(22)


def test_a_sensor_that_is_nowhere_is_refused():
    with pytest.raises(InputError, match="must be finite"):
        survey.group_modules([1], [1], [[np.nan, 0, 0, 0, 1, 0, 0, 0, 1, 5, 5]], [0, 0])
