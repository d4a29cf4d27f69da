"""Adam in the eigenbasis of each tensor's gradient covariance.

Band-limited traces make a filter's taps strongly correlated, which plain Adam cannot undo.
The tensors are small enough to keep each one's whole covariance.
"""

from typing import Any, NamedTuple

import numpy as np

from unhelix.radio.extra import jnp

_MOMENTUM, _VARIANCE_MEMORY, _COVARIANCE_MEMORY = 0.9, 0.99, 0.998
_LARGEST_ROTATED = 512


class Moments(NamedTuple):
    """What is remembered of one tensor's gradients. Without a `basis` this is plain Adam."""

    mean: Any
    variance: Any
    covariance: Any
    basis: Any

    @classmethod
    def start(cls, size: int, *, rotated: bool) -> "Moments":
        zeros = np.zeros(size, np.float32)
        if not rotated or size > _LARGEST_ROTATED:
            return cls(zeros, zeros, None, None)
        return cls(zeros, zeros, np.diag(zeros), np.eye(size, dtype=np.float32))

    def update(self, gradient: Any, step: Any) -> tuple["Moments", Any]:
        """The moments after `gradient`, and the direction to descend along."""
        flat, basis = gradient.ravel(), self.basis
        mean = _MOMENTUM * self.mean + (1 - _MOMENTUM) * flat
        rotated = flat if basis is None else flat @ basis
        variance = _VARIANCE_MEMORY * self.variance + (1 - _VARIANCE_MEMORY) * rotated**2
        spread = jnp.sqrt(variance / (1 - _VARIANCE_MEMORY**step)) + 1e-8
        if basis is None:
            return Moments(mean, variance, None, None), (mean / spread).reshape(gradient.shape)
        covariance = _COVARIANCE_MEMORY * self.covariance + jnp.outer(flat, flat)
        direction = basis @ (mean @ basis / spread)
        return Moments(mean, variance, covariance, basis), direction.reshape(gradient.shape)

    def realigned(self) -> "Moments":
        """Turn the basis to the covariance gathered so far."""
        if self.basis is None:
            return self
        basis = np.linalg.eigh(np.asarray(self.covariance))[1]
        overlap = (np.asarray(self.basis).T @ basis) ** 2
        return self._replace(variance=np.asarray(self.variance) @ overlap, basis=basis)
