"""One event's beam and collisions, as the search for decays needs them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhelix.helix import in_track_frame
from unhelix.vertexing.tracks import Floats

#: Residuals follow Student's t with this many degrees of freedom, whose density at zero is this.
FREEDOM, _PEAK_DENSITY = 5, 0.38
#: There are this many collisions a mm along the beam that leave too few tracks to be found.
_UNSEEN = 0.02


class Beam(NamedTuple):
    """Lengths are in mm, from the line that the tracks refer to."""

    x: float
    y: float
    width: float
    z: Floats  #: Of each collision, the hardest first.
    sigma_z: Floats
    share: Floats  #: Each collision's tracks, over their mean.

    def miss(self, d0: Floats, phi: Floats) -> Floats:
        """A line's d0 from the beam's centre."""
        return np.asarray(d0 - in_track_frame(self.x, self.y, phi)[1])

    def nearest(self, z: Floats, sigma: Floats) -> tuple[NDArray[np.int64], Floats]:
        """The collision that each line most likely comes from, or -1, and the density per mm of
        lines that come from any."""
        if not len(self.z):
            return np.full(len(z), -1), np.full(len(z), _UNSEEN)
        order = np.argsort(self.z)
        places = np.searchsorted(self.z[order], z) + np.arange(-3, 3)[:, None]
        rows = order[np.clip(places, 0, len(order) - 1)]
        variance = sigma**2 + self.sigma_z[rows] ** 2
        closeness = 1 / (1 + (z - self.z[rows]) ** 2 / (FREEDOM * variance))
        real = (places >= 0) & (places < len(order))
        density = _PEAK_DENSITY * real * self.share[rows] * closeness**3 / np.sqrt(variance)
        best = rows[density.argmax(axis=0), np.arange(len(z))]
        return np.where(density.max(axis=0) > _UNSEEN, best, -1), density.sum(axis=0) + _UNSEEN

    def z_of(self, collision: NDArray[Any], otherwise: Any = 0) -> Floats:
        """The z of these rows, of which -1 is none."""
        return np.where(collision < 0, otherwise, np.append(self.z, 0)[collision])
