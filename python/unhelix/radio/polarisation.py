"""The coherent combination of an antenna's polarisations.

An air shower's pulse is nearly linearly polarised, so it lies along one direction in the space of
the antenna's channels. The trigger is run on a fan of directions, and the highest score counts.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

#: A field has three components. More channels than that are not one antenna's polarisations.
MOST = 3
#: A direction with less than this share of the mean noise power is not amplified any further.
_LEAST_POWER = 0.05


def directions(noise: NDArray[np.floating]) -> NDArray[np.float32]:
    """Rows of weights that combine the channels, such that each row gives the same noise power.

    The directions are 45 degrees apart once the noise is white. With two channels a pulse then
    keeps at least 92% of its height.

    Args:
        noise: shape (trace, channel, sample); the background behind the notch filter.
    """
    power = np.sum(noise**2, axis=(1, 2))
    calm = noise[power <= 2.5 * np.median(power)].astype(np.float64)  # without bright pulses
    variances, axes = np.linalg.eigh(np.einsum("nit,njt->ij", calm, calm))
    relative = np.maximum(variances / max(variances.mean(), 1e-300), _LEAST_POWER)
    whitening = axes / np.sqrt(relative) @ axes.T
    corners = np.array(list(itertools.product((1, 0, -1), repeat=noise.shape[1])))
    fan = corners[: len(corners) // 2]  # the others are zero, or these reversed
    return np.asarray(fan / np.linalg.norm(fan, axis=1, keepdims=True) @ whitening, np.float32)


def antennas(entries: NDArray[np.int64]) -> list[NDArray[np.intp]]:
    """Tables of the records to combine, a row for each antenna, from each record's entry."""
    order = np.argsort(entries, kind="stable")
    _, first, sizes = np.unique(entries[order], return_index=True, return_counts=True)
    combined = (sizes > 1) & (sizes <= MOST)
    tables = [order[first[sizes == n, None] + np.arange(n)] for n in np.unique(sizes[combined])]
    alone = order[~np.repeat(combined, sizes), None]
    return [*tables, alone] if len(alone) else tables
