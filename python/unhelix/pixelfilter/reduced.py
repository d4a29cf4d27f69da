"""Reduced-set training: a few support vectors, whose weights are fitted to every sample.

With the support vectors fixed, the primal problem is convex whatever the kernel's signature, and
Newton's method solves it in a few passes. Kernel values are made in blocks and never kept.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from scipy.optimize import minimize_scalar
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from unhelix.pixelfilter.machine import Floats, Kernel, Machine

BLOCK = 1024  # samples whose kernel values are in the cache together
SAMPLES_PER_CENTRE = 40  # enough for k-means to place it
SAMPLES_PER_CURVATURE = 150  # per weight, for Newton's matrix; the gradient uses every sample
MAX_STEPS = 50
TOLERANCE = 1e-5  # relative gain of a step at which to stop
#: Training always allows for this much kernel noise. It keeps weights from cancelling one another
#: in many digits, so that the machine can be stored short and run in single precision.
LEAST_NOISE = 3e-4


def choose_support(X: Floats, budget: int, rng: np.random.RandomState) -> Floats:
    """At most `budget` points that cover the samples: the centres of k-means."""
    sample = np.unique(X[rng.permutation(len(X))[: SAMPLES_PER_CENTRE * budget]], axis=0)
    if len(sample) <= budget:
        return sample
    centres = KMeans(budget, n_init=1, max_iter=10, random_state=rng).fit(sample).cluster_centers_
    # Three digits of the samples' spread place a centre well enough, and keep model files short.
    return centres.round(3 - int(np.floor(np.log10(sample.std(axis=0).max()))))


@dataclass(frozen=True)
class _Primal:
    """Minimises w.P.w / 2 + sum of cost * max(0, 1 - sign * f)^2 over w = (weights, bias)."""

    kernel: Kernel
    support: Floats
    X: Floats
    sign: Floats
    cost: Floats
    penalty: Floats

    def basis(self, rows: NDArray[np.intp]) -> Floats:
        values = self.kernel(self.support, self.X[rows])
        return np.vstack([values, np.ones(values.shape[1])])

    def value(self, w: Floats, f: Floats) -> float:
        return float(w @ self.penalty @ w / 2 + self.cost @ np.maximum(0, 1 - self.sign * f) ** 2)

    def newton_step(self, w: Floats, f: Floats) -> Floats:
        """Only the samples inside the margin have a slope or a curvature."""
        inside = np.flatnonzero(self.sign * f < 1)
        slope = 2 * self.cost[inside] * (f[inside] - self.sign[inside])
        gradient, curvature = self.penalty @ w, self.penalty.copy()
        sampled = min(SAMPLES_PER_CURVATURE * len(w), len(f))
        for start in range(0, len(inside), BLOCK):
            rows, slopes = inside[start : start + BLOCK], slope[start : start + BLOCK]
            # The kernel is symmetric, so this sum over samples is the score of each support vector.
            block = Machine(self.kernel, self.X[rows], slopes, 0.0)
            gradient += np.append(block.decision_function(self.support), slopes.sum())
            if len(rows := rows[rows < sampled]):
                basis = self.basis(rows) * np.sqrt(2 * self.cost[rows] * len(f) / sampled)
                curvature += basis @ basis.T
        curvature += np.eye(len(w)) * 1e-12 * np.trace(curvature)
        return -solve(curvature, gradient, assume_a="pos")

    def advance(self, w: Floats, f: Floats) -> tuple[Floats, Floats]:
        """The weights and the samples' scores at the best point along Newton's step."""
        step = self.newton_step(w, f)
        change = Machine(self.kernel, self.support, step[:-1], step[-1]).decision_function(self.X)
        length = minimize_scalar(
            lambda t: self.value(w + t * step, f + t * change),
            bounds=(0, 2),
            options={"xatol": 0.01},
        ).x
        return w + length * step, f + length * change


def fit_reduced(
    kernel: Kernel,
    X: Floats,
    sign: Floats,
    cost: Floats,
    *,
    budget: int,
    noise: float,
    rng: np.random.RandomState,
) -> tuple[Machine, int]:
    """Train a squared-hinge machine of `budget` support vectors; also returns the steps taken.

    `sign` is -1 or +1 for each sample and `cost` its C. Noise of size `noise` on each kernel value
    adds noise^2 |weights|^2 to a sample's expected loss, which the fit allows for.
    """
    support = choose_support(X, budget, rng)
    # The margin is measured with the kernel's eigenvalues made positive: the usual norm for a
    # positive definite kernel, and still a norm for a sigmoid.
    values, vectors = np.linalg.eigh(kernel(support, support))
    values = np.abs(values) + 2 * cost.sum() * max(noise, LEAST_NOISE) ** 2
    penalty = np.pad((vectors * values) @ vectors.T, (0, 1))
    order = rng.permutation(len(X))  # so that the first blocks are a fair sample
    problem = _Primal(kernel, support, X[order], sign[order], cost[order], penalty)

    w, f = np.zeros(len(penalty)), np.zeros(len(X))
    steps, before = 0, problem.value(w, f)
    while steps < MAX_STEPS:
        w, f = problem.advance(w, f)
        steps, after = steps + 1, problem.value(w, f)
        if before - after <= TOLERANCE * before:
            break
        before = after
    else:
        warnings.warn(f"not converged in {steps} steps: lower C", ConvergenceWarning, stacklevel=3)
    return Machine(kernel, support, w[:-1], float(w[-1])), steps
