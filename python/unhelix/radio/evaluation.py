"""The triggers side by side on one test sample, with 95% intervals."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unhelix.errors import InputError
from unhelix.radio import band
from unhelix.radio.band import SAMPLES, Counts, Floats
from unhelix.radio.baselines import MatchedFilter, envelope_peak, wiener_filter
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
#: Envelope peaks in noise RMS, from the threshold to beyond the ADC's rails, which are at 68.
HEIGHTS = (0.7, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 14, 20, 28, 40, 68, 100)
#: The heights among which the worst efficiency is quoted, and the rates at which it is.
BRIGHT, HEIGHT_RATES = (3, 40), (1e-2, 1e-3, 1e-4)
#: The denoiser is judged on the pulses above this SNR.
CLEAR_SNR = 6.0
_PULSES_A_HEIGHT, _PULSES_TO_DENOISE = 3000, 10_000


class Denoising(NamedTuple):
    #: The median of the denoised envelope's peak over the true one.
    peak_ratio: float
    #: The squared error, over that of an output of zeros.
    squared_error: float

    @classmethod
    def of(cls, denoised: Floats, true: Floats) -> "Denoising":
        ratio = band.envelope(denoised).max(axis=1) / band.envelope(true).max(axis=1)
        return cls(float(np.median(ratio)), float(np.sum((denoised - true) ** 2) / np.sum(true**2)))


@dataclass(frozen=True)
class Evaluation:
    curves: dict[str, Roc]
    signal_scores: dict[str, Floats]  #: in the order of the sample's traces
    backgrounds: int
    signals: int
    height_scores: dict[str, Floats]  #: by (one of `HEIGHTS`, pulse)
    denoising: dict[str, Denoising]

    @property
    def lowest_rate(self) -> float:
        return min(LEAST_PASSING / self.backgrounds, 0.5)

    @property
    def rates(self) -> list[float]:
        """Those of `RATES` that there is enough background to measure."""
        return [rate for rate in RATES if rate * self.backgrounds >= LEAST_PASSING]

    @property
    def height_rates(self) -> list[float]:
        return [rate for rate in HEIGHT_RATES if rate * self.backgrounds >= LEAST_PASSING]

    def by_height(self, name: str, rate: float) -> Floats:
        """A trigger's efficiency at each of `HEIGHTS`."""
        return np.mean(self.height_scores[name] > self.curves[name].threshold(rate), axis=1)

    def worst_bright(self, name: str, rate: float) -> float:
        heights = np.array(HEIGHTS)
        return float(
            self.by_height(name, rate)[(heights >= BRIGHT[0]) & (heights <= BRIGHT[1])].min()
        )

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
        by_height = {
            name: {
                f"efficiency at {x:g}": self.by_height(name, x).tolist() for x in self.height_rates
            }
            for name in self.curves
        }
        return (
            stamp("radio evaluation", 1)
            | sizes
            | {
                "triggers": triggers,
                "heights": HEIGHTS,
                "by_height": by_height,
                "denoising": {name: x._asdict() for name, x in self.denoising.items()},
            }
        )

    def __str__(self) -> str:
        rows = [[name, *map(str, row.values())] for name, row in self.estimates.items()]
        lines = [
            f"{self.backgrounds:,} background and {self.signals:,} signal traces; 95% intervals",
            format_table(rows, ["trigger", *self.estimates["envelope"]]),
        ]
        if rates := self.height_rates:
            rows = [
                [x, *(f"{self.worst_bright(x, rate):.3f}" for rate in rates)] for x in self.curves
            ]
            lines += [
                f"\nthe worst efficiency for pulses of {BRIGHT[0]} to {BRIGHT[1]} noise RMS",
                format_table(rows, ["trigger", *(f"at {rate:g}" for rate in rates)]),
            ]
        if self.denoising:
            rows = [[name, *(f"{x:.3f}" for x in found)] for name, found in self.denoising.items()]
            header = ["denoiser", "peak over the true one", "squared error over that of zeros"]
            lines += [f"\npulses above an SNR of {CLEAR_SNR:g}", format_table(rows, header)]
        lines += [
            f"a false-positive rate of {rate:g} needs {LEAST_PASSING / rate:,.0f} background traces"
            for rate in RATES
            if rate not in self.rates
        ]
        return "\n".join(lines)


def _at_heights(sample: Sample) -> Counts:
    """Some of the sample's signal traces, with their pulses scaled to each of `HEIGHTS` in turn."""
    rows = slice(None, None, -(-len(sample.signal) // _PULSES_A_HEIGHT))
    pulses = sample.pulses[rows].astype(np.float32)
    factors = np.divide.outer(np.array(HEIGHTS, np.float32), np.sqrt(sample.snr[rows]))[..., None]
    return band.digitise(sample.signal[rows] + (factors - 1) * pulses).reshape(-1, SAMPLES)


def _denoising(trigger: Trigger, sample: Sample) -> dict[str, Denoising]:
    """The Wiener filter is given the very pulses on which it is judged, which favours it."""
    rows = np.flatnonzero(sample.snr > CLEAR_SNR)[:_PULSES_TO_DENOISE]
    if not len(rows) or not trigger.network.denoiser:
        return {}
    traces, true = sample.signal[rows], sample.pulses[rows].astype(np.float32)
    return {
        trigger.use: Denoising.of(trigger.denoise(traces, sample.noise_rms, check=False), true),
        "Wiener filter": Denoising.of(traces @ wiener_filter(sample.covariance, true), true),
    }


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
    scaled = _at_heights(sample)
    heights = {name: score(scaled).reshape(len(HEIGHTS), -1) for name, score in scorers.items()}
    sizes = len(sample.background), len(sample.signal)
    return Evaluation(curves, signal, *sizes, heights, _denoising(trigger, sample))
