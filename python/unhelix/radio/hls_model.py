"""A `Network` on a lone trace, as a Keras model of stock layers that hls4ml converts."""

from typing import Any

import numpy as np

from unhelix._core.radio import SUM_SCALE
from unhelix.radio.band import PULSE_WINDOW, SAMPLES, Floats
from unhelix.radio.extra import hgq, keras
from unhelix.radio.keras_model import convolution, saturating
from unhelix.radio.network import Format, Layer, Network

#: The firmware's port, which holds the counts of any ADC of up to 16 bits, signed or not.
ADC = Format(signed=True, integer=16, fraction=0)


def _layer(layer: Layer, signal: Any, name: str) -> Any:
    signal = convolution(layer, name, exact=True)(signal)
    return signal if layer.pool == 1 else keras.layers.MaxPooling1D(layer.pool)(signal)


def _part(network: Network, part: str, signal: Any) -> Any:
    for i, layer in enumerate(getattr(network, part)):
        signal = _layer(layer, signal, f"{part}_{i}")
    return signal


def _linear(
    kernel: Floats, signal: Any, format: Format | None, name: str, *, padded: bool = False
) -> Any:
    return _layer(
        Layer(kernel, np.zeros(kernel.shape[2], "f4"), padded, format=format), signal, name
    )


def _rounded(signal: Any, format: Format) -> Any:
    return hgq.quantizer.Quantizer(saturating(format))(signal)


def _copy(signal: Any, name: str) -> Any:
    """A stream can be rounded only by the layer that writes it, so each reader needs its own."""
    return _linear(np.ones((1, 1, 1), "f4"), signal, None, name)


def _window_score(network: Network, trace: Any) -> Any:
    signal = _part(network, "denoiser", _copy(trace, "copy"))
    if network.denoiser:
        signal = keras.layers.Concatenate()([signal, trace])
    assert network.summary is not None
    features = _rounded(_part(network, "classifier", signal), network.summary)
    _, length, channels = features.shape
    # hls4ml's average is exact only over a power of two, so a fixed filter adds them up.
    adder = np.tile(SUM_SCALE * np.eye(channels), (length, 1, 1)).astype(np.float32)
    summary = [keras.layers.MaxPooling1D(length)(features), _linear(adder, features, None, "sums")]
    return _part(network, "head", keras.layers.Concatenate()(summary))


def _stream_score(network: Network, trace: Any) -> Any:
    """On a lone trace, the notch filter and its two edges are one matrix."""
    assert network.notch is not None
    usual, matrix = network.front_formats[1], network.notch.matrix(SAMPLES)
    row = _linear(matrix[:, None], _copy(trace, "copy"), usual, "notch")
    # hls4ml forgets the format of a reshaped stream that has two readers.
    filtered = _copy(_rounded(keras.layers.Reshape((SAMPLES, 1))(row), usual), "notched")
    signal = keras.layers.Concatenate()([_copy(filtered, "filtered"), _copy(trace, "unfiltered")])
    if network.denoiser:
        denoised = _part(network, "denoiser", _copy(filtered, "denoiser_input"))
        signal = keras.layers.Concatenate()([denoised, signal])
    scores = _part(network, "classifier", signal)
    # Without padding, a filter whose only tap is its middle one drops the steps at both ends.
    skipped = PULSE_WINDOW[0] // network.step
    middle = (np.arange(2 * skipped + 1) == skipped).astype("f4")[:, None, None]
    scores = _linear(middle, scores, None, "middle")
    return keras.layers.MaxPooling1D(scores.shape[1])(scores)


def firmware_model(network: Network, gain: float) -> Any:
    """ADC counts to the score."""
    counts, (centred, usual) = keras.Input((SAMPLES, 1), name="counts"), network.front_formats
    # From every sample this filter spans the trace, and so subtracts its mean without a multiplier.
    mantissa, exponent = np.frexp(gain)
    taps = np.ldexp((np.arange(2 * SAMPLES - 1) == SAMPLES - 1) - 1 / SAMPLES, exponent)
    signal = _linear(taps.astype("f4")[:, None, None], counts, ADC, "pedestal", padded=True)
    trace = _rounded(_linear(np.full((1, 1, 1), mantissa, "f4"), signal, centred, "gain"), usual)
    return keras.Model(counts, (_stream_score if network.notch else _window_score)(network, trace))
