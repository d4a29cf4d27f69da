"""Each hit's own errors and time, in users' own tables."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unhelix import InputError
from unhelix.io import HitFiles
from unhelix.io.measurements import from_covariance, on_planes


@pytest.fixture
def read(tmp_path):
    def run(text, **options):
        (tmp_path / "a.csv").write_text(text)
        files = HitFiles(tmp_path / "a.csv", **options)
        return next(iter(files)).measurements, " ".join(files.notes)

    return run


@pytest.mark.parametrize("comment", ["", "# this makes the block untidy\n"])
def test_own_columns_are_read_and_an_empty_cell_is_the_layers_own(read, comment):
    header = "x,y,z,Sigma_U,sigma_v,angle [rad],time (ns),sigma_t\n"
    found, _ = read(f"{header}{comment}3,0,0,0.002,3,0.1,7,0.03\n7,0,0,,nan,,9,0\n", unit="cm")
    expected = {"sigma_u": 0.02, "sigma_v": 30, "angle": 0.1, "t": 7, "sigma_t": 0.03}
    assert {key: values[0] for key, values in found.items()} == pytest.approx(expected)
    assert np.isnan([values[1] for values in found.values()]).all()


def test_variances_in_acts_names_give_errors(read):
    found, _ = read("x,y,z,var_local0,var_local1\n30,0,0,0.01,4\n")
    assert {key: each[0] for key, each in found.items()} == pytest.approx(
        {"sigma_u": 0.1, "sigma_v": 2}
    )


def test_what_is_not_used_is_named(read):
    found, notes = read("x,y,z,err_x,time\n30,0,0,0.1,5\n")
    assert not found
    assert "Columns not used: err_x" in notes
    assert "'time' has no error" in notes
    found, _ = read("x,y,z,angle,t\n30,0,0,55,5\n", columns={"angle": "none"}, time_resolution=2)
    assert found == {"t": 5, "sigma_t": 2}


@pytest.mark.parametrize(
    ("names", "values", "cause"),
    [
        ("sigma_u", "0", "sigma_u must be positive"),
        ("sigma_v", "-1", "hit 0 has -1"),
        ("angle", "inf", "angle must be finite"),
        ("t,sigma_t", "1e9,0.03", "count times from the event's own bunch crossing"),
    ],
)
def test_impossible_values_are_refused(read, names, values, cause):
    with pytest.raises(InputError, match=cause):
        read(f"x,y,z,{names}\n30,0,0,{values}\n")


@given(st.floats(-3, 3), st.floats(-3, 3), st.booleans())
def test_a_plane_and_its_covariance_give_the_same_ellipse(phi, tilt, on_disc):
    x, y = np.array([[300 * np.cos(phi)], [300 * np.sin(phi)]])
    azimuthal = np.array([-np.sin(phi), np.cos(phi), 0])
    along = np.array([np.cos(phi), np.sin(phi), 0] if on_disc else [0, 0, 1])
    v = np.cos(tilt) * along + np.sin(tilt) * azimuthal
    u = np.cos(tilt) * azimuthal - np.sin(tilt) * along
    matrix = 0.25 * np.outer(u, u) + 9 * np.outer(v, v)
    for found in (
        on_planes(x, y, u[None], v[None], np.array([0.5]), np.array([3.0])),
        from_covariance(x, y, matrix[np.tril_indices(3)][None]),
    ):
        (angle,), (sigma_u,), (sigma_v,) = (found[key] for key in ("angle", "sigma_u", "sigma_v"))
        v = np.cos(angle) * along + np.sin(angle) * azimuthal
        u = np.cos(angle) * azimuthal - np.sin(angle) * along
        rebuilt = sigma_u**2 * np.outer(u, u) + sigma_v**2 * np.outer(v, v)
        assert abs(angle) <= np.pi / 4 + 1e-9
        np.testing.assert_allclose(rebuilt, matrix, atol=1e-6)
