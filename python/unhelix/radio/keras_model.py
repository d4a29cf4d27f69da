"""A `Network` as a Keras model of HGQ layers, for training."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from unhelix.radio.band import SAMPLES
from unhelix.radio.batches import Batch
from unhelix.radio.extra import hgq, jax, jnp, keras
from unhelix.radio.network import STREAM_TRACE, Format, Layer, Network, fraction_bits

_BLOCK = 16
#: Layers behind the pooling take small differences of large numbers, and their bits cost little.
_EXTRA_BITS = 1
#: How far the weights may grow in quantised training before their sums outgrow the format.
_GROWTH = 1.1


def _banded(inputs: Any, kernel: Any) -> Any:
    """A padded convolution as products with a banded matrix, which XLA runs four times faster."""
    (batch, length, channels), (taps, _, outputs) = inputs.shape, kernel.shape
    if taps == 1:
        return inputs @ kernel[0]
    whole, before = length <= _BLOCK, taps // 2
    block, span = (length, length) if whole else (_BLOCK, _BLOCK + taps - 1)
    tap = np.arange(span)[:, None] - np.arange(block) + (before if whole else 0)
    inside = ((tap >= 0) & (tap < taps))[..., None, None]
    matrix = jnp.where(inside, kernel[tap.clip(0, taps - 1)], 0).transpose(0, 2, 1, 3)
    rows = inputs.reshape(batch, -1)
    if not whole:
        rows = jnp.pad(rows, ((0, 0), (before * channels, (before + -length % block) * channels)))
        starts = range(0, length, block)
        rows = jnp.stack([rows[:, t * channels : (t + span) * channels] for t in starts], axis=1)
    products = rows.reshape(-1, span * channels) @ matrix.reshape(span * channels, -1)
    return products.reshape(batch, -1, outputs)[:, :length]


def saturating(format: Format, *, trainable: bool = False) -> Any:
    """Training may narrow a format's steps, but never its range: bright pulses need that."""
    return hgq.config.QuantizerConfig(
        "kif",
        "datalane",
        k0=format.signed,
        i0=format.integer,
        f0=format.fraction,
        round_mode="RND",
        overflow_mode="SAT",
        ic=hgq.constraints.MinMax(format.integer, format.integer),
        fc=hgq.constraints.MinMax(-format.integer, format.fraction),
        ir=None,
        fr=None,
        homogeneous_axis=None,
        heterogeneous_axis=(),
        trainable=trainable,
    )


def _rounding(fraction: int, place: str, largest: float) -> Any:
    """Each weight has its own number of bits, which training may lower from `fraction`."""
    return hgq.config.QuantizerConfig(
        "kif",
        place,
        i0=max(2, -fraction, int(np.frexp(largest)[1])),
        f0=fraction,
        round_mode="RND",
        overflow_mode="WRAP",
        fc=hgq.constraints.MinMax(-8, fraction),
        ir=None,
        fr=None,
    )


def convolution(layer: Layer, name: str, beta: float = 0.0, *, exact: bool = False) -> Any:
    """`layer` without its pooling. Its weights are kept `exact`, or else given room to train."""
    taps, inputs, outputs = layer.kernel.shape
    kernel_bits, bias_bits = fraction_bits(layer.kernel), fraction_bits(layer.bias)
    if layer.format and not (exact or layer.is_exact()):
        grown = dataclasses.replace(layer, kernel=layer.kernel * np.float32(_GROWTH))
        kernel_bits = grown.room(layer.format)
        bias_bits = kernel_bits + min(layer.format.fraction, 0)
    options: dict[str, Any] = {"enable_iq": False}
    if layer.format:
        format = saturating(layer.format, trainable=layer.format != STREAM_TRACE)
        options = {"iq_conf": format, "beta0": beta}
    if layer.format or exact:
        # Training widens the weights' range by itself. Without it, the range must hold them now.
        kernel, bias = (exact * float(np.abs(x).max()) for x in (layer.kernel, layer.bias))
        options["kq_conf"] = _rounding(kernel_bits, "weight", kernel)
        options["bq_conf"] = _rounding(bias_bits, "bias", bias)
    else:
        options["kq_conf"] = options["bq_conf"] = hgq.config.QuantizerConfig("dummy", "weight")
    built = hgq.layers.QConv1D(
        outputs,
        taps,
        padding="same" if layer.padded else "valid",
        activation="relu" if layer.rectified else None,
        kernel_initializer="zeros",
        name=name,
        **options,
    )
    if not exact:
        built.convolution_op = _banded
    built.build((None, SAMPLES, inputs))
    built.kernel.assign(layer.kernel)
    built.bias.assign(layer.bias)
    return built


def _pooled(signal: Any, size: int) -> Any:
    """Max pooling as a reshape, whose gradient XLA runs much faster."""
    _, length, channels = signal.shape
    return keras.ops.max(keras.ops.reshape(signal, (-1, length // size, size, channels)), axis=2)


def training_model(network: Network, lengths: Sequence[int], beta: float = 0.0) -> Any:
    """For each of `lengths`, from `Examples.inputs` to (denoised, scores).

    The fixed notch filter is not part of it. `beta` is the loss per bit operation.
    """
    layers = {
        part: [
            (convolution(layer, f"{part}_{i}", beta), layer.pool)
            for i, layer in enumerate(getattr(network, part))
        ]
        for part in ("denoiser", "classifier")
    }

    def through(part: str, signal: Any) -> Any:
        for layer, pool in layers[part]:
            signal = layer(signal) if pool == 1 else _pooled(layer(signal), pool)
        return signal

    def outputs(signal: Any) -> tuple[Any, Any]:
        denoised = through("denoiser", signal[..., :1])
        if network.denoiser:
            signal = keras.ops.concatenate([denoised, signal], axis=-1)
        return denoised, through("classifier", signal)

    inputs = [keras.Input((length, 2)) for length in lengths]
    return keras.Model(inputs, [outputs(signal) for signal in inputs])


def with_formats(network: Network, batch: Batch, bits: int) -> Network:
    """Give each layer an input format of `bits`, whose range holds what `batch` puts there."""
    inputs = batch.stretches.inputs
    model = training_model(network, [inputs.shape[1]])
    signals = {x.name: x.input for x in model.layers if isinstance(x, hgq.layers.QConv1D)}
    seen = jax.jit(keras.Model(model.inputs, signals))([inputs])

    def change(name: str, layer: Layer) -> Layer:
        if name.endswith("_0"):
            return dataclasses.replace(layer, format=STREAM_TRACE)
        values = np.asarray(seen[name])
        integer = max(int(np.ceil(np.log2(np.abs(values).max() + 1e-9))), 0)
        width = bits + _EXTRA_BITS * (values.shape[1] < inputs.shape[1])
        return dataclasses.replace(
            layer, format=Format(bool(values.min() < 0), integer, width - integer)
        )

    return network.map(change)


def trained_network(model: Any, start: Network) -> Network:
    """The network that a `training_model(start)` now holds."""

    def read(name: str, layer: Layer) -> Layer:
        held = model.get_layer(name)
        if layer.format is None:
            return dataclasses.replace(layer, kernel=held.kernel.value, bias=held.bias.value)
        format = dataclasses.replace(layer.format, fraction=int(held.iq.quantizer.f.item()))
        layer = dataclasses.replace(layer, kernel=held.qkernel, bias=held.qbias, format=format)
        return layer.made_exact()

    ebops = sum(int(layer.ebops) for layer in model.layers if hasattr(layer, "ebops"))
    return dataclasses.replace(start.map(read), ebops=ebops or None)
