"""Sums of streams times constant integers, as graphs of adders that da4ml finds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhelix.radio.verilog.circuit import Circuit, Wire, constant

try:
    from da4ml.cmvm import solve
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("export needs da4ml: pip install 'unhelix[radio]'") from error

Integers = NDArray[np.int64]

#: A sum may take this many more clocks than the fewest possible, if that saves adders.
_SPARE_DEPTH = 2


class Sum(NamedTuple):
    """The value `sign * wire * 2**shift`. The wire holds the inputs times `weights`."""

    wire: Wire
    weights: Integers
    shift: int = 0
    sign: int = 1


def _extremes(weights: Integers, inputs: Sequence[Wire]) -> tuple[int, int]:
    ends = weights * np.array([(x.low, x.high) for x in inputs]).T
    return int(ends.min(axis=0).sum()), int(ends.max(axis=0).sum())


def _parallel(circuit: Circuit, inputs: Sequence[Wire], matrix: Integers) -> list[Sum | None]:
    """`inputs @ matrix` in every clock. A column of zeros gives None."""

    def scaled(term: Sum, shift: int, negated: bool) -> Sum:
        return term._replace(shift=term.shift + shift, sign=-term.sign if negated else term.sign)

    def added(*terms: Sum) -> Sum:
        a, b = sorted(terms, key=lambda term: term.shift)
        sign, shift = a.sign * b.sign, b.shift - a.shift
        weights = a.weights + sign * (b.weights << shift)
        wire = circuit.add(a.wire, b.wire, sign, shift, *_extremes(weights, inputs))
        return Sum(wire, weights, a.shift, a.sign)

    # The solver gives no node for an output that is always zero.
    matrix = matrix * np.array([[wire.low < 0 or wire.high > 0] for wire in inputs])
    used = np.flatnonzero(matrix.any(axis=0))
    if not len(used):
        return [None] * matrix.shape[1]
    graph = solve(
        np.ascontiguousarray(matrix[:, used], np.float32),
        qintervals=[(float(x.low), float(x.high), 1.0) for x in inputs],
        hard_dc=_SPARE_DEPTH,
        decompose_dc=-1,
        search_all_decompose_dc=False,
    )
    terms = list(map(Sum, inputs, np.eye(len(inputs), dtype=np.int64)))
    for stage in graph.solutions:
        nodes: list[Sum] = []
        for op in stage.ops:  # the codes are -1 for an input, 0 for a sum and 1 for a difference
            if op.opcode == -1:
                nodes.append(scaled(terms[op.id0], stage.inp_shifts[op.id0], False))
            else:
                nodes.append(added(nodes[op.id0], scaled(nodes[op.id1], op.data, op.opcode == 1)))
        ends = zip(stage.out_idxs, stage.out_shifts, stage.out_negs, strict=True)
        terms = [scaled(nodes[node], shift, negated) for node, shift, negated in ends]
    found = dict(zip(used.tolist(), terms, strict=True))
    return [found.get(column) for column in range(matrix.shape[1])]


def _digits(circuit: Circuit, wire: Wire, size: int) -> Wire:
    """Each element as `wire.stride` digits of `size` bits, one in each clock, the highest first."""
    load, width = circuit.strobe(wire), size * wire.stride
    held = circuit.register(
        0,
        2**width - 1,
        wire,
        lambda own: f"{load.name} ? {wire.bits(0, width)} : {own.bits(-size, width)}",
    )
    return circuit.register(0, 2**size - 1, held, lambda _: held.bits(width - size, size))


def _gathered(circuit: Circuit, term: Sum, size: int, inputs: Sequence[Wire]) -> Sum:
    """Put the sums of the digits together again."""
    first, part = circuit.strobe(term.wire), term.wire

    def value(own: Wire) -> str:
        so_far = f"({first.name} ? {constant(0, own.width)} : {own.bits(-size, own.width)})"
        return f"{so_far} + {part.bits(0, own.width)}"

    last = replace(part, time=part.time + part.stride - 1)
    return term._replace(wire=circuit.register(*_extremes(term.weights, inputs), last, value))


def convolve(circuit: Circuit, channels: Sequence[Wire], kernel: Integers) -> list[Sum | None]:
    """Cross-correlate `channels` with `kernel` (taps, inputs, outputs), about its middle tap.

    Behind a pooling layer there are several clocks for each element. The adders then take a few of
    its bits in each clock, which makes them much narrower.
    """

    def taps(wires: Sequence[Wire]) -> list[Wire]:
        lags = len(kernel) // 2 - np.arange(len(kernel))
        return circuit.aligned(*(wire.lagged(int(lag)) for lag in lags for wire in wires))

    matrix, stride = kernel.reshape(-1, kernel.shape[2]), channels[0].stride
    if stride == 1 or any(wire.low < 0 for wire in channels):
        return _parallel(circuit, taps(channels), matrix)
    size = -(-max(wire.width for wire in channels) // stride)
    sums = _parallel(circuit, taps([_digits(circuit, x, size) for x in channels]), matrix)
    return [term and _gathered(circuit, term, size, [*channels] * len(kernel)) for term in sums]
