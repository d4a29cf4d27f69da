"""Pipelined integer arithmetic, written out as a Verilog module.

Every operation ends in a register, so no path is longer than one addition or comparison.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace


def _width(low: int, high: int) -> int:
    if low >= 0:
        return max(high.bit_length(), 1)
    return max(max(high, 0).bit_length(), (-low - 1).bit_length()) + 1


@dataclass(frozen=True)
class Wire:
    """A stream of integers from `low` to `high`, in two's complement if they can be negative.

    Element k of the stream is on the wire in clock `time + k * stride`.
    """

    name: str
    low: int
    high: int
    time: int
    stride: int = 1

    @property
    def width(self) -> int:
        return _width(self.low, self.high)

    def bits(self, first: int, count: int) -> str:
        """`count` bits from bit `first` up: zeros below bit 0, and the sign above the top."""
        below, top = min(max(-first, 0), count), min(first + count, self.width)
        inside = max(top - max(first, 0), 0)
        above = count - below - inside
        sign = f"{self.name}[{self.width - 1}]" if self.low < 0 else "1'b0"
        own = self.name if inside == self.width else f"{self.name}[{top - 1}:{top - inside}]"
        pieces = (above, f"{{{above}{{{sign}}}}}"), (inside, own), (below, f"{below}'d0")
        parts = [text for size, text in pieces if size]
        return parts[0] if len(parts) == 1 else f"{{{', '.join(parts)}}}"

    def lagged(self, elements: int) -> "Wire":
        """The stream whose element k is this one's element k - `elements`. It costs no logic."""
        return replace(self, time=self.time - elements * self.stride)


def constant(value: int, width: int) -> str:
    return f"{width}'d{value % 2**width}"


class Circuit:
    """One module. Its input `phase` counts the clocks, and is 0 in the clock of sample 0."""

    def __init__(self, name: str, purpose: str, phase_bits: int) -> None:
        self.name, self._purpose, self._phase_bits = name, purpose, phase_bits
        self._lines: list[str] = []
        self._inputs: dict[str, Wire] = {}
        self._one_later: dict[str, str] = {}

    def input(self, wire: Wire) -> Wire:
        self._inputs[wire.name] = wire
        return wire

    def register(self, low: int, high: int, after: Wire, value: Callable[[Wire], str]) -> Wire:
        """A register one clock behind `after`. `value` gives its input, and may refer to it."""
        wire = Wire(f"r{len(self._lines)}", low, high, after.time + 1, after.stride)
        self._lines.append(
            f"reg [{wire.width - 1}:0] {wire.name} = 0; "
            f"always @(posedge clk) {wire.name} <= {value(wire)};"
        )
        return wire

    def delayed(self, wire: Wire, time: int) -> Wire:
        """The same stream at a later `time`. All who ask share one chain of registers."""
        while wire.time < time:
            if wire.name not in self._one_later:
                later = self.register(wire.low, wire.high, wire, lambda _: wire.name)  # noqa: B023
                self._one_later[wire.name] = later.name
            wire = replace(wire, name=self._one_later[wire.name], time=wire.time + 1)
        return wire

    def aligned(self, *wires: Wire) -> list[Wire]:
        return [self.delayed(wire, max(x.time for x in wires)) for wire in wires]

    def strobe(self, wire: Wire) -> Wire:
        """High in the clocks in which `wire` holds an element. Its stride is a power of two."""
        bits = wire.stride.bit_length() - 1
        test = f"phase[{bits - 1}:0] == {constant(wire.time - 1, bits)}" if bits else "1'b1"
        return self.register(0, 1, replace(wire, time=wire.time - 1), lambda _: test)

    def add(self, a: Wire, b: Wire, sign: int, shift: int, low: int, high: int) -> Wire:
        """`a + sign * (b << shift)`, which the caller knows to lie from `low` to `high`."""
        a, b = self.aligned(a, b)

        def value(out: Wire) -> str:
            if (count := out.width - shift) <= 0:
                return a.bits(0, out.width)
            upper = f"{a.bits(shift, count)} {'+' if sign > 0 else '-'} {b.bits(0, count)}"
            return f"{{{upper}, {a.bits(0, shift)}}}" if shift else upper

        return self.register(low, high, a, value)

    def greater(self, a: Wire, b: Wire) -> Wire:
        a, b = self.aligned(a, b)
        width = max(a.width, b.width) + 1
        test = f"$signed({a.bits(0, width)}) > $signed({b.bits(0, width)})"
        return self.register(0, 1, a, lambda _: test)

    def running_maximum(self, wire: Wire, count: int) -> Wire:
        """Element k is the largest of `wire`'s k to k + `count` - 1, for a power of two."""
        if count == 1:
            return wire
        early = self.running_maximum(wire, count // 2)
        late = early.lagged(-count // 2)
        first, a, b = self.aligned(self.greater(early, late), early, late)
        return self.register(a.low, a.high, a, lambda _: f"{first.name} ? {a.name} : {b.name}")

    def saturated(self, wire: Wire, drop: int, low: int, high: int) -> Wire:
        """`wire >> drop` within `low` to `high`; `high` is all ones, and `low` 0 or `~high`."""
        least, most = (x >> drop if drop >= 0 else x << -drop for x in (wire.low, wire.high))
        size = high.bit_length()
        spare = max(wire.width - drop - size, 1)
        upper, sign = wire.bits(drop + size, spare), wire.bits(wire.width, 1)

        def value(out: Wire) -> str:
            text = wire.bits(drop, out.width)
            if most > high:
                text = f"(!{sign} && |{upper}) ? {constant(high, out.width)} : {text}"
            if least < low:
                test = f"({sign} && !(&{upper}))" if low else sign
                text = f"{test} ? {constant(low, out.width)} : {text}"
            return text

        return self.register(min(max(least, low), high), min(max(most, low), high), wire, value)

    def close(self, outputs: Mapping[str, Wire]) -> tuple[str, str, list[Wire]]:
        """The module's text, that of its instance, and the wires that the instance drives."""
        driven = [replace(wire, name=name) for name, wire in outputs.items()]
        ports = ["input clk", f"input [{self._phase_bits - 1}:0] phase"]
        ports += [f"input [{x.width - 1}:0] {x.name}" for x in self._inputs.values()]
        ports += [f"output [{x.width - 1}:0] {x.name}" for x in driven]
        body = [*self._lines, *(f"assign {name} = {x.name};" for name, x in outputs.items())]
        names = ", ".join(port.split()[-1] for port in ports)
        module = f"// {self._purpose}\nmodule radio_{self.name} (\n  " + ",\n  ".join(ports)
        module += "\n);\n  " + "\n  ".join(body) + "\nendmodule\n"
        instance = "".join(f"  wire [{x.width - 1}:0] {x.name};\n" for x in driven)
        return module, f"{instance}  radio_{self.name} u_{self.name} ({names});\n", driven
