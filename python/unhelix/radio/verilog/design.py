"""A stream network as Verilog: pedestal, gain, notch filter, both networks, threshold, merging."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from string import Template

import numpy as np

from unhelix.errors import InputError
from unhelix.radio.band import MERGING, SAMPLES
from unhelix.radio.network import Format, Layer, Network, fraction_bits
from unhelix.radio.stimulus import PORT_RANGE
from unhelix.radio.verilog.adders import Sum, convolve
from unhelix.radio.verilog.circuit import Circuit, Wire, constant

#: Bits of the ports for scores and for the threshold.
SCORE_BITS = 32


@dataclass(frozen=True)
class Design:
    text: str
    #: The ports hold scores times 2 to this power.
    score_fraction: int
    #: Clocks from the first sample of a step to its score, and to its trigger.
    score_latency: int
    trigger_latency: int


def template(name: str) -> Template:
    return Template(files(__package__).joinpath(name).read_text())


def _offset(circuit: Circuit, term: Sum | None, offset: int, like: Wire) -> Wire:
    """`term` plus a constant. Without a term, the constant is a stream `like` another."""
    if term is None:
        return circuit.register(offset, offset, like, lambda out: constant(offset, out.width))
    wire, operator = term.wire, "+" if term.sign > 0 else "-"
    low, high = sorted(offset + term.sign * int(x * 2.0**term.shift) for x in (wire.low, wire.high))
    return circuit.register(
        low,
        high,
        wire,
        lambda out: f"{constant(offset, out.width)} {operator} {wire.bits(-term.shift, out.width)}",
    )


def _half(drop: int) -> int:
    """What makes dropping this many bits round to the nearest, ties upward."""
    return 2 ** (drop - 1) if drop > 0 else 0


def _limits(format: Format, *, rectified: bool = False) -> tuple[int, int]:
    return -(2**format.bits) if format.signed and not rectified else 0, 2**format.bits - 1


def _sum_fraction(layer: Layer) -> int:
    """Bits after the point that hold every sum of `layer` exactly."""
    assert layer.format is not None
    return max(fraction_bits(layer.kernel) + layer.format.fraction, fraction_bits(layer.bias))


class _Pipeline:
    """The modules of a design, in the order in which a sample meets them."""

    def __init__(self, step: int) -> None:
        self.phase_bits = step.bit_length() - 1
        self.modules: list[str] = []
        self.instances: list[str] = []

    def _close(self, circuit: Circuit, wires: Sequence[Wire]) -> list[Wire]:
        names = [f"{circuit.name}_{i}" for i in range(len(wires))]
        module, instance, driven = circuit.close(dict(zip(names, wires, strict=True)))
        self.modules.append(module)
        self.instances.append(instance)
        return driven

    def pedestal(self, sample: Wire, exponent: int, format: Format) -> Wire:
        purpose = (
            f"Subtracts the mean of the nearest {SAMPLES} samples, and scales by 2^{exponent}."
        )
        circuit, doublings = Circuit("pedestal", purpose, self.phase_bits), SAMPLES.bit_length() - 1
        total = circuit.input(sample)
        # Unlike a running sum, these keep no error for longer than their length.
        for i in range(doublings):
            total = circuit.add(total, total.lagged(-(2**i)), 1, 0, 2 * total.low, 2 * total.high)
        spread = total.high - total.low
        excess = circuit.add(total.lagged(SAMPLES // 2), sample, -1, doublings, -spread, spread)
        drop = doublings - exponent - format.fraction
        centred = _offset(circuit, Sum(excess, np.ones(1, np.int64), sign=-1), _half(drop), excess)
        return self._close(circuit, [circuit.saturated(centred, drop, *_limits(format))])[0]

    def layer(
        self, name: str, layer: Layer, channels: Sequence[Wire], format: Format | None
    ) -> list[Wire]:
        """The outputs of `layer`, rounded to `format` if there is one."""
        assert layer.format is not None
        taps, inputs, outputs = layer.kernel.shape
        purpose = f"A convolution of {taps} taps, from {inputs} to {outputs} channels."
        circuit, fraction = Circuit(name, purpose, self.phase_bits), _sum_fraction(layer)
        kernel = np.ldexp(layer.kernel, fraction - layer.format.fraction).astype(np.int64)
        sums = convolve(circuit, [circuit.input(wire) for wire in channels], kernel)
        drop, wires = fraction - format.fraction if format else 0, []
        for term, bias in zip(sums, np.ldexp(layer.bias, fraction), strict=True):
            wire = _offset(circuit, term, int(bias) + _half(drop), channels[0])
            if format:
                wire = circuit.saturated(wire, drop, *_limits(format, rectified=layer.rectified))
            wire = circuit.running_maximum(wire, layer.pool)
            wires.append(replace(wire, stride=wire.stride * layer.pool))
        return self._close(circuit, wires)

    def layers(
        self, part: str, layers: Sequence[Layer], channels: list[Wire], format: Format | None
    ) -> list[Wire]:
        formats = [*(layer.format for layer in layers[1:]), format]
        for i, layer in enumerate(layers):
            channels = self.layer(f"{part}{i}", layer, channels, formats[i])
        return channels

    def decision(self, score: Wire) -> list[Wire]:
        """When `score` holds an element, whether that element triggers, and its value then."""
        purpose = (
            f"Triggers on a score above the threshold and all others within {MERGING} samples."
        )
        circuit, steps = Circuit("decision", purpose, self.phase_bits), MERGING // score.stride
        best = circuit.running_maximum(circuit.input(score), steps)
        leads, is_beaten, score_then = circuit.aligned(
            circuit.greater(score, best.lagged(steps)),
            circuit.greater(best.lagged(-1), score),
            score,
        )
        reach = 2 ** (SCORE_BITS - 1)
        threshold = circuit.input(Wire("threshold", -reach, reach - 1, leads.time, leads.stride))
        tests = circuit.aligned(circuit.greater(score_then, threshold), leads, is_beaten)
        rule = "{} && {} && {} && !{}".format(*(x.name for x in (circuit.strobe(tests[0]), *tests)))
        fire = circuit.register(0, 1, tests[0], lambda _: rule)
        return self._close(circuit, [circuit.strobe(score), *circuit.aligned(fire, score)])


def _refuse_unsuitable(network: Network) -> None:
    if network.notch is None:
        raise InputError(
            "this model works on windows, and Verilog needs one that was trained as a stream: "
            "train it again with `unhelix radio train`, or export it with --format hls4ml"
        )
    firsts = [layers[0] for layers in (network.denoiser, network.classifier) if layers]
    if (
        any(layer.format != network.front_formats[1] for layer in firsts)
        or network.step not in (2, 4, 8, 16)
        or network.classifier[-1].rectified
    ):
        raise InputError("the model's layers are not of the form that `unhelix radio train` makes")


def design(network: Network, gain: float) -> Design:
    """The design for a quantised `network`, whose input is multiplied by `gain`."""
    _refuse_unsuitable(network)
    assert network.notch is not None
    pipeline, (centred, usual) = _Pipeline(network.step), network.front_formats
    mantissa, exponent = np.frexp(gain)
    scaling = Layer(np.full((1, 1, 1), mantissa, "f4"), np.zeros(1, "f4"), format=centred)
    counts = pipeline.pedestal(Wire("sample", *PORT_RANGE, time=0), int(exponent), centred)
    trace = pipeline.layer("gain", scaling, [counts], usual)
    filtered = pipeline.layer("notch", network.notch.layer, trace, usual)
    denoised = pipeline.layers("denoiser", network.denoiser, filtered, usual)
    inputs = (denoised if network.denoiser else []) + filtered + trace
    (score,) = pipeline.layers("classifier", network.classifier, inputs, None)
    ready, fire, fired = pipeline.decision(score)
    fraction = _sum_fraction(network.classifier[-1])
    # The top module registers its outputs once more.
    latencies = {"score_latency": score.time + 1, "trigger_latency": fire.time + 1}
    top = template("top.v.in").substitute(
        latencies,
        noise_rms=f"{1 / gain:.4g}",
        fraction=fraction,
        step=network.step,
        merging=MERGING,
        first_score=network.reach,
        first_trigger=network.reach + MERGING,
        phase_top=pipeline.phase_bits - 1,
        instances="".join(pipeline.instances),
        ready=ready.name,
        score=score.bits(0, SCORE_BITS),
        fire=fire.name,
        fired=fired.bits(0, SCORE_BITS),
    )
    return Design("\n".join([top, *pipeline.modules]), fraction, **latencies)
