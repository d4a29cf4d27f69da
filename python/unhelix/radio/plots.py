"""The plots of `unhelix radio evaluate`."""

from collections.abc import Sequence
from pathlib import Path

import hist
import numpy as np
from hist.intervals import clopper_pearson_interval
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unhelix.radio.band import RATE, SAMPLES
from unhelix.radio.evaluation import HEIGHTS, Evaluation
from unhelix.radio.generator import SNR_RANGE
from unhelix.radio.samples import Sample
from unhelix.radio.trigger import Trigger

EXAMPLE_SNRS = (1.0, 3.0, 10.0)
FILES = ("roc.png", "efficiency.png", "denoised.png", "heights.png")
_STAMP = {"Software": "unhelix"}


def _label(name: str) -> str:
    return {"float": "hybrid, unquantised", "classifier": "classifier alone"}.get(name, name)


def plot_roc(result: Evaluation, *, ax: Axes) -> None:
    for name, roc in result.curves.items():
        rates = np.geomspace(result.lowest_rate, 1, 60)
        value, low, high = np.transpose([roc.efficiency_estimate(rate) for rate in rates])
        area = result.estimates[name]["AUC"].value
        (line,) = ax.plot(rates, value, label=f"{_label(name)}, AUC {area:.3f}")
        ax.fill_between(rates, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.set(xscale="log", xlabel="False-positive rate", ylabel="Efficiency", ylim=(0, 1))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def plot_efficiency(result: Evaluation, sample: Sample, rate: float, *, ax: Axes) -> None:
    axis = hist.axis.Regular(12, *SNR_RANGE, transform=hist.axis.transform.log)
    total = hist.Hist(axis).fill(sample.snr).values()
    filled = total > 0
    for name, roc in result.curves.items():
        passing = result.signal_scores[name] > roc.threshold(rate)
        passed = hist.Hist(axis).fill(sample.snr[passing]).values()
        value = passed[filled] / total[filled]
        errors = np.abs(clopper_pearson_interval(passed[filled], total[filled], 0.95) - value)
        ax.errorbar(axis.centers[filled], value, errors, marker=".", label=_label(name))
    ax.set(xscale="log", xlabel="SNR", ylabel="Efficiency", ylim=(-0.02, 1.02))
    ax.set_title(f"False-positive rate {rate:g}")
    ax.legend()


def plot_heights(result: Evaluation, rate: float, *, ax: Axes) -> None:
    for name, scores in result.height_scores.items():
        value, total = result.by_height(name, rate), np.full(len(HEIGHTS), scores.shape[1])
        errors = np.abs(clopper_pearson_interval(np.rint(value * total), total, 0.95) - value)
        ax.errorbar(HEIGHTS, value, errors, marker=".", label=_label(name))
    ax.set(xscale="log", xlabel="Pulse height [noise RMS]", ylabel="Efficiency", ylim=(-0.02, 1.02))
    ax.set_title(f"False-positive rate {rate:g}")


def plot_examples(trigger: Trigger, sample: Sample, *, axes: Sequence[Axes]) -> None:
    """The signal traces nearest to `EXAMPLE_SNRS`, then the first background trace."""
    chosen = [np.abs(sample.snr - snr).argmin() for snr in EXAMPLE_SNRS]
    traces = np.concatenate([sample.signal[chosen], sample.background[:1]])
    pulses = [*sample.pulses[chosen], np.zeros(SAMPLES)]
    titles = [*(f"SNR {snr:.1f}" for snr in sample.snr[chosen]), "Background"]
    denoised = trigger.denoise(traces, sample.noise_rms, check=False)
    time = np.arange(SAMPLES) * 1e3 / RATE
    for i, ax in enumerate(axes):
        ax.plot(time, traces[i], color="0.75", label="trace")
        ax.plot(time, pulses[i], label="true pulse")
        ax.plot(time, denoised[i], label="denoised")
        ax.set(ylabel="ADC counts", title=titles[i])
    axes[-1].set_xlabel("Time [ns]")
    axes[-1].legend(ncols=3)


def save_all(result: Evaluation, trigger: Trigger, sample: Sample, folder: Path) -> None:
    figure = Figure((9, 4.5), layout="constrained")
    plot_roc(result, ax=figure.subplots())
    figure.savefig(folder / FILES[0], metadata=_STAMP)

    rates = result.rates or [result.lowest_rate]
    figure = Figure((5.5 * len(rates), 4.5), layout="constrained")
    for rate, ax in zip(rates, figure.subplots(1, len(rates), squeeze=False)[0], strict=True):
        plot_efficiency(result, sample, rate, ax=ax)
    figure.savefig(folder / FILES[1], metadata=_STAMP)

    figure = Figure((8, 8), layout="constrained")
    plot_examples(trigger, sample, axes=list(figure.subplots(len(EXAMPLE_SNRS) + 1, sharex=True)))
    figure.savefig(folder / FILES[2], metadata=_STAMP)

    rates = result.height_rates or [result.lowest_rate]
    figure = Figure((4.2 * len(rates) + 2.4, 4.2), layout="constrained")
    for rate, ax in zip(rates, figure.subplots(1, len(rates), squeeze=False)[0], strict=True):
        plot_heights(result, rate, ax=ax)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(folder / FILES[3], metadata=_STAMP)
