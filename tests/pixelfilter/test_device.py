import numpy as np
import pytest

from unhelix.pixelfilter import AnalogueDevice, MixedKernelSVC


@pytest.fixture(scope="module")
def problem():
    X = np.random.default_rng(0).normal(size=(4000, 3))
    return X, X[:, 0] * X[:, 1] > 0


def trained(problem, **parameters):
    return MixedKernelSVC(max_support_vectors=40, **parameters).fit(*problem).machine_


def test_an_ideal_device_is_the_machine(problem):
    X, machine = problem[0], trained(problem)
    ideal = AnalogueDevice(input_range=100, weight_bits=40, kernel_noise=0)
    np.testing.assert_allclose(
        ideal.decision_function(machine, X), machine.decision_function(X), atol=1e-4
    )
    assert ideal.power(machine) == pytest.approx(40 * 1.97)


def test_range_and_bits_are_limited(problem):
    machine, device = trained(problem), AnalogueDevice(2.0, weight_bits=3, kernel_noise=0)
    stored = device.program(machine)
    assert 2 < len(np.unique(stored.weights)) <= 7
    assert 2 < len(np.unique(stored.support)) <= 7
    edge, beyond = device.decision_function(machine, [[2, 1, -2], [9, 1, -5]])
    assert edge == beyond


def test_noise_is_that_of_independent_kernels(problem):
    machine, device = trained(problem), AnalogueDevice(kernel_noise=0.05)
    each = np.random.default_rng(1).normal(0, 0.05, (20_000, 40)) @ device.program(machine).weights
    scores = device.decision_function(machine, np.zeros((20_000, 3)))
    assert scores.std() == pytest.approx(each.std(), rel=0.03)


def test_training_for_the_noise_withstands_it(problem):
    (X, y), device = problem, AnalogueDevice(kernel_noise=0.05)
    naive, prepared = (
        np.mean((device.decision_function(trained(problem, C=100, kernel_noise=noise), X) > 0) == y)
        for noise in (0, 0.05)
    )
    assert prepared > naive + 0.02
