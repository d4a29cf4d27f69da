"""The report on hits that have no truth: the tracks' spectra, and how each layer takes part."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from unhelix.detectors import Detector
from unhelix.seeding.histograms import SPECTRA
from unhelix.seeding.sections import event_section, quality_plots
from unhelix.studies.find.checks import Sample
from unhelix.validation.histograms import Histograms
from unhelix.validation.plots import Axes, log_scale, plot_counts
from unhelix.validation.report import Plot, Section

_WIDE = (8.6, 3.1)


def sections(
    histograms: Histograms, check: Mapping[str, Any], detector: Detector, sample: Sample
) -> list[Section]:
    """`check` is the summary's `self_check`, which was made on the events of `sample`."""
    plots = [
        Plot(f"Tracks by {along.label}", partial(_spectrum, histograms, name))
        for name, along in SPECTRA.items()
        if histograms.total(f"track_{name}")
    ]
    text = (
        "All tracks, at their closest approach to the beam. A bin holds a count, whatever its "
        "width. A hole is a layer that a track crosses, between its hits, without one."
    )
    found = [Section("Spectra", text, plots + quality_plots(histograms))]
    if not check["tracks"]:
        return found
    event, tracks = next(pair for pair in sample if len(pair[1]))
    columns = {name: getattr(tracks, name) for name in ("pt", "eta", "phi", "d0", "charge")}
    points = event.x, event.y, event.z
    picture = event_section(*points, tracks.offsets, tracks.hits, columns, 0, event.event_id)
    return [*found, _layer_section(check, detector), picture]


def _spectrum(histograms: Histograms, name: str, ax: Axes) -> None:
    plot_counts(histograms, f"track_{name}", ax=ax).set_ylabel("tracks")


def _layer_section(check: Mapping[str, Any], detector: Detector) -> Section:
    layers = detector.layers
    order = sorted(range(len(layers)), key=lambda i: (layers[i].shape, layers[i].position))
    labels = [f"{'rz'[layers[i].shape == 'disc']} {layers[i].position:.0f}" for i in order]
    table = {name: np.array(each, float)[order] for name, each in check["layers"].items()}

    def by_layer(curves: Mapping[str, str], ylabel: str, level: float | None, ax: Axes) -> None:
        for (name, label), marker in zip(curves.items(), "os", strict=False):
            values = (
                table[name] if level is not None else np.where(table[name], table[name], np.nan)
            )
            ax.plot(values, marker, markersize=4, label=label)
        if level is not None:
            ax.axhline(level, color="grey", linewidth=1, zorder=1)
        elif any((table[name] > 0).any() for name in curves):
            log_scale(ax, "y")
        _label_layers(ax, labels)
        ax.set_ylabel(ylabel)
        ax.legend(fontsize="small")

    def both(name: str) -> dict[str, str]:
        return {f"{name}_u": "u, in azimuth", f"{name}_v": "v, along z or r"}

    counts = {"hits": "all", "hits_on_tracks": "on tracks"}
    drawn = {
        "Hits of each layer": (counts, "hits", None),
        "Width of the residuals": (both("width"), "width [mm]", None),
        "Width of the pulls, which is 1 where the errors are right": (both("pull"), "width", 1),
        "Median residual in azimuth, which is 0 unless a layer has turned": (
            {"median_u": "u"},
            "median [mm]",
            0,
        ),
    }
    plots = [Plot(text, partial(by_layer, *each), _WIDE) for text, each in drawn.items()]
    text = (
        f"From the first {check['events']} of the events. A layer is named by its r (barrel) or z "
        "(disc) in mm. A residual is the distance of a hit from its track as fitted without that "
        "hit, and a pull is that distance over its uncertainty. A width is half the central 68%."
    )
    return Section("Layers", text, plots)


def _label_layers(ax: Axes, labels: Sequence[str]) -> None:
    step = 1 + len(labels) // 64
    shown = [label.replace(" ", "\n") if len(labels) < 18 else label for label in labels[::step]]
    style: dict[str, Any] = {} if len(labels) < 18 else {"rotation": 90, "fontsize": 7}
    ax.set_xticks(range(0, len(labels), step), shown, **style)
    ax.set_xlim(-0.7, len(labels) - 0.3)
