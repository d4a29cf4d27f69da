"""How well tracks of timed hits measure the time of their collision."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from unhelix.validation.histograms import Histograms, axis, centre_and_width
from unhelix.validation.plots import Axes, plot_counts
from unhelix.validation.report import Plot, Section

if TYPE_CHECKING:
    from unhelix.acts.chain.readout import Event

#: Its bins widen away from zero, since the hits' resolution may be anything from 1 ps to 25 ns.
RESIDUAL = axis("Δt0 [ns]", 5e-4 * np.sinh(np.linspace(-12, 12, 241)))
PULL = axis("pull of t0", np.linspace(-6, 6, 121))


def fill(histograms: Histograms, event: "Event", pt_threshold: float) -> None:
    """Add the tracks of particles that start at their collision, and so have its time."""
    particles, row = event.particles, event.tracks["particle"]
    prompt = (particles["parent_pdg"] == 0) & ~particles["displaced"]
    used = np.append(prompt & (particles["pt"] > pt_threshold), False)[row]
    residual = event.tracks["t0"][used] - particles["vt"][row[used]]
    histograms.fill("residual_t0", (RESIDUAL, residual))
    histograms.fill("pull_t0", (PULL, residual / event.tracks["sigma_t0"][used]))


def add_to_summary(histograms: Histograms, figures: dict[str, Any]) -> None:
    """Put t0 beside the other parameters in `resolution`, `bias` and `pull_width`."""
    if found := centre_and_width(
        histograms["residual_t0"].values(flow=True), np.array(RESIDUAL.edges)
    ):
        figures.setdefault("bias", {})["t0"], figures.setdefault("resolution", {})["t0"] = found
    if found := centre_and_width(histograms["pull_t0"].values(flow=True), np.array(PULL.edges)):
        figures.setdefault("pull_width", {})["t0"] = found[1]


def headline(figures: Mapping[str, Any]) -> dict[str, str]:
    if (width := figures.get("resolution", {}).get("t0")) is None:
        return {}
    bias = 1000 * figures["bias"]["t0"]
    return {"t0 resolution": f"{1000 * width:.3g} ps, with a bias of {bias:+.2g} ps"}


def section(histograms: Histograms, figures: Mapping[str, Any]) -> Section:
    def pulls(ax: Axes) -> None:
        plot_counts(histograms, "pull_t0", ax=ax)

    plot = Plot("The fitted minus the true time of prompt tracks, over its uncertainty", pulls)
    return Section("Time of the tracks", plots=[plot], table=headline(figures))
