import numpy as np
import pytest

from unhelix import helix


@pytest.mark.parametrize("field", [2.0, -3.8])
def test_three_points_of_a_track_give_its_perigee_back(field):
    rng = np.random.default_rng(0)
    pt, eta, phi, d0 = rng.uniform([0.5, -2, -3, -20], [50, 2, 3, 20], (200, 4)).T
    curvature = helix.curvature_of(pt, rng.choice([-1, 1], 200), field)
    xc, yc = helix.centre(phi, d0, curvature)
    arcs = np.array([[40.0], [150.0], [400.0]])
    heading = phi + curvature * arcs
    x, y = xc + np.sin(heading) / curvature, yc - np.cos(heading) / curvature
    found = helix.through_points(x, y, 7 + arcs * np.sinh(eta))
    assert helix.pt_of(found["curvature"], field) == pytest.approx(pt)
    for name, true in {"eta": eta, "phi": phi, "d0": d0, "curvature": curvature}.items():
        assert found[name] == pytest.approx(true, abs=1e-7)
    angle = helix.angle_from_radius(np.hypot(x, y), d0, curvature)
    assert angle == pytest.approx(helix.wrapped(heading - np.arctan2(y, x)))
