"""The folder that `unhelix radio export --format verilog` writes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unhelix.radio import stimulus
from unhelix.radio.band import MERGING, RATE
from unhelix.radio.streams import merged
from unhelix.radio.trigger import Trigger, gain
from unhelix.radio.verilog import tools
from unhelix.radio.verilog.circuit import constant
from unhelix.radio.verilog.design import SCORE_BITS, Design, design, template
from unhelix.storage.manifest import staged_project
from unhelix.storage.output import PathLike, refuse_existing


@dataclass(frozen=True)
class Report:
    design: Design
    #: Samples that Verilator simulated, or 0 if it is not installed.
    simulated: int
    resources: tools.Resources | None

    def __str__(self) -> str:
        clocks = self.design.trigger_latency
        return "\n".join(
            [
                f"it takes one sample a clock, and triggers after {clocks} clocks "
                f"({clocks / RATE:.2f} microseconds); the ports hold scores times "
                f"{2**self.design.score_fraction}",
                f"Verilator, Trigger.score and scan agree bit for bit on {self.simulated:,} samples"
                if self.simulated
                else "the test bench was NOT run, since verilator is not on the PATH",
                str(self.resources or "resources were not counted, which needs yosys on the PATH"),
            ]
        )


def _write_test_bench(
    folder: Path, trigger: Trigger, built: Design, counts: stimulus.Counts, noise_rms: float
) -> None:
    """Expect what the model gives wherever it does not depend on the ends of `counts`."""
    step, reach = trigger.network.step, trigger.network.reach
    scores = trigger.stream_scores(counts, noise_rms, check=False)
    first, last, margin = reach // step, (len(counts) - reach) // step - 1, MERGING // step
    peaks = np.flatnonzero(merged(scores, step) > -np.inf)
    peaks = peaks[(peaks >= first + margin) & (peaks <= last - margin)]
    whole = np.ldexp(scores[first : last + 1], built.score_fraction).astype(np.int64)
    heights = whole[peaks - first]
    # One of the peaks lies exactly on the threshold, and must not trigger.
    threshold = int(np.sort(heights)[len(heights) // 3])
    passing = heights > threshold
    words = {
        "samples": [f"{x:05x}" for x in counts % 2**17],
        "scores": [f"{x:08x}" for x in whole % 2**SCORE_BITS],
        "triggers": [
            f"{peak * step:012x}{height % 2**SCORE_BITS:08x}"
            for peak, height in zip(peaks[passing], heights[passing], strict=True)
        ],
    }
    for name, lines in words.items():
        (folder / f"{name}.hex").write_text("\n".join([*lines, ""]))
    text = template("test_bench.v.in").substitute(
        {name: len(lines) for name, lines in words.items()},
        threshold=constant(threshold, SCORE_BITS),
        last_score=last * step + built.score_latency,
        last_trigger=(last - margin) * step + built.trigger_latency,
    )
    (folder / tools.TEST_BENCH).write_text(text)


def export(
    trigger: Trigger,
    folder: PathLike,
    noise_rms: float,
    *,
    traces: int = 1000,
    synthesis: bool = True,
    overwrite: bool = False,
) -> Report:
    """Write the design and its test bench, for ADC counts with a background of `noise_rms`.

    The test bench holds a stream as long as `traces` traces. If Verilator is installed, nothing is
    written unless the test passes. With `synthesis`, Yosys counts the resources if it is installed.
    """
    stimulus.refuse_unfit(trigger, noise_rms, traces)
    refuse_existing(folder, overwrite=overwrite)
    built = design(trigger.network, float(gain(noise_rms)))
    counts = stimulus.check_stream(traces, noise_rms)
    settings = {"format": "verilog", "network": trigger.use, "noise_rms": noise_rms}
    with staged_project(folder, "radio firmware", settings, overwrite=overwrite) as scratch:
        (scratch / tools.DESIGN).write_text(built.text)
        _write_test_bench(scratch, trigger, built, counts, noise_rms)
        simulated = len(counts) if tools.simulate(scratch) else 0
        return Report(built, simulated, tools.synthesise(scratch) if synthesis else None)
