"""The mixed kernel, and a trained machine as plain arrays. Neither needs scikit-learn."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix._core import kernel_machine

Floats = NDArray[np.float64]


class Kernel(NamedTuple):
    """(1 - r) tanh(k x.y - delta) + r exp(-gamma |x - y|^2)."""

    r: float
    k: float
    delta: float
    gamma: float

    def __call__(self, X: ArrayLike, Y: ArrayLike) -> Floats:
        """The kernel between each row of `X` and each row of `Y`."""
        return kernel_machine.matrix(self, X, Y)


def mixed_kernel(
    X: ArrayLike, Y: ArrayLike | None = None, *, r: float, k: float, delta: float, gamma: float
) -> Floats:
    """The matrix of the mixed kernel between the rows of `X` and of `Y` (default: `X`)."""
    return Kernel(r, k, delta, gamma)(X, X if Y is None else Y)


@dataclass(frozen=True, eq=False)
class Machine:
    """f(x) = bias + sum of weights[i] * kernel(support[i], x)."""

    kernel: Kernel
    support: Floats
    weights: Floats
    bias: float

    def decision_function(self, X: ArrayLike) -> Floats:
        return kernel_machine.decide(self.kernel, self.support, self.weights, self.bias, X)
