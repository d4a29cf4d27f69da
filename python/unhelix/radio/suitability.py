"""Whether traces are what the networks expect: their scale, their band and their lines.

A network gives a score whatever it is fed, so only a look at the background can tell that the
score means nothing. Each limit lies about where the shipped model starts to lose efficiency.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy import fft, ndimage

from unhelix.errors import InputError
from unhelix.radio import band
from unhelix.radio.band import PULSE_WINDOW, RATE, SAMPLES, Floats
from unhelix.radio.network import Network

Doubles = NDArray[np.float64]

#: The background's RMS over the stated one. Too much noise does harm sooner than too little.
RMS_LIMITS = (0.7, 1.15)
#: Power outside the band, over the broadband power within it.
MOST_OUTSIDE = 0.5
#: Noise that passes the model's notches, over what would pass without any line.
MOST_LINE_LEAK = 1.35
#: Traces that are looked at, at most; and the fewest that give a spectrum.
MOST_TRACES, LEAST_FOR_SPECTRUM = 1024, 32

_FADING = 4096  # samples after which a line's strength has changed
_PULSE_REACH = 24  # samples
_BRIGHT = 6.0  # peak over RMS, above which a pulse's tails hide the background
_RAILED = 8  # samples at a trace's extremes that show saturation
_LAGS = 96  # of the covariance from which the broadband floor is found
_LINE_BINS = 5  # no line is wider than this in that floor's spectrum
_MEDIAN_POWER = 0.9  # the median over the mean, for the power of 16 samples of noise in the band
_FLOOR_BIAS = 20  # from n traces, that floor can be too low by this over n
_FREQUENCY = np.fft.rfftfreq(SAMPLES, 1 / RATE)
_GAIN = band.response(_FREQUENCY) ** 2
_INSIDE = _GAIN > 0.9
_TAPER = np.hanning(SAMPLES + 2)[1:-1]


def some_windows(records: NDArray[Any], length: int = SAMPLES) -> NDArray[Any]:
    """At most `MOST_TRACES` windows that do not overlap, evenly spaced over `records`."""
    windows = sliding_window_view(records, length, axis=1)[:, ::length]
    count = windows.shape[0] * windows.shape[1]
    return windows[
        np.divmod(np.arange(0, count, max(-(-count // MOST_TRACES), 1)), windows.shape[1])
    ]


def _background(traces: NDArray[Any]) -> tuple[Doubles, Doubles]:
    """The traces that are neither flat nor bright, and each one's power away from its peak."""
    values = traces[np.ptp(traces, axis=1) > 0].astype(np.float64)
    values -= values.mean(axis=1, keepdims=True)
    power = values**2
    away = np.abs(np.arange(values.shape[1]) - power.argmax(axis=1)[:, None]) > _PULSE_REACH
    rest = np.sum(power * away, axis=1) / away.sum(axis=1)
    extreme = (values == values.max(axis=1)[:, None]) | (values == values.min(axis=1)[:, None])
    usual = (power.max(axis=1) < _BRIGHT**2 * rest) & (extreme.sum(axis=1) < _RAILED)
    return values[usual], rest[usual]


def _spectrum(traces: Doubles) -> Doubles:
    """The mean power in each frequency bin."""
    power = np.mean(np.abs(fft.rfft(traces * _TAPER)) ** 2, axis=0)
    return power * 2 / (SAMPLES * np.sum(_TAPER**2))


def _floor(traces: Doubles) -> Doubles:
    """The broadband part of `_spectrum` within the band.

    Capon's estimate sees between lines that are too close for a Fourier transform of one trace.
    """
    whole = traces.T @ traces / len(traces)
    blocks = [whole[i : i + _LAGS, i : i + _LAGS] for i in range(SAMPLES - _LAGS + 1)]
    covariance = np.mean(blocks, axis=0)
    covariance = (covariance + covariance[::-1, ::-1]) / 2
    covariance += 1e-6 * covariance[0, 0] * np.eye(_LAGS)
    waves = np.exp(2j * np.pi / RATE * np.outer(np.arange(_LAGS), _FREQUENCY[_INSIDE]))
    inverse = np.sum(waves.conj() * (np.linalg.inv(covariance) @ waves), axis=0).real
    floor = ndimage.grey_opening(2 * _LAGS / SAMPLES / inverse, _LINE_BINS)  # keeps slopes
    return _GAIN * np.interp(_FREQUENCY, _FREQUENCY[_INSIDE], floor)


class Notches:
    """A network's linear filters, which take out the lines that it knows."""

    def __init__(self, network: Network) -> None:
        #: For each length of window, the matrix that filters it.
        self._matrices = {
            SAMPLES: network.notch.matrix(SAMPLES) if network.notch else np.eye(SAMPLES)
        }
        if network.notch:
            self._matrices[3 * SAMPLES] = network.notch.matrix(3 * SAMPLES)[:, SAMPLES:-SAMPLES]
        for layer in () if network.notch else network.denoiser:
            if layer.rectified or not layer.padded or layer.kernel.shape[1:] != (1, 1):
                break
            self._matrices[SAMPLES] @= band.convolution_matrix(layer.kernel[:, 0, 0], SAMPLES)

    def filtered(self, traces: NDArray[Any]) -> Floats:
        """The outputs that lie within `PULSE_WINDOW` of the middle 128 samples."""
        matrix = self._matrices[traces.shape[1]][:, slice(*PULSE_WINDOW)]
        return np.asarray(traces @ matrix, np.float32)

    def _noise(self, records: NDArray[Any]) -> Doubles:
        """Windows of background, as long as the filters can use."""
        length = max(x for x in self._matrices if x <= records.shape[1])
        return _background(some_windows(records, length))[0]

    def leak(self, records: NDArray[Any]) -> float:
        """The background's power behind the filters, over that of its broadband part alone.

        It is taken where it is worst, since a line that has drifted leaks most near a trace's ends.
        """
        noise = self._noise(records)
        traces = noise.reshape(-1, SAMPLES)
        if len(traces) < LEAST_FOR_SPECTRUM:
            return 1.0
        noise, traces = (x / traces.std() for x in (noise, traces))
        passed = np.median(self._power(noise), axis=0) / _MEDIAN_POWER  # a pulse is no line
        waves = np.exp(2j * np.pi / RATE * np.outer(_FREQUENCY, np.arange(noise.shape[1])))
        expected = _floor(traces) @ (self._power(waves.real) + self._power(waves.imag))
        doubt = 1 + _FLOOR_BIAS / len(traces) + 1 / len(noise) ** 0.5
        return float(np.max(passed / np.maximum(expected, 1e-300)) / doubt)

    def _power(self, traces: Doubles) -> Doubles:
        """The filtered power in each sixth of the outputs."""
        return np.mean(self.filtered(traces).reshape(len(traces), 6, -1) ** 2, axis=2, dtype="f8")

    def refuse_other_lines(self, records: NDArray[Any], most: float) -> None:
        if (leak := self.leak(records)) <= most:
            return
        noise = self._noise(records).reshape(-1, SAMPLES)
        power, floor = _spectrum(noise), _floor(noise)
        peaks = (power == ndimage.maximum_filter1d(power, 3)) & (power > 2 * floor) & (_GAIN > 0.01)
        found = ", ".join(f"{frequency:.0f}" for frequency in _FREQUENCY[peaks])
        raise InputError(
            f"the model was not trained for this background's lines (near {found} MHz), which "
            f"raise the noise behind its notches {leak:.3g}-fold, as a drift of 0.3 MHz can. "
            "Retrain it with `unhelix radio "
            "train --lines MHZ ...`, or on your noise with `unhelix radio simulate --background "
            "FILES --out site` and `unhelix radio train --data site`"
        )


def _scaled_windows(records: NDArray[Any], noise_rms: ArrayLike) -> Doubles:
    rms = np.broadcast_to(np.reshape(noise_rms, (-1, 1)), records.shape)
    return np.asarray(some_windows(records) / some_windows(rms), np.float64)


def refuse_other_rms(records: NDArray[Any], noise_rms: ArrayLike) -> None:
    """Raise unless the background of `records` has this RMS: one value, or one for each."""
    power = _background(_scaled_windows(records, noise_rms))[1]
    if not len(power):
        return
    # Lines fade, so a few traces say little about the mean. Transients are kept from raising it.
    independent = min(len(power), len(records) * -(-records.shape[1] // _FADING))
    doubt = np.exp(1.5 / independent**0.5 + 4 / independent)
    ratio = np.sqrt(np.minimum(power, 8 * np.median(power)).mean())
    if not RMS_LIMITS[0] / doubt <= ratio <= RMS_LIMITS[1] * doubt:
        raise InputError(
            "noise_rms must be the background's RMS in the traces' own unit, but theirs is "
            f"{ratio:.3g} times the value given"
        )


def refuse_other_band(records: NDArray[Any], noise_rms: ArrayLike) -> None:
    """Raise unless the background of `records` lies in the band."""
    traces = _scaled_windows(records, noise_rms)
    if len(traces) >= LEAST_FOR_SPECTRUM and not np.ptp(traces, axis=1).any():
        raise InputError("the traces must have power between 30 and 80 MHz, but all are flat")
    noise = _background(traces)[0]
    if len(noise) < LEAST_FOR_SPECTRUM:
        return
    spectrum, floor = _spectrum(noise), _floor(noise)
    if (outside := spectrum[band.is_outside(_FREQUENCY)].sum()) > MOST_OUTSIDE * floor.sum():
        raise InputError(
            f"the traces must be sampled at 250 MHz and limited to 30-80 MHz, but "
            f"{outside / spectrum.sum():.0%} of their power lies outside that band: filter and "
            "resample them with unhelix.radio.Recording.from_array(values, rate)"
        )
