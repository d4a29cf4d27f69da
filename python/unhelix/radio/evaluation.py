"""The triggers side by side on one test sample, with 95% intervals."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from unhelix.errors import InputError
from unhelix.radio.band import Counts, Floats
from unhelix.radio.baselines import MatchedFilter, envelope_peak
from unhelix.radio.samples import Sample
from unhelix.radio.trigger import Trigger
from unhelix.storage.modelfile import stamp
from unhelix.storage.output import format_table
from unhelix.validation.roc import Estimate, Roc

#: The paper's nominal and low false-positive rates.
RATES = (1e-2, 1e-4)
#: A rate is measured only if at least this many background traces pass at it.
LEAST_PASSING = 5
VETOED = "matched filter with veto"


@dataclass(frozen=True)
class Evaluation:
    curves: dict[str, Roc]
    signal_scores: dict[str, Floats]  #: in the order of the sample's traces
    backgrounds: int
    signals: int

    @property
    def lowest_rate(self) -> float:
        return min(LEAST_PASSING / self.backgrounds, 0.5)

    @property
    def rates(self) -> list[float]:
        """Those of `RATES` that there is enough background to measure."""
        return [rate for rate in RATES if rate * self.backgrounds >= LEAST_PASSING]

    @functools.cached_property
    def estimates(self) -> dict[str, dict[str, Estimate]]:
        return {
            name: {"AUC": roc.auc_estimate()}
            | {f"efficiency at {x:g}": roc.efficiency_estimate(x) for x in self.rates}
            for name, roc in self.curves.items()
        }

    @property
    def figures(self) -> dict[str, Any]:
        triggers = {
            name: {figure: estimate._asdict() for figure, estimate in row.items()}
            for name, row in self.estimates.items()
        }
        sizes = {"backgrounds": self.backgrounds, "signals": self.signals}
        return stamp("radio evaluation", 1) | sizes | {"triggers": triggers}

    def __str__(self) -> str:
        rows = [[name, *map(str, row.values())] for name, row in self.estimates.items()]
        lines = [
            f"{self.backgrounds:,} background and {self.signals:,} signal traces; 95% intervals",
            format_table(rows, ["trigger", *self.estimates["envelope"]]),
        ]
        lines += [
            f"a false-positive rate of {rate:g} needs {LEAST_PASSING / rate:,.0f} background traces"
            for rate in RATES
            if rate not in self.rates
        ]
        return "\n".join(lines)


def evaluate(trigger: Trigger, sample: Sample) -> Evaluation:
    """Score a test sample with the envelope, the matched filters and `trigger`'s networks."""
    if sample.split != "test":
        raise InputError(f"sample must be of the test split, got {sample.split!r}")
    trigger.refuse_other_lines(sample.background)
    scorers: dict[str, Callable[[Counts], Floats]] = {
        "envelope": envelope_peak,
        "matched filter": MatchedFilter(sample.covariance).score,
        VETOED: MatchedFilter(sample.covariance, veto=True).score,
    }
    for name in sorted(trigger.networks):
        network = trigger.using(name)
        scorers[name] = functools.partial(network.score, noise_rms=sample.noise_rms, check=False)
    signal = {name: score(sample.signal) for name, score in scorers.items()}
    curves = {name: Roc.of(signal[name], f(sample.background)) for name, f in scorers.items()}
    return Evaluation(curves, signal, len(sample.background), len(sample.signal))
