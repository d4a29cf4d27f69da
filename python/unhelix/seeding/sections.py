"""The standard sections of a report."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.seeding.display import EventView, plot_event, plot_helix, plot_unraveled
from unhelix.seeding.histograms import PULLS, QUALITY, Columns, tracking_summary
from unhelix.seeding.trial import plot_trial
from unhelix.validation.histograms import Histograms
from unhelix.validation.matching import MAX_ETA
from unhelix.validation.plots import Axes, log_scale, plot_counts, plot_rate, plot_width
from unhelix.validation.report import Plot, Section

_VARIABLES = {"eta": "η", "pt": "pT", "phi": "φ", "radius": "production radius", "d0": "|d0|"}
_RESOLUTIONS = {"pt": ("pT", 100, "%"), "d0": ("d0", 1000, " µm"), "z0": ("z0", 1000, " µm")}
#: Fewer tracks of the wrong charge show no trend, and are given as a total.
_WRONG_FOR_PLOTS = 10


def rate_plots(
    histograms: Histograms,
    caption: str,
    curves: Mapping[str, str],
    variables: tuple[str, ...] = ("eta", "pt", "phi"),
    ylabel: str | None = None,
) -> list[Plot]:
    """One plot per variable of the rates `curves`, given as {name before `_vs_`: legend}."""

    def draw(variable: str, ax: Axes) -> None:
        for name, label in curves.items():
            plot_rate(histograms, f"{name}_vs_{variable}", ax=ax, ylabel=ylabel, label=label)

    return [
        Plot(f"{caption} against {_VARIABLES[variable]}", partial(draw, variable))
        for variable in variables
        if all(f"{name}_vs_{variable}_total" in histograms for name in curves)
        and any(histograms[f"{name}_vs_{variable}_total"].values().any() for name in curves)
    ]


def resolution_table(summary: Mapping[str, Any]) -> dict[str, str]:
    """The main resolutions and biases of a `tracking_summary`, for reading."""
    return {
        f"{label} resolution": f"{scale * summary['resolution'][name]:.3g}{unit}, "
        f"with a bias of {scale * summary['bias'][name]:+.2g}{unit}"
        for name, (label, scale, unit) in _RESOLUTIONS.items()
        if name in summary.get("resolution", ())
    }


def _counts(histograms: Histograms, name: str, ax: Axes) -> None:
    plot_counts(histograms, name, ax=ax).locator_params("x", integer=True, min_n_ticks=1)


def quality_plots(histograms: Histograms) -> list[Plot]:
    """Of what `fill_quality` filled."""
    return [
        Plot(f"Tracks by {along.label}", partial(_counts, histograms, name))
        for name, along in QUALITY.items()
        if histograms.total(name)
    ]


def _fit_section(histograms: Histograms, pt_threshold: float) -> Section:
    summary = tracking_summary(histograms)

    def momentum(variable: str, ax: Axes) -> None:
        plot_width(histograms, f"residual_pt_vs_{variable}", ax=ax).set_ylim(bottom=0)

    def impact(variable: str, ax: Axes) -> None:
        for name in ("d0", "z0"):
            plot_width(histograms, f"residual_{name}_vs_{variable}", ax=ax, label=name)
        ax.set_ylabel("width of fitted - true [mm]")
        if ax.dataLim.y1 > 0:  # they vary a hundredfold
            log_scale(ax, "y")

    def pulls(ax: Axes) -> None:
        for name, width in summary["pull_width"].items():
            counts, label = histograms[f"pull_{name}"], PULLS[name].label.split()[-1]
            ax.plot(
                counts.axes[0].centers,
                counts.values(),
                ds="steps-mid",
                lw=1,
                label=f"{label}: {width:.2f}",
            )
        ax.set(
            xlabel="(fitted - true) / uncertainty", ylabel="entries", xlim=(-5, 5), ylim=(0, None)
        )
        ax.legend(fontsize="small", loc="upper right")

    plots = [
        Plot(f"{label} resolution against {_VARIABLES[variable]}", partial(draw, variable))
        for name, label, draw in (("pt", "pT", momentum), ("d0", "d0 and z0", impact))
        for variable in ("eta", "pt")
        if histograms.total(f"residual_{name}_vs_pt")
    ]
    if summary["pull_width"]:
        plots.append(Plot("Pulls, with their widths", pulls))
    text = (
        "Matched tracks against their particles, at the point nearest the beam. A width is half "
        "the central 68%, and a bias the median. "
        f"Particles are above {pt_threshold:g} GeV, except against pT."
    )
    return Section("Resolution", text, plots, resolution_table(summary))


def tracking_sections(
    histograms: Histograms,
    pt_threshold: float = 1.0,
    *,
    stages: Mapping[str, str] | None = None,
    displaced: bool = False,
    max_eta: float = MAX_ETA,
) -> list[Section]:
    """Show what `fill_tracking` filled. `stages` overlays efficiencies, as {prefix: legend}."""
    curves = {f"{prefix}efficiency": label for prefix, label in (stages or {"": ""}).items()}
    variables = ("eta", "pt", "phi", *(("radius", "d0") if displaced else ()))
    wrong = {"fake_rate": "fakes", "duplicate_rate": "duplicates"}
    sections = [
        Section(
            "Efficiency",
            f"The share found of the particles with |η| < {max_eta:.2g} that left enough hits, "
            f"above {pt_threshold:g} GeV except against pT. "
            "Bars are 68% Clopper-Pearson intervals.",
            rate_plots(histograms, "Efficiency", curves, variables, "efficiency [%]"),
            {
                label or "efficiency": histograms.rate(f"{name}_vs_eta")
                for name, label in curves.items()
            },
        ),
        Section(
            "Fakes and duplicates",
            "Shares of all tracks, against their reconstructed parameters.",
            rate_plots(histograms, "Rates", wrong, ylabel="share of tracks [%]"),
            {label: histograms.rate(f"{name}_vs_eta") for name, label in wrong.items()},
        ),
    ]
    plots, table = quality_plots(histograms), {}
    if histograms.total("wrong_charge_vs_pt_total"):
        if histograms.total("wrong_charge_vs_pt_passed") >= _WRONG_FOR_PLOTS:
            plots += rate_plots(histograms, "Wrong charge", {"wrong_charge": ""}, ("eta", "pt"))
        table = {"wrong charge": histograms.rate("wrong_charge_vs_eta")}
    if plots:
        text = "A hole is a layer that a track crosses, between its hits, without one."
        sections.append(Section("Track quality", text, plots, table))
    if histograms.total("residual_d0_vs_pt"):
        sections.append(_fit_section(histograms, pt_threshold))
    return sections


def timing_section(seconds: Mapping[str, float], n_events: int) -> Section:
    """Show the time per event of each stage, from its total in `seconds`."""
    times = {stage: 1000 * total / max(n_events, 1) for stage, total in seconds.items()}

    def draw(ax: Axes) -> None:
        bars = ax.barh(list(times), list(times.values()))
        ax.bar_label(bars, fmt="{:.1f}", padding=3)
        ax.set(xlabel="time per event [ms]", ylim=(len(times) - 0.4, -0.6))
        ax.margins(x=0.12)

    plot = Plot("Time per stage", draw, (8.6, 0.9 + 0.22 * len(times)), left=2.9)
    return Section("Time", plots=[plot], table={"all stages": f"{sum(times.values()):.0f} ms"})


def event_section(
    x: NDArray[Any],
    y: NDArray[Any],
    z: NDArray[Any],
    offsets: NDArray[Any],
    hits: NDArray[Any],
    tracks: Columns,
    field: float,
    number: int = 0,
) -> Section:
    """Show one event and, unless `field` is 0, one of its helices before and after unraveling."""
    event = EventView(x, y, z, np.asarray(offsets, dtype=np.int64), hits, tracks, field)
    plots = [
        Plot("Along the beam", partial(plot_event, event, "xy"), (4.5, 4.3)),
        Plot("From the side", partial(plot_event, event, "zr"), (8.4, 4.3)),
    ]
    if field and (track := event.showpiece()) is not None:
        pt, eta = tracks["pt"][track], tracks["eta"][track]
        plots += [
            Plot(
                f"Before unraveling: a helix with pT = {pt:.2f} GeV and η = {eta:.2f}",
                partial(plot_helix, event, track),
                (4.5, 4.3),
            ),
            Plot(
                "After: each hit is turned about the helix axis by an angle in proportion to z. "
                "The helix becomes a peak",
                partial(plot_unraveled, event, track),
                (4.5, 4.3),
            ),
            Plot(
                "The scan's trial at that helix: the event's hits in a narrow cell of η and z0, "
                "each turned back about the beam. The track is the red peak",
                partial(plot_trial, event, track),
                (8.6, 2.4),
            ),
        ]
    text = f"{len(x)} space points and {len(offsets) - 1} track candidates. {event.legend()}"
    return Section(f"Event {number}", text, plots)
