"""The design of the notch filter, which removes a site's narrow-band lines from the stream."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from unhelix.radio import band, generator
from unhelix.radio.band import RATE, SAMPLES
from unhelix.radio.network import Notch

Doubles = NDArray[np.float64]

#: The samples that the longest filter spans.
SPAN = 2 * SAMPLES - 1
#: White power, as a share of the total, that keeps the filter from amplifying the band's flanks.
_FLOOR = 0.005
#: Half width in ns of the pulse to which the filter is matched.
_TYPICAL_WIDTH = 1.5
#: Bits after the point. Every bit of a tap costs adders in the firmware; the edges are not in it.
_TAP_BITS, _EDGE_BITS = 7, 9


def stationary(covariance: Doubles, size: int) -> Doubles:
    """The covariance of `size` samples, averaged over their place and the direction of time."""
    starts = range(len(covariance) - size + 1)
    mean = sum(covariance[i : i + size, i : i + size] for i in starts) / len(starts)
    return np.asarray(mean + np.flip(mean)) / 2


def _rounded(taps: Doubles, covariance: Doubles) -> Doubles:
    """Round symmetric taps one pair at a time, letting the others make up for each error.

    Plain rounding would fill the notches, since the lines are far stronger than the rest.
    """
    half = len(taps) // 2
    unfold = np.eye(half + 1)[np.abs(np.arange(-half, half + 1))]
    factor = linalg.cholesky(unfold.T @ covariance @ unfold)
    exact = taps[half:] * 2**_TAP_BITS
    steps = exact.copy()
    for i in reversed(range(half + 1)):
        steps[i] = np.rint(exact[i] + factor[i] @ (exact - steps) / factor[i, i])
    return unfold @ steps / 2**_TAP_BITS


def design(covariance: Doubles, taps: int, drift: float) -> Notch:
    """The whitening matched filter, scaled so that a typical pulse keeps its height.

    Args:
        covariance: of at least `SPAN` consecutive samples of the background.
        taps: the filter's length, which is odd.
        drift: the lines may lie anywhere within this many MHz of where they were seen.
    """
    noise = stationary(covariance, SPAN)
    noise *= linalg.toeplitz(np.sinc(2 * drift / RATE * np.arange(SPAN))) / noise.diagonal().mean()
    noise += _FLOOR * np.eye(SPAN)
    spectrum = generator.pulse_spectra(np.array(_TYPICAL_WIDTH)) * band.delay(np.array(taps // 2))
    pulse, seen = band.waveform(spectrum, taps).real, stationary(noise, taps)
    kernel = np.linalg.solve(seen, pulse)
    kernel = _rounded(kernel / (kernel @ pulse), seen)
    # The samples beyond a record's end are predicted from its last ones, and then filtered.
    beyond = np.linalg.solve(noise[:SAMPLES, :SAMPLES], noise[:SAMPLES, SAMPLES:])
    edge = beyond @ band.convolution_matrix(kernel, SPAN)[SAMPLES:, :SAMPLES]
    return Notch(kernel.astype(np.float32), np.rint(edge * 2**_EDGE_BITS) / 2**_EDGE_BITS)
