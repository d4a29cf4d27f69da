"""Ideal helices, worked out without the package."""

import numpy as np
from scipy.constants import c
from scipy.integrate import solve_ivp


def helix(xc, yc, nu, r, z0, z):
    """The paper's parameterisation, as rows x, y, z."""
    angle = -nu * (z - z0) / r
    return np.array([xc + r * np.cos(angle), yc + r * np.sin(angle), z])


def track_points(*, pt, eta, phi, d0, z0, charge, field, arcs):
    """Integrate the Lorentz force from the perigee, to each transverse arc length."""
    bend = np.array([0, 0, charge * field * c * 1e-12 / pt])
    start = [-d0 * np.sin(phi), d0 * np.cos(phi), z0, np.cos(phi), np.sin(phi), np.sinh(eta)]

    def motion(_, state):
        return [*state[3:], *np.cross(state[3:], bend)]

    return solve_ivp(motion, (0, arcs[-1]), start, t_eval=arcs, rtol=1e-11, atol=1e-11).y[:3]
