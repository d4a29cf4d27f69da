"""The networks' layers, and the weights that training starts from.

With so few weights, a random start does not find the envelope. So the start is already a classical
detector, the envelope's peak behind the notch filter, for training to improve.
"""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from unhelix.radio.generator import Rng
from unhelix.radio.network import Layer, Network, Notch
from unhelix.radio.settings import Architecture

Doubles = NDArray[np.float64]

#: Rectified copies at five equal phase steps add up to the envelope within 3%.
PHASES = 5
#: Taps of the layer that looks around a pulse. They are 32 ns apart, and span the longest burst.
CONTEXT_TAPS = 13
#: A quarter-cycle delay over the band.
_HILBERT = np.array([0.11, 0, 0.59, 0, -0.59, 0, -0.11])
#: The denoiser starts by keeping what exceeds this many noise RMS.
_DENOISER_CUT = 0.3
#: Above this many noise RMS, which no generated transient reaches, each further one adds so much
#: to the score.
_BYPASS_HEIGHT, _BYPASS_SLOPE = 16, 16


def _random(rng: Rng, taps: int, inputs: int, outputs: int, scale: float) -> Doubles:
    return scale * rng.normal(0, np.sqrt(2 / (taps * inputs)), (taps, inputs, outputs))


def _layer(kernel: Doubles, *, rectified: bool = True, pool: int = 1) -> Layer:
    return Layer(kernel.astype("f4"), np.zeros(kernel.shape[2], "f4"), True, rectified, pool)


def _denoiser(sizes: Architecture, rng: Rng) -> tuple[Layer, ...]:
    taps, filters = sizes.denoiser_taps, sizes.denoiser_filters
    spread, gather = _random(rng, taps, 1, filters, 0.5), _random(rng, taps, filters, 1, 0.001)
    spread[..., :2] = 0
    spread[taps // 2, 0, :2] = gather[taps // 2, :2, 0] = 1, -1
    first = _layer(spread)
    first.bias[:] = -_DENOISER_CUT
    return first, _layer(gather, rectified=False)


def _envelopes(sizes: Architecture, mixtures: Doubles, rng: Rng) -> tuple[Layer, ...]:
    """Channels 0 and 1 start as the envelopes of the two `mixtures` of the inputs."""
    angle = 2 * np.pi * np.arange(PHASES) / PHASES
    centre = np.arange(len(_HILBERT)) == len(_HILBERT) // 2
    turned = np.outer(centre, np.cos(angle)) + np.outer(_HILBERT, np.sin(angle))
    phases = np.einsum("tp,mi->timp", turned, mixtures).reshape(len(centre), -1, 2 * PHASES)
    phases += _random(rng, len(centre), mixtures.shape[1], 2 * PHASES, 0.005)
    envelopes = np.abs(_random(rng, 1, 2 * PHASES, sizes.envelopes, 0.5))
    shapes = _random(rng, sizes.feature_taps, sizes.envelopes, sizes.features, 0.5)
    envelopes[..., :2] = shapes[..., :2] = 0
    envelopes[0, :, :2] = np.repeat(np.eye(2), PHASES, axis=0) * np.pi / PHASES
    shapes[sizes.feature_taps // 2, :2, :2] = np.eye(2)
    return _layer(phases), _layer(envelopes, pool=4), _layer(shapes, pool=2)


def _decision(sizes: Architecture, rng: Rng) -> tuple[Layer, ...]:
    """The score starts as the first envelope, or as the second where much noise is left.

    Strong lines must be taken out whole. Under weak ones, that costs more pulse than it is worth.
    """
    context = _random(rng, CONTEXT_TAPS, sizes.features, sizes.context, 0.3)
    hidden = _random(rng, 1, sizes.context, sizes.hidden, 0.5)
    score = _random(rng, 1, sizes.hidden, 1, 0.003)
    context[..., :3] = hidden[..., 0] = 0
    context[CONTEXT_TAPS // 2, :2, :2] = [[1, -1], [0, 1]]
    context[:, 0, 1:3] += 3 / CONTEXT_TAPS
    # The other channels start as what lies around the pulse, less a part of the pulse itself.
    distance = np.abs(np.arange(CONTEXT_TAPS) - CONTEXT_TAPS // 2)
    context[:, 0, 3:] += np.select([distance == 0, distance > 1], [-0.5, 0.25])[:, None]
    hidden[0, :3, 0] = 1, 1, -1
    score[0, 0, 0] = 1
    switch = _layer(context)
    switch.bias[1:3] = -2.5
    return switch, _layer(hidden), _layer(score, rectified=False)


def initial_network(sizes: Architecture, notch: Notch, rng: Rng, *, sites: int = 1) -> Network:
    """An untrained hybrid. The `notch` suits only one of several `sites` exactly."""
    mixtures = np.array([[0, 1, 0], [0, 0.5, 0.5] if sites > 1 else [0, 1, 0]])
    classifier = _envelopes(sizes, mixtures, rng) + _decision(sizes, rng)
    return Network(_denoiser(sizes, rng), classifier, notch=notch)


def with_bypass(trained: Network) -> Network:
    """Add a channel that passes the classifier by, and raises the score of whatever is very bright.

    A pulse that the ADC has clipped can take any shape, so no training could cover them all.
    """
    layers, last = [], len(trained.classifier) - 1
    for i, layer in enumerate(trained.classifier):
        # The first layer needs a channel for each sign, which the second adds up.
        inputs, outputs = (0, 2, 1)[min(i, 2)], 0 if i == last else 1 if i else 2
        kernel = np.pad(layer.kernel, ((0, 0), (0, inputs), (0, outputs)))
        if i == 0:
            kernel[len(kernel) // 2, -1, -2:] = _BYPASS_SLOPE, -_BYPASS_SLOPE
        else:
            kernel[len(kernel) // 2, -inputs:, -1] = 1
        bias = np.append(layer.bias, [0 if i else -_BYPASS_SLOPE * _BYPASS_HEIGHT] * outputs)
        layers.append(dataclasses.replace(layer, kernel=kernel, bias=bias).made_exact())
    return dataclasses.replace(trained, classifier=tuple(layers))


def without_denoiser(hybrid: Network) -> Network:
    """The start of the classifier alone: it reads the filtered trace in place of the denoised."""
    first, *others = hybrid.classifier
    kernel = first.kernel[:, 1:].copy()
    kernel[:, 0] += first.kernel[:, 0]
    return Network((), (dataclasses.replace(first, kernel=kernel), *others), notch=hybrid.notch)
