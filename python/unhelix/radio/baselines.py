"""The classical triggers. Like the networks, they look for a pulse within `PULSE_WINDOW`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from unhelix.errors import InputError
from unhelix.radio import band, generator
from unhelix.radio.band import PULSE_WINDOW, SAMPLES, Floats

#: Half widths in ns of the matched filter's templates.
TEMPLATE_WIDTHS = (0.5, 2.0, 4.5)
#: A second pulse of this many standard deviations halves the squared score; the power sets how
#: sharply. Both were tuned on `urban` for the efficiency at a false-positive rate of 1e-4.
VETO_HEIGHT, VETO_POWER = 3.2, 14
_ROUNDING_VARIANCE = 1 / 12
#: The filter takes the pedestal for noise of this variance, in squared counts, and so ignores it.
_PEDESTAL_VARIANCE = 1e8
#: Lines alone move a trace's mean by far less than this share of its RMS.
_LEAST_PEDESTAL = 0.2
_BLOCK = 512


def _blockwise(traces: ArrayLike, score: Callable[[Floats], Floats]) -> Floats:
    rows = np.asarray(traces)
    if rows.ndim != 2 or rows.shape[1] != SAMPLES:
        raise InputError(f"traces must have shape (n, {SAMPLES}), got {rows.shape}")
    scores = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), _BLOCK):
        scores[start : start + _BLOCK] = score(rows[start : start + _BLOCK].astype(np.float32))
    return scores


def envelope_peak(traces: ArrayLike) -> Floats:
    """The paper's classical trigger: the peak of the Hilbert envelope, in the traces' unit."""
    window = slice(PULSE_WINDOW[0], PULSE_WINDOW[1] + 1)

    def peak(block: Floats) -> Floats:
        mean = block.mean(axis=1, keepdims=True)
        pedestal = mean * (np.abs(mean) > _LEAST_PEDESTAL * block.std(axis=1, keepdims=True))
        return band.envelope(block - pedestal)[:, window].max(axis=1)

    return _blockwise(traces, peak)


def wiener_filter(covariance: ArrayLike, pulses: ArrayLike) -> Floats:
    """The linear denoiser of least squared error for `pulses` (n, 128): use `traces @ matrix`."""
    shapes = np.asarray(pulses, np.float64)
    signal = shapes.T @ shapes / len(shapes)
    total = signal + np.asarray(covariance) + _ROUNDING_VARIANCE * np.eye(SAMPLES)
    return np.linalg.solve(total, signal).astype(np.float32)


class MatchedFilter:
    """The whitening matched filter, maximised over a pulse's time, phase and width.

    Args:
        covariance: of the steady background's 128 samples, in squared ADC counts.
        widths: half widths of the templates, in ns.
        veto: reject transients. The best template is subtracted, and the score falls steeply if
            what is left holds a second pulse, as ringing and bursts do. So do very bright pulses.
            A number replaces `VETO_HEIGHT`; a higher one suits a higher false-positive rate.
    """

    def __init__(
        self,
        covariance: ArrayLike,
        widths: ArrayLike = TEMPLATE_WIDTHS,
        *,
        veto: bool | float = False,
    ) -> None:
        if not veto >= 0:
            raise InputError(f"veto must be True, False or a positive height, got {veto}")
        self._height = VETO_HEIGHT if veto is True else veto
        power, modes = np.linalg.eigh(np.asarray(covariance, np.float64) + _PEDESTAL_VARIANCE)
        whiten = modes / np.sqrt(np.maximum(power, _ROUNDING_VARIANCE))
        times = np.arange(PULSE_WINDOW[0], PULSE_WINDOW[1] + 1.0)
        spectra = generator.pulse_spectra(np.asarray(widths))[:, None] * band.delay(times)
        pulses = band.waveform(spectra).reshape(-1, SAMPLES) @ whiten
        quadratures = np.linalg.qr(np.stack([pulses.real, pulses.imag], axis=-1)).Q
        templates = quadratures.transpose(2, 0, 1)  # (quadrature, template, whitened sample)
        self._filters = (templates @ whiten.T).astype(np.float32)
        flat = templates.reshape(-1, SAMPLES)
        #: What each filter reads for a pulse of one standard deviation in each template.
        self._overlaps = (templates @ flat.T).astype(np.float32) if veto else None

    def score(self, traces: ArrayLike) -> Floats:
        """The best template's amplitude in each of `traces` (n, 128), in standard deviations."""
        return _blockwise(traces, self._score)

    def _score(self, block: Floats) -> Floats:
        outputs = self._filters @ block.T
        power = (outputs**2).sum(axis=0)
        if self._overlaps is None:
            return np.sqrt(power.max(axis=0))
        best, traces = power.argmax(axis=0), np.arange(len(block))
        explained = np.einsum("qn,qnf->fn", outputs[:, best, traces], self._overlaps[:, best])
        second = ((outputs - explained.reshape(outputs.shape)) ** 2).sum(axis=0).max(axis=0)
        excess = np.minimum(np.sqrt(second) / self._height, 100)
        return np.sqrt(power[best, traces] / (1 + excess**VETO_POWER))
