"""The receiver: its sampling, its 30-80 MHz filter and its ADC. Times in ns, frequencies in MHz."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

Floats = NDArray[np.float32]
Counts = NDArray[np.int16]

SAMPLES = 128
RATE = 250.0
BAND = (30.0, 80.0)
#: Width of the filter's flanks. Beyond them it passes nothing, so whitening cannot widen the band.
FLANK = 4.0
ADC_RANGE = (-2048, 2047)
#: Samples of a trace between which a pulse's envelope peaks.
PULSE_WINDOW = (16, 112)
#: Samples of the unbroken records on which the trigger learns to work as a stream.
RECORD = 512
#: Scores within this many samples of one another belong to one trigger.
MERGING = 64

#: Pulses are built on twice a trace's length, so that their tails do not wrap into it.
FREQUENCIES = np.fft.rfftfreq(2 * SAMPLES, 1 / RATE).astype(np.float32)


def response(frequency: ArrayLike) -> Floats:
    """Gain of the one zero-phase filter that everything passes: a half at 30 and at 80 MHz."""
    frequency = np.asarray(frequency, np.float32)
    inside = np.minimum(frequency - BAND[0], BAND[1] - frequency)
    return np.sin(np.pi / 2 * np.clip(inside / FLANK + 0.5, 0, 1)) ** 2


def is_outside(frequency: ArrayLike) -> NDArray[np.bool_]:
    """Whether a frequency is too far beyond the flanks for a tapered trace to leak there."""
    return np.abs(np.asarray(frequency) - np.mean(BAND)) > (BAND[1] - BAND[0]) / 2 + 1.5 * FLANK


def phasor(angle: NDArray[np.floating]) -> NDArray[np.complex64]:
    """exp(i angle), several times faster than the complex exponential."""
    angle = angle.astype(np.float32, copy=False)
    return np.cos(angle) + np.complex64(1j) * np.sin(angle)


def delay(samples: NDArray[np.floating]) -> NDArray[np.complex64]:
    """Factors on `FREQUENCIES` that delay a waveform by each of `samples`."""
    return phasor(samples.astype(np.float32)[..., None] * (-2 * np.pi / RATE * FREQUENCIES))


def waveform(spectra: NDArray[np.complex64], length: int = SAMPLES) -> NDArray[np.complex64]:
    """Analytic traces of filtered spectra on `FREQUENCIES`, scaled to an envelope peak of one."""
    analytic = fft.ifft(spectra, 2 * SAMPLES)
    return analytic[..., :length] / np.abs(analytic).max(axis=-1, keepdims=True)


def envelope(traces: ArrayLike) -> Floats:
    """The Hilbert envelope along the last axis."""
    values = np.asarray(traces, np.float32)
    quadrature = fft.irfft(np.complex64(-1j) * fft.rfft(values), values.shape[-1])
    return np.sqrt(values**2 + quadrature**2)


def convolution_matrix(kernel: NDArray[np.floating], length: int) -> NDArray[np.floating]:
    """`traces @ matrix` is their cross-correlation with `kernel`, with zeros beyond their ends."""
    tap = np.arange(length)[:, None] - np.arange(length) + len(kernel) // 2
    return np.where((tap >= 0) & (tap < len(kernel)), kernel[tap.clip(0, len(kernel) - 1)], 0)


def digitise(values: ArrayLike) -> Counts:
    """Round to signed 12-bit counts. What lies beyond the range saturates."""
    return np.clip(np.rint(values), *ADC_RANGE).astype(np.int16)
