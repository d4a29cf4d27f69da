"""Plots of a run that was reconstructed with and without the cluster filter."""

from collections.abc import Mapping

import numpy as np

from unhelix.species import PDG_CODES
from unhelix.validation.histograms import Histograms
from unhelix.validation.plots import Axes, plot_rate

#: Each species' PDG code, and the momenta in GeV at which dE/dx can tell it.
IDENTIFIED = {
    "kaon": (PDG_CODES["kaon"], (0.3, 0.8)),
    "proton": (PDG_CODES["proton"], (0.3, 1.4)),
}
_LABELS = {"unfiltered": "without filter", "filtered": "with filter"}


def plot_volume(histograms: Histograms, ax: Axes) -> None:
    """Pixel clusters in an event on each layer, before and after the filter."""
    events = max(histograms.total("events"), 1)
    dropped, total = (
        histograms[f"filter_dropped_vs_layer_{n}"].values() for n in ("passed", "total")
    )
    places = np.roll(np.arange(len(total)), 1)  # the end caps come last
    for side, shift, counts in (("unfiltered", -0.2, total), ("filtered", 0.2, total - dropped)):
        error = np.sqrt(np.abs(counts)) / events
        bars = ax.bar(places + shift, counts / events, 0.4, yerr=error, label=_LABELS[side])
    losses = zip(dropped, total, strict=True)
    ax.bar_label(bars, [f"-{d / n:.0%}" if d else "" for d, n in losses], fontsize="x-small")
    ax.set_xticks(places, ["end caps", *(f"layer {n}" for n in range(1, len(total)))])
    ax.set_ylabel("pixel clusters per event")
    ax.legend()


def plot_efficiency(histograms: Histograms, ax: Axes, name: str = "efficiency") -> None:
    """Tracking efficiency against true pT."""
    for side, label in _LABELS.items():
        plot_rate(histograms, f"{side}_{name}_vs_pt", ax=ax, ylabel="efficiency [%]", label=label)


def plot_times(times: Mapping[str, Mapping[str, float]], ax: Axes) -> None:
    """Seconds per event, given by side and then by stage."""
    stages = list(times["filtered"])
    places = np.arange(len(stages))
    for (side, label), shift in zip(_LABELS.items(), (-0.2, 0.2), strict=True):
        ax.barh(places + shift, [1000 * times[side].get(s, 0) for s in stages], 0.4, label=label)
    ax.set_yticks(places, stages)
    ax.invert_yaxis()
    ax.set_xlabel("CPU time per event [ms]")
    ax.legend()


def plot_identification(histograms: Histograms, ax: Axes) -> None:
    """The share of kaons and of protons that are found and identified, against momentum."""
    for species, marker in zip(IDENTIFIED, "os", strict=True):
        for colour, (side, label) in enumerate(_LABELS.items()):
            style = {"fmt": f"C{colour}{marker}", "label": f"{species}s, {label}"}
            if species == "kaon":
                style["markerfacecolor"] = "white"
            plot_rate(
                histograms, f"{side}_{species}s_vs_p", ax=ax, ylabel="identified [%]", **style
            )
    ax.set(xlim=(0.3, 1.4), ylim=(0, 145), yticks=range(0, 101, 20))
    ax.legend(ncols=2, fontsize="x-small", loc="upper center")
