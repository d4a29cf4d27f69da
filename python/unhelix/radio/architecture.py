"""The networks' sizes, and the weights that training starts from.

With so few weights, a random start does not find the lines or the envelope. So the start is
already a classical detector, a whitening filter and an envelope peak, for training to improve.
"""

import numpy as np
from numpy.typing import NDArray

from unhelix.radio import band, generator
from unhelix.radio.band import PULSE_WINDOW, SAMPLES
from unhelix.radio.generator import Rng
from unhelix.radio.network import Layer, Network
from unhelix.radio.settings import Architecture

Doubles = NDArray[np.float64]

#: From any sample, the first filter spans the whole trace, and the second does from any pulse.
WHITENING_TAPS = (2 * SAMPLES - 1, 239)
#: White power, as a share of the total, that keeps the whitening from digging out the flanks.
_FLOOR = 0.005
_TYPICAL_WIDTH = 1.5  # ns
#: Rectified copies at five equal phase steps add up to the envelope within 3%.
PHASES = 5
#: A quarter-cycle delay over the band.
_HILBERT = np.array([0.11, 0, 0.59, 0, -0.59, 0, -0.11])


def _matrix(kernel: Doubles) -> Doubles:
    """What a padded convolution with `kernel` does to a trace."""
    tap = np.arange(SAMPLES) - np.arange(SAMPLES)[:, None] + len(kernel) // 2
    return np.where((tap >= 0) & (tap < len(kernel)), kernel[tap.clip(0, len(kernel) - 1)], 0)


def _wiener(covariance: Doubles, pulses: Doubles, taps: int, times: range) -> Doubles:
    """The filter that lets least noise through at `times`, while a pulse there keeps its peak."""
    noise, shapes = np.pad(covariance, taps // 2), np.pad(pulses, ((0, 0), (taps // 2,) * 2))
    power = np.mean([noise[t : t + taps, t : t + taps] for t in times], axis=0)
    pulse = np.mean([shapes[t, t : t + taps] for t in times], axis=0)
    kernel = np.linalg.solve(power + 1e-4 * power.diagonal().mean() * np.eye(taps), pulse)
    return kernel / (kernel @ pulse)


def whitening_filters(covariance: Doubles) -> list[Doubles]:
    """Two filters in a row. One alone leaves a few per cent of each line, through the others."""
    noise = covariance / covariance.diagonal().mean() + _FLOOR * np.eye(SAMPLES)
    spectra = generator.pulse_spectra(np.array(_TYPICAL_WIDTH)) * band.delay(
        np.arange(1.0 * SAMPLES)
    )
    pulses = band.waveform(spectra).real.astype(np.float64)
    first = _wiener(noise, pulses, WHITENING_TAPS[0], range(SAMPLES))
    matrix, window = _matrix(first), range(PULSE_WINDOW[0], PULSE_WINDOW[1] + 1)
    return [first, _wiener(matrix @ noise @ matrix.T, pulses @ matrix.T, WHITENING_TAPS[1], window)]


def _random(rng: Rng, taps: int, inputs: int, outputs: int, scale: float) -> Doubles:
    return scale * rng.normal(0, np.sqrt(2 / (taps * inputs)), (taps, inputs, outputs))


def _layer(
    kernel: Doubles, *, padded: bool = False, rectified: bool = True, pool: int = 1
) -> Layer:
    return Layer(kernel.astype("f4"), np.zeros(kernel.shape[2], "f4"), padded, rectified, pool)


def _denoiser(sizes: Architecture, covariance: Doubles, rng: Rng) -> tuple[Layer, ...]:
    """Whitening, then a rectified pair of layers that starts as the identity."""
    taps, filters = sizes.denoiser_taps, sizes.denoiser_filters
    spread, gather = _random(rng, taps, 1, filters, 0.3), _random(rng, taps, filters, 1, 0.001)
    spread[..., :2] = 0
    spread[taps // 2, 0, :2] = gather[taps // 2, :2, 0] = 1, -1
    return (
        *(
            _layer(kernel[:, None, None], padded=True, rectified=False)
            for kernel in whitening_filters(covariance)
        ),
        _layer(spread, padded=True),
        _layer(gather, padded=True, rectified=False),
    )


def _classifier(sizes: Architecture, mixtures: Doubles, rng: Rng) -> tuple[Layer, ...]:
    """Channels 0 and 1 start as the envelopes of the two `mixtures` of the inputs."""
    angle = 2 * np.pi * np.arange(PHASES) / PHASES
    centre = np.arange(len(_HILBERT)) == len(_HILBERT) // 2
    turned = np.outer(centre, np.cos(angle)) + np.outer(_HILBERT, np.sin(angle))
    phases = np.einsum("tp,mi->timp", turned, mixtures).reshape(len(centre), -1, 2 * PHASES)
    phases += _random(rng, len(centre), mixtures.shape[1], 2 * PHASES, 0.005)
    envelopes = _random(rng, 3, 2 * PHASES, sizes.envelopes, 0.5)
    shapes = _random(rng, sizes.feature_taps, sizes.envelopes, sizes.features, 0.5)
    envelopes[..., :2] = shapes[..., :2] = 0
    envelopes[1, :, :2] = np.repeat(np.eye(2), PHASES, axis=0) * np.pi / PHASES
    shapes[sizes.feature_taps // 2, :2, :2] = np.eye(2)
    return _layer(phases), _layer(envelopes, pool=4), _layer(shapes)


def _head(sizes: Architecture, rng: Rng) -> tuple[Layer, ...]:
    """The score starts as the first envelope's peak, or the second's where much noise is left.

    Strong lines must be taken out whole. Under weak ones, that costs more pulse than it is worth.
    """
    hidden = _random(rng, 1, 2 * sizes.features, sizes.hidden, 0.5)
    score = _random(rng, 1, sizes.hidden, 1, 0.003)
    hidden[..., :3] = 0
    hidden[0, :2, :2] = [[1, -1], [0, 1]]
    hidden[0, sizes.features, 1:3] = 3
    score[0, :3, 0] = 1, 1, -1
    switch = _layer(hidden)
    switch.bias[1:3] = -2.5
    return switch, _layer(score, rectified=False)


def initial_network(sizes: Architecture, covariance: Doubles | None, rng: Rng) -> Network:
    """A hybrid that whitens noise of this `covariance`; with none, the classifier alone."""
    if covariance is None:
        return Network((), _classifier(sizes, np.ones((2, 1)), rng), _head(sizes, rng))
    mixtures = np.array([[1, 0], [0.5, 0.5]])
    return Network(
        _denoiser(sizes, covariance, rng), _classifier(sizes, mixtures, rng), _head(sizes, rng)
    )
