"""A network as data: what the model file, the C++ kernel and the Keras model are built from."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unhelix._core import radio as core
from unhelix.errors import InputError
from unhelix.radio import band
from unhelix.radio.band import PULSE_WINDOW, SAMPLES, Floats

PARTS = ("denoiser", "classifier", "head")
#: Single precision adds exactly below 2^24 steps; one bit is kept for the rounding that follows.
EXACT_BITS = 23
MAX_CHANNELS = 256
_SUM_BITS = 7  # for up to 128 terms


@dataclass(frozen=True)
class Format:
    """Fixed point: bits before and after the point, beside the sign. Values saturate."""

    signed: bool
    integer: int
    fraction: int

    def __post_init__(self) -> None:
        sizes = (self.integer, self.fraction)
        whole = all(isinstance(size, int) and abs(size) <= EXACT_BITS for size in sizes)
        if not whole or not 0 <= sum(sizes) <= EXACT_BITS:
            raise InputError(f"a format must have 0 to {EXACT_BITS} bits, got {self}")

    @property
    def bits(self) -> int:
        return self.integer + self.fraction

    def compiled(self) -> core.Format:
        reach, step = 2.0**self.integer, 2.0**-self.fraction
        return core.Format(-reach if self.signed else 0, reach - step, step)


#: The stream less its pedestal, scaled by the power of two that brings its RMS to between 1 and 2.
STREAM_CENTRED = Format(signed=True, integer=7, fraction=6)
#: The stream in units of the noise RMS, before and behind the notch filter: up to 64 of them.
STREAM_TRACE = Format(signed=True, integer=6, fraction=4)
#: The same two formats in a window network.
CENTRED, TRACE = Format(True, 5, 8), Format(True, 4, 6)


def fraction_bits(values: ArrayLike) -> int:
    """The fewest bits after the point that hold all of `values`."""
    return max(float(value).as_integer_ratio()[1].bit_length() - 1 for value in np.unique(values))


@dataclass(frozen=True, eq=False)
class Layer:
    """Rounding of the input to `format`, convolution, bias, rectifier and max pooling."""

    kernel: Floats  # (taps, inputs, outputs)
    bias: Floats
    padded: bool = False
    rectified: bool = False
    pool: int = 1
    format: Format | None = None

    def __post_init__(self) -> None:
        for name in ("kernel", "bias"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), np.float32))
            if not np.isfinite(getattr(self, name)).all():
                raise InputError(f"a layer's {name} must be finite")
        if self.bias.size > MAX_CHANNELS:
            raise InputError(f"a layer has at most {MAX_CHANNELS} outputs, got {self.bias.size}")

    def room(self, format: Format) -> int:
        """The bits after the point that the weights may have if no sum is ever to be rounded."""
        up, down = (np.maximum(sign * self.kernel, 0).sum(axis=(0, 1)) for sign in (1, -1))
        weight = up + down if format.signed else np.maximum(up, down)
        reach = weight * 2.0**format.integer + np.abs(self.bias)
        return EXACT_BITS - int(np.frexp(reach.max())[1]) - format.fraction

    def is_exact(self) -> bool:
        if self.format is None:
            return False
        needed = max(fraction_bits(self.kernel), fraction_bits(self.bias) - self.format.fraction)
        return needed <= self.room(self.format)

    def made_exact(self) -> "Layer":
        """Cut the last bits off any weights that are too fine for the size of the sums."""
        if self.format is None or self.is_exact():
            return self
        steps = 2.0 ** self.room(self.format)
        finer = steps * 2.0**self.format.fraction
        kernel, bias = np.trunc(self.kernel * steps) / steps, np.trunc(self.bias * finer) / finer
        return dataclasses.replace(self, kernel=kernel, bias=bias)

    def compiled(self) -> core.Layer:
        format = self.format.compiled() if self.format else None
        return core.Layer(self.kernel, self.bias, self.padded, self.rectified, self.pool, format)


@dataclass(frozen=True, eq=False)
class Notch:
    """The linear filter that removes the lines. It is designed from the noise, and not trained."""

    taps: Floats
    #: Near a record's end the filter lacks samples. The record's last 128 samples times this
    #: matrix predict what those would add to its last 128 outputs. The start is its mirror image.
    edge: Floats

    def __post_init__(self) -> None:
        for name in ("taps", "edge"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), np.float32))
        if self.taps.ndim != 1 or self.edge.shape != (SAMPLES, SAMPLES):
            raise InputError(f"a notch filter must have taps, and an edge of {SAMPLES} x {SAMPLES}")
        if not (np.isfinite(self.taps).all() and np.isfinite(self.edge).all()):
            raise InputError("a notch filter must be finite")

    @property
    def layer(self) -> Layer:
        """The filter away from a record's ends."""
        return Layer(self.taps[:, None, None], np.zeros(1, "f4"), padded=True, format=STREAM_TRACE)

    def matrix(self, length: int) -> Floats:
        """`records @ matrix` filters records of this length."""
        matrix = band.convolution_matrix(self.taps, length).astype(np.float32)
        matrix[-SAMPLES:, -SAMPLES:] += self.edge
        matrix[:SAMPLES, :SAMPLES] += np.flip(self.edge)
        return matrix

    def is_exact(self) -> bool:
        edge = np.abs(self.edge).sum(axis=0)
        weight = np.abs(self.taps).sum() + np.max(edge + np.flip(edge))
        fraction = max(fraction_bits(self.taps), fraction_bits(self.edge))
        # These sums are only rounded down to `STREAM_TRACE`, so they may use the spare bit.
        return bool(weight * 2.0 ** (STREAM_TRACE.bits + fraction) < 2 ** (EXACT_BITS + 1))

    def compiled(self) -> core.Notch:
        return core.Notch(self.layer.compiled(), self.edge, self.matrix(SAMPLES))

    def to_dict(self) -> dict[str, Any]:
        bits = fraction_bits(self.edge)
        steps = np.ldexp(self.edge, bits).astype(np.int64)
        return {"taps": self.taps, "edge_steps": steps, "edge_fraction": bits}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Notch":
        return cls(content["taps"], np.ldexp(content["edge_steps"], -content["edge_fraction"]))


@dataclass(frozen=True, eq=False)
class Network:
    """A denoiser, which may be empty, and a classifier.

    A stream network has a `notch` filter, whose output the denoiser reads. The classifier reads the
    denoised, the filtered and the unfiltered samples, and gives a score every `step` samples.

    A window network, from a model file of version 1, works on 128 samples at a time. Its classifier
    reads the denoised and the unfiltered trace. Its dense `head` reads the maximum over time of
    each of the classifier's channels, then each one's sum over 32, and gives one score.
    """

    denoiser: tuple[Layer, ...]
    classifier: tuple[Layer, ...]
    head: tuple[Layer, ...] = ()
    #: The format of the classifier's channels before they are summed for the head.
    summary: Format | None = None
    #: HGQ's estimate of the effective bit operations per trace.
    ebops: int | None = None
    notch: Notch | None = None

    def __post_init__(self) -> None:
        self.compiled()

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self.denoiser + self.classifier + self.head

    @property
    def front_formats(self) -> tuple[Format, Format]:
        """The formats of the samples behind the gain's power of two, and behind all of the gain."""
        return (STREAM_CENTRED, STREAM_TRACE) if self.notch else (CENTRED, TRACE)

    @property
    def step(self) -> int:
        """Samples from one score to the next. Windows step so that every pulse lies in one."""
        if self.notch is None:
            return PULSE_WINDOW[1] - PULSE_WINDOW[0]
        return math.prod(layer.pool for layer in self.classifier)

    @property
    def reach(self) -> int:
        """A stream network's score depends on no sample farther than this from its step."""
        samples, stride = SAMPLES // 2 + SAMPLES, 1  # the pedestal and the notch filter
        for layer in self.layers:
            samples += len(layer.kernel) // 2 * stride
            stride *= layer.pool
        return -(-samples // stride) * stride

    @property
    def quantised(self) -> bool:
        """Whether all arithmetic is fixed point, so that firmware can match it bit for bit."""
        summed = self.summary is not None and self.summary.bits + _SUM_BITS <= EXACT_BITS
        rest = self.notch.is_exact() if self.notch else summed
        return rest and all(layer.is_exact() for layer in self.layers)

    @property
    def parameters(self) -> dict[str, int]:
        """The weights and biases of each part that are not zero."""

        def count(layers: tuple[Layer, ...]) -> int:
            return sum(int(np.count_nonzero(x.kernel) + np.count_nonzero(x.bias)) for x in layers)

        return ({"notch filter": count((self.notch.layer,))} if self.notch else {}) | {
            "denoiser": count(self.denoiser),
            "classifier": count(self.classifier + self.head),
        }

    def compiled(self) -> core.Network:
        parts = ([layer.compiled() for layer in getattr(self, part)] for part in PARTS)
        denoiser, classifier, head = parts
        centred, trace = (format.compiled() for format in self.front_formats)
        summary = self.summary.compiled() if self.summary else None
        notch = self.notch.compiled() if self.notch else None
        return core.Network(centred, trace, notch, denoiser, classifier, head, summary)

    def map(self, change: Callable[[str, Layer], Layer]) -> "Network":
        """Replace each layer by `change(name, layer)`; names run like `denoiser_0`."""
        parts: dict[str, Any] = {
            part: tuple(change(f"{part}_{i}", x) for i, x in enumerate(getattr(self, part)))
            for part in PARTS
        }
        return dataclasses.replace(self, **parts, ebops=None)

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"notch": self.notch and self.notch.to_dict()}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Network":
        def layer(fields: dict[str, Any]) -> Layer:
            fields = fields | {"format": fields["format"] and Format(**fields["format"])}
            return Layer(**fields)

        parts = {part: tuple(map(layer, content[part])) for part in PARTS}
        summary = content["summary"] and Format(**content["summary"])
        notch = Notch.from_dict(content["notch"]) if content.get("notch") else None
        return cls(**parts, summary=summary, ebops=content["ebops"], notch=notch)
