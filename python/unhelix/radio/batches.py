"""Training batches: lone traces and stretches of stream, from each site's sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from unhelix.radio import band, notch
from unhelix.radio.band import ADC_RANGE, PULSE_WINDOW, RATE, RECORD, SAMPLES, Floats
from unhelix.radio.baselines import MatchedFilter
from unhelix.radio.generator import Rng
from unhelix.radio.network import STREAM_TRACE, Notch
from unhelix.radio.samples import Sample, stands_clear

#: Samples of a record that the networks see. The rest only feed the notch filter.
STRETCH = 2 * SAMPLES
_SIGNAL_SHARE = 0.4
#: Stretches cost twice as much as traces, so they are the smaller part of a batch.
_STRETCH_SHARE = 0.375
#: This share of the pulses is made bright, or the classifier would learn that whatever is bright
#: is interference.
_BRIGHT_SHARE = 0.5
#: Quantiles of their heights, in noise RMS. Most lie among the transients, and the last are far
#: beyond the ADC's rails.
_BRIGHT_HEIGHTS = (3.3, 4.3, 5.6, 7.3, 9.5, 13, 25, 300)
#: Between these heights a pulse's weight grows with its height, so that the efficiency does too.
_WEIGHTED_HEIGHTS = (3.2, 13.0)
#: The notch filter rings around a bright pulse, and that must not trigger again. This share of the
#: background stretches have such a pulse nearby, and their weight is multiplied by the second.
_ECHO_SHARE, _ECHO_WEIGHT = 0.08, 0.003
#: A pulse must be found within this many samples of its peak.
_TIMING = 4


class Regime(NamedTuple):
    """How a site enters the training."""

    #: Its part of each batch, relative to the other sites'.
    share: float
    #: Its weight in the loss. Faint pulses have small gradients, which clear ones would drown.
    weight: float
    #: The likelihood ratios at which the loss works hardest: for a high and for a low false rate.
    odds: tuple[float, float]
    #: Most RMS of the noise added outside the band, so that other receivers' filters do no harm.
    stray: float
    #: Its weight in the squared error. For faint pulses the least error is nearly no output.
    denoising: float


_CLEAR, _FAINT = Regime(3, 1, (5, 1600), 0.04, 1), Regime(1, 9, (2, 30), 0.2, 0.005)


class Examples(NamedTuple):
    """Examples of one length, in units of the noise RMS."""

    #: (example, sample, 2): the output of the notch filter, and its input.
    inputs: Floats
    pulses: Floats
    labels: Floats
    #: These undo the choice of hard background, and make a bright pulse count more.
    weights: Floats
    #: (example, sample): where a score counts, which for signal is only at the pulse.
    scored: NDArray[np.bool_]
    sites: NDArray[np.int32]


class Batch(NamedTuple):
    traces: Examples
    stretches: Examples


class _Pool:
    """A site's background of one length, and the pulses to put into it."""

    def __init__(self, sample: Sample, noise: band.Counts, weights: Floats) -> None:
        self.sample, self.noise, self.weights = sample, noise, weights
        self._cumulative = np.cumsum(weights, dtype=np.float64)

    def typical(self, count: int, rng: Rng) -> NDArray[np.intp]:
        """Rows of the background, as often as they occur at the site."""
        return np.searchsorted(self._cumulative, rng.random(count) * self._cumulative[-1])

    def pulses(self, count: int, bright_share: float, rng: Rng) -> Floats:
        rows = rng.integers(len(self.sample.pulses), size=count)
        usual = np.sqrt(self.sample.snr[rows])
        quantiles = np.linspace(0, 1, len(_BRIGHT_HEIGHTS))
        bright = np.exp(np.interp(rng.random(count), quantiles, np.log(_BRIGHT_HEIGHTS)))
        factor = np.where(rng.random(count) < bright_share, bright / usual, 1).astype(np.float32)
        return self.sample.pulses[rows] * factor[:, None]


def _placed(pulses: Floats, peaks: NDArray[np.intp]) -> Floats:
    """Records in which `pulses` peak at the samples `peaks`."""
    padded = sliding_window_view(np.pad(pulses, ((0, 0), (RECORD, RECORD))), RECORD, axis=1)
    return padded[np.arange(len(pulses)), RECORD + np.abs(pulses).argmax(axis=1) - peaks]


def record_covariance(sample: Sample) -> NDArray[np.float64]:
    records, weights = sample.records[:20_000], sample.record_weights[:20_000]
    return (records.T * weights.astype(np.float64)) @ records / weights.sum()


def notch_for(samples: Sequence[Sample], taps: int, drift: float) -> Notch:
    """The notch filter of the site with the strongest lines."""
    peaked = max(samples, key=lambda x: np.sum(x.covariance**2) / np.trace(x.covariance) ** 2)
    return notch.design(record_covariance(peaked), taps, drift)


class Batches:
    def __init__(self, samples: Sequence[Sample], notch: Notch, rng: Rng) -> None:
        self.notch = notch
        self.regimes = [
            _CLEAR if stands_clear(x.signal, MatchedFilter(x.covariance)) else _FAINT
            for x in samples
        ]
        self._traces = [_Pool(x, x.background, x.weights) for x in samples]
        self._records = [_Pool(x, x.records, x.record_weights) for x in samples]
        seen = slice((RECORD - STRETCH) // 2, (RECORD + STRETCH) // 2)
        self._filters = {
            SAMPLES: (notch.matrix(SAMPLES), slice(None)),
            RECORD: (notch.matrix(RECORD)[:, seen].copy(), seen),
        }
        stopped = 1 - band.response(np.fft.rfftfreq(RECORD, 1 / RATE))
        stray = fft.irfft(fft.rfft(rng.standard_normal((2048, RECORD), np.float32)) * stopped)
        self._stray = stray * rng.random((len(stray), 1), np.float32) ** 2

    def draw(self, size: int, rng: Rng) -> Batch:
        shares = np.array([regime.share for regime in self.regimes])

        def examples(pools: list[_Pool], count: float) -> Examples:
            counts = np.maximum(np.rint(count * shares / shares.sum()), 4).astype(int)
            parts = [self._draw(pool, site, counts[site], rng) for site, pool in enumerate(pools)]
            return Examples(*map(np.concatenate, zip(*parts, strict=True)))

        stretches = _STRETCH_SHARE * size
        return Batch(examples(self._traces, size - stretches), examples(self._records, stretches))

    def _draw(self, pool: _Pool, site: int, size: int, rng: Rng) -> Examples:
        loud, length = round(_SIGNAL_SHARE * size), pool.noise.shape[1]
        rows = np.append(pool.typical(loud, rng), rng.integers(len(pool.noise), size=size - loud))
        weights = np.append(np.ones(loud, np.float32), pool.weights[rows[loud:]])
        pulses, time = np.zeros((size, length), np.float32), np.arange(length)
        if length == SAMPLES:
            first, last = PULSE_WINDOW
            pulses[:loud] = pool.pulses(loud, _BRIGHT_SHARE, rng)
        else:
            first, last = (RECORD - SAMPLES) // 2, (RECORD + SAMPLES) // 2
            peaks = rng.integers(first, last, loud)
            pulses[:loud] = _placed(pool.pulses(loud, _BRIGHT_SHARE, rng), peaks)
            echoes = loud + np.flatnonzero(rng.random(size - loud) < _ECHO_SHARE)
            away = rng.integers(SAMPLES, 2 * SAMPLES, len(echoes)) - 2 * _TIMING
            peaks = RECORD // 2 + away * rng.choice([-1, 1], len(echoes))
            pulses[echoes] = _placed(pool.pulses(len(echoes), 1, rng), peaks)
            weights[echoes] *= _ECHO_WEIGHT / _ECHO_SHARE
        heights = np.abs(pulses[:loud]).max(axis=1) / pool.sample.noise_rms
        weights[:loud] = heights.clip(*_WEIGHTED_HEIGHTS) / _WEIGHTED_HEIGHTS[0]
        scored = np.tile((time >= first) & (time < last), (size, 1))
        peaks = np.abs(pulses[:loud]).argmax(axis=1).clip(first, last - 1)
        scored[:loud] &= np.abs(time - peaks[:, None]) <= _TIMING

        scale = ((2 * rng.integers(2, size=(size, 1)) - 1) / pool.sample.noise_rms).astype("f4")
        traces = (pool.noise[rows] + pulses).clip(*ADC_RANGE) * scale
        stray = self._stray[rng.integers(len(self._stray), size=size), :length]
        traces += self.regimes[site].stray * stray
        traces -= traces.mean(axis=1, keepdims=True)  # as the trigger removes a pedestal
        reach, (matrix, seen) = 2**STREAM_TRACE.integer, self._filters[length]
        traces = traces.clip(-reach, reach)
        return Examples(
            np.stack([traces @ matrix, traces[:, seen]], axis=-1),
            (pulses[:, seen] * scale).clip(-reach, reach),
            (np.arange(size) < loud).astype(np.float32),
            weights,
            scored[:, seen],
            np.full(size, site, np.int32),
        )
