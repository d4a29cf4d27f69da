"""What vertices add to the histograms, summary and report of `unhelix run` and `unhelix find`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.validation.histograms import Histograms, centre_and_width
from unhelix.validation.matching import LEAST_DISPLACED
from unhelix.validation.plots import Axes, plot_counts, plot_density, plot_rate
from unhelix.validation.report import Plot, Section
from unhelix.vertexing.histograms import (
    HEAVY_FLAVOUR,
    LONG_LIVED,
    PEAKS,
    Particles,
    fill_collisions,
    fill_decays,
)
from unhelix.vertexing.masses import KNOWN_DECAYS
from unhelix.vertexing.matching import MATCH_DISTANCE
from unhelix.vertexing.vertices import Vertices

_KINDS = {name: shown for name, shown, _ in PEAKS.values()} | {
    HEAVY_FLAVOUR: "charm and beauty",
    LONG_LIVED: "long-lived particles",
    "decay": "all true vertices",
}


def fill(
    histograms: Histograms,
    collisions: Vertices,
    decays: Vertices | None,
    track_particle: NDArray[Any],
    particles: Particles,
    min_pt: float,
    min_hits: int = LEAST_DISPLACED,
) -> None:
    """Add one event, given for each track the row of its particle or -1."""
    fill_collisions(histograms, collisions, track_particle, particles)
    if decays is not None:
        fill_decays(histograms, decays, track_particle, particles, min_pt, min_hits)


def places(collisions: Vertices | None, decays: Vertices | None) -> dict[str, NDArray[Any]]:
    """What `with_vertices` needs of one event."""
    found = {"collision_places": collisions, "decay_places": decays}
    return {name: each.positions for name, each in found.items() if each is not None}


def with_vertices(picture: Section, shown: Mapping[str, NDArray[Any]]) -> Section:
    """The picture of an event, with its vertices in the views along the beam and from the side."""
    if "collision_places" not in shown:
        return picture
    collisions = shown["collision_places"]
    marks = {
        "decays": (shown.get("decay_places", collisions[:0]), "o", "C1", 3),
        "collisions": (collisions[1:], "|", "black", 6),
        "hardest collision": (collisions[:1], "*", "C3", 9),
    }

    def draw(plot: Plot, side: bool, ax: Axes) -> None:
        plot.draw(ax)
        for label, (positions, marker, colour, size) in marks.items():
            x, y, z = positions.T
            if len(x):
                at = (z, np.hypot(x, y)) if side else (x, y)
                ax.plot(*at, marker, color=colour, markersize=size, label=label, zorder=3)
        if side and len(collisions):
            ax.legend(loc="upper right")

    along, beside, *others = picture.plots
    assert isinstance(along, Plot)
    assert isinstance(beside, Plot)
    views = [replace(plot, draw=partial(draw, plot, plot is beside)) for plot in (along, beside)]
    return replace(picture, plots=[*views, *others])


def _per_event(histograms: Histograms, name: str) -> float:
    return histograms.total(name) / max(histograms.total("vertex_events"), 1)


def _width(histograms: Histograms, name: str) -> float | None:
    if name not in histograms:
        return None
    found = centre_and_width(histograms[name].values(flow=True), histograms[name].axes[0].edges)
    return found[1] if found else None


def _kinds(histograms: Histograms) -> dict[str, str]:
    """The kinds of true decay that there were."""
    return {
        k: shown for k, shown in _KINDS.items() if histograms.total(f"{k}_efficiency_vs_r_total")
    }


def summary(histograms: Histograms) -> dict[str, Any]:
    """A figure that needs truth, or more vertices than there were, is None."""
    if "collision_tracks" not in histograms:
        return {}
    figures: dict[str, Any] = {
        "collisions_per_event": _per_event(histograms, "collision_tracks"),
        "collision_efficiency": histograms.rate("collision_efficiency_vs_tracks").value,
        "collision_fake_rate": histograms.rate("collision_fake_rate_vs_tracks").value,
        "hard_collision_first": histograms.rate("hard_first_vs_tracks").value,
        "z_resolution_um": _width(histograms, "collision_residual_z"),
        "z_pull_width": _width(histograms, "collision_pull_z"),
    }
    if "decay_mass" in histograms:
        figures["decays_per_event"] = _per_event(histograms, "decays")
        figures["decay_fake_rate"] = histograms.rate("decay_fake_rate_vs_r").value
        for kind in _kinds(histograms):
            figures[f"{kind}_efficiency"] = histograms.rate(f"{kind}_efficiency_vs_r").value
    return {"vertices": figures}


def headline(figures: Mapping[str, Any]) -> dict[str, str]:
    """The lines that a command prints, of figures that include a `summary`."""
    found = figures.get("vertices", {})
    names = (name for name in ("collisions_per_event", "decays_per_event") if name in found)
    lines = {name.replace("_", " "): f"{found[name]:.1f}" for name in names}
    if (first := found.get("hard_collision_first")) is not None:
        lines["hard collision comes first"] = f"{first:.1%}"
    return lines


def _drawn(plot: Callable[..., Axes], *arguments: Any, **style: Any) -> Callable[[Axes], Axes]:
    return lambda ax: plot(*arguments, ax=ax, **style)


def _collision_section(histograms: Histograms) -> Section:
    table: dict[str, object] = {"per event": f"{_per_event(histograms, 'collision_tracks'):.1f}"}
    plots = [Plot("Tracks of each collision.", _drawn(plot_counts, histograms, "collision_tracks"))]
    text = "Collisions are found among the tracks that pass through the beam."
    if histograms.total("collision_efficiency_vs_tracks_total"):
        text += (
            " A true one counts if two of its tracks were found, and is matched by one vertex "
            f"within {MATCH_DISTANCE} mm along the beam. Any other vertex is a fake."
        )
        table["efficiency"] = histograms.rate("collision_efficiency_vs_tracks")
        table["fakes"] = histograms.rate("collision_fake_rate_vs_tracks")
        if histograms.total("hard_first_vs_tracks_total"):
            table["the hard collision comes first"] = histograms.rate("hard_first_vs_tracks")
        if (width := _width(histograms, "collision_residual_z")) is not None:
            table["resolution in z"] = f"{width:.0f} µm"
        plots += [
            Plot(
                "Efficiency, against the found tracks of the true collision.",
                _drawn(plot_rate, histograms, "collision_efficiency_vs_tracks"),
            ),
            Plot("Pulls along the beam.", _drawn(plot_counts, histograms, "collision_pull_z")),
        ]
    return Section("Collisions", text, plots, table)


def _plot_peak(histograms: Histograms, pdg: int, ax: Axes) -> None:
    plot_counts(histograms, f"decay_mass_{PEAKS[pdg][0]}", ax=ax)
    ax.axvline(KNOWN_DECAYS[pdg][1], color="C1", linewidth=1, linestyle=":")
    edges = PEAKS[pdg][2].edges
    ax.set(xlim=(edges[0], edges[-1]), ylim=(0, max(ax.get_ylim()[1], 1)))


def plot_decay_efficiency(histograms: Histograms, ax: Axes) -> None:
    """The share of each kind of true decay that is found, against its radius."""
    for kind, shown in _kinds(histograms).items():
        name = f"{kind}_efficiency_vs_r"
        plot_rate(histograms, name, ax=ax, ylabel="efficiency [%]", label=shown)
    ax.set_ylim(0, 102)


def _decay_section(histograms: Histograms) -> Section:
    table: dict[str, object] = {"per event": f"{_per_event(histograms, 'decays'):.1f}"}
    plots = []
    for pdg, (name, shown, _) in PEAKS.items():
        table[f"{shown} per event"] = f"{_per_event(histograms, f'decays_{name}'):.1f}"
        caption = f"{shown}: neutral pairs that point back to the beam."
        plots.append(Plot(caption, partial(_plot_peak, histograms, pdg)))
    plots += [
        Plot("The mass of every decay.", _drawn(plot_counts, histograms, "decay_mass")),
        Plot(
            "Mass against the number of tracks. Searches for long-lived particles look in the "
            "upper right, beyond 5 tracks and 10 GeV.",
            _drawn(plot_density, histograms, "decay_mass_vs_tracks", cmap="viridis"),
        ),
        Plot(
            "Where the decays lie. Conversions trace the material.",
            _drawn(plot_density, histograms, "decay_map", cmap="viridis"),
        ),
    ]
    text = "Decays are found among the tracks that miss the beam or start late."
    if kinds := _kinds(histograms):
        text += (
            " A true decay counts if two daughters are above the minimum pT, within |eta| < 3 and "
            "left enough hits. A cascade through charm and beauty counts as one decay. It is "
            "found if most tracks of a vertex are its daughters."
        )
        for kind, shown in kinds.items():
            table[f"efficiency, {shown}"] = histograms.rate(f"{kind}_efficiency_vs_r")
        table["fakes"] = histograms.rate("decay_fake_rate_vs_r")
        caption = "Efficiency for whole decays, against their radius."
        plots.append(Plot(caption, partial(plot_decay_efficiency, histograms)))
    return Section("Decays", text, plots, table)


def sections(histograms: Histograms) -> list[Section]:
    """A section on collisions, and one on decays if they were looked for."""
    if "collision_tracks" not in histograms:
        return []
    decays = [_decay_section(histograms)] if "decay_mass" in histograms else []
    return [_collision_section(histograms), *decays]
