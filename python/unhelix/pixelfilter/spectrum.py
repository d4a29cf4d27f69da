"""The fixed spectra of transverse momentum on which efficiency and rejection are quoted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.pixelfilter.machine import Floats

LABEL_PT = 0.2  #: GeV; training labels split here
SIGNAL_PT = 2.0  #: GeV; efficiency is counted above this, and rejection below

# fmt: off
EDGES = np.array([
    0.07, 0.1, 0.12, 0.14, 0.15, 0.16, 0.17, 0.18, 0.19,
    0.2, 0.225, 0.25, 0.275, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 1.75,
    2, 2.5, 3, 4, 5,
])
# fmt: on
#: For each bin: 0 below `LABEL_PT`, 2 above `SIGNAL_PT`, 1 between.
_BAND = np.digitize(EDGES[:-1], [LABEL_PT, SIGNAL_PT])


def bin_of(pt: ArrayLike) -> NDArray[np.intp]:
    """The bin of `EDGES` that holds each |pT|. The first and last are open-ended."""
    return np.searchsorted(EDGES[1:-1], np.abs(pt), side="left")


@dataclass(frozen=True)
class Spectrum:
    """A histogram of |pT| over `EDGES`, in any normalisation."""

    content: tuple[float, ...]

    @property
    def shares(self) -> Floats:
        return np.array(self.content) / sum(self.content)

    def with_bands(self, soft: float, middle: float, signal: float) -> "Spectrum":
        """The same shape within each band, and these shares below 0.2, to 2 and above 2 GeV."""
        factors = np.array([soft, middle, signal]) / np.bincount(_BAND, self.shares)
        return Spectrum(tuple(self.shares * factors[_BAND]))

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """`n` values of pT in GeV, signed by a random charge."""
        size = np.interp(rng.random(n), np.r_[0, np.cumsum(self.shares)], EDGES)
        return size * rng.choice([-1.0, 1.0], n)

    def weights(self, pt: ArrayLike) -> Floats:
        """A weight for each cluster that gives the sample this spectrum.

        An empty bin's share goes to the nearest filled bin on its side of `SIGNAL_PT`.
        """
        bins = bin_of(pt)
        counts = np.bincount(bins, minlength=len(_BAND))
        shares = np.zeros(len(_BAND))
        for side in (_BAND < 2, _BAND == 2):
            filled = np.flatnonzero(side & (counts > 0))
            if len(filled):
                nearest = np.abs(np.flatnonzero(side)[:, None] - filled).argmin(axis=1)
                np.add.at(shares, filled[nearest], self.shares[side])
        return shares[bins] / counts[bins]

    def coverage(self, pt: ArrayLike) -> float:
        """The share of this spectrum that lies in bins where the sample has a cluster."""
        return float(self.shares[np.unique(bin_of(pt))].sum())


# fmt: off
#: Tracked clusters, in per cent: our histogram of the smart-pixel collaboration's test set
#: (G. Di Guglielmo, nhanvtran/directional-pixel-detectors, Apache-2.0). That set is balanced at
#: 0.2 GeV; its soft class is scaled by 0.057 here, so that the two join.
TRACKED = Spectrum((
    0.00922, 0.0813, 0.257, 0.304, 0.481, 0.719, 0.991, 1.21, 1.34,
    3.61, 3.73, 3.91, 3.91, 7.45, 6.9, 6.49, 5.82, 10.1, 8.09, 6.47, 4.96, 4.17, 7.04, 4.26, 2.61,
    1.66, 1.8, 0.803, 0.643, 0.195,
))
#: Charged pions within |eta| < 3 in Pythia 8.317's inelastic collisions at 14 TeV, in per cent.
PYTHIA_PIONS = Spectrum((
    3.01, 2.52, 2.93, 1.6, 1.56, 1.72, 1.66, 1.62, 1.68,
    4.18, 4.29, 4.28, 4.23, 7.76, 6.76, 6.16, 5.45, 8.96, 6.65, 4.96, 3.66, 2.63, 4.53, 2.66, 1.53,
    0.962, 1.07, 0.462, 0.38, 0.12,
))
# fmt: on
