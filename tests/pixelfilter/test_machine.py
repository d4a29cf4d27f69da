import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from unhelix._core import supported_isas
from unhelix.pixelfilter.machine import Kernel, Machine, mixed_kernel

kernels = st.builds(
    Kernel,
    r=st.sampled_from([0.0, 0.3, 0.9, 1.0]),
    k=st.floats(-2, 2),
    delta=st.floats(-3, 3),
    gamma=st.floats(0, 5),
)


def formula(kernel, a, b):
    r, k, delta, gamma = kernel
    return (1 - r) * np.tanh(k * a @ b.T - delta) + r * np.exp(-gamma * cdist(a, b, "sqeuclidean"))


@pytest.mark.parametrize("isa", supported_isas())
@given(kernel=kernels, n=st.integers(1, 150), features=st.integers(1, 20))
def test_matrix_follows_the_formula_at_every_vector_width(isa, kernel, n, features):
    rng = np.random.default_rng(n)
    a, b = rng.normal(size=(7, features)), rng.normal(size=(n, features))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNHELIX_SIMD", isa)
        found = mixed_kernel(a, b, **kernel._asdict())
    np.testing.assert_allclose(found, formula(kernel, a, b), rtol=0, atol=1e-13)


@pytest.mark.parametrize("isa", supported_isas())
@given(
    kernel=kernels,
    weight=st.sampled_from([0.01, 1, 3, 1e4]),
    offset=st.sampled_from([0, 2, 300]),
    spread=st.sampled_from([0.1, 1, 30]),
)
def test_scores_keep_four_decimals_whatever_the_scale(isa, kernel, weight, offset, spread):
    rng = np.random.default_rng(1)
    support, x = (offset + spread * rng.standard_t(3, size=(n, 6)) for n in (700, 131))
    weights = weight * np.repeat([-1.0, 1.0], 350)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNHELIX_SIMD", isa)
        found = Machine(kernel, support, weights, 0.5).decision_function(x)
    np.testing.assert_allclose(found, formula(kernel, x, support) @ weights + 0.5, 0, 6e-5)


def test_a_score_does_not_depend_on_the_other_points():
    rng = np.random.default_rng(2)
    machine = Machine(Kernel(0.5, 0.1, 1, 0.2), rng.normal(size=(90, 4)), rng.normal(size=90), 0)
    x = rng.normal(size=(200, 4)) * rng.choice([1, 1e8], (200, 1))
    alone = [machine.decision_function(row[None])[0] for row in x]
    np.testing.assert_array_equal(machine.decision_function(x), alone)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([[np.nan, 0]], "finite"),
        ([[1e200, 0]], "finite"),
        ([[1, 2, 3]], "2 features"),
        ([1], "two"),
    ],
)
def test_bad_points_are_refused(x, message):
    with pytest.raises(ValueError, match=message):
        Machine(Kernel(0.5, 1, 0, 1), np.eye(2), np.ones(2), 0).decision_function(x)
