"""What the cluster filter adds to the histograms, summary and report of `unhelix run`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from unhelix.errors import InputError
from unhelix.pixelfilter import run_plots
from unhelix.pixelfilter.placement import ODD_LAYERS
from unhelix.pixelfilter.spectrum import SIGNAL_PT
from unhelix.validation import (
    LEAST_DISPLACED,
    LEAST_MEASUREMENTS,
    Histograms,
    Matching,
    Rate,
    axis,
    reconstructable,
)
from unhelix.validation.histograms import MOMENTUM_STEPS, PT
from unhelix.validation.report import Plot, Section

LAYER = axis("pixel barrel layer (0: end caps)", np.arange(len(ODD_LAYERS) + 2) - 0.5)
DEDX_HITS = axis("hits with dE/dx on a track", np.arange(12) - 0.5)
#: mm from the beam line, beyond which a particle counts as displaced.
DISPLACED_RADIUS = 2.0
#: Each of the two reconstructions keeps a set of histograms of its own.
SIDES = ("filtered", "unfiltered")
#: The stages that are no part of tracking.
_OTHER_STAGES = frozenset(
    ("Pythia", "event source", "FATRAS", "digitisation", "ClusterCharge", "DedxPid")
) | {"decays and noise", "truth matching", "read-out", "validation"}


def _from_beam(particles: Any) -> Any:
    """How far in mm each particle starts from the beam line, where most of them start."""
    x, y = (particles[name] for name in ("vx", "vy"))
    usual = ~particles["displaced"]
    return np.hypot(x - np.median(x[usual]), y - np.median(y[usual])) if usual.any() else 0 * x


def fill(histograms: Histograms, event: Any) -> None:
    decisions, unfiltered = event.filter, event.unfiltered
    if decisions is None or unfiltered is None:
        raise InputError("this event was reconstructed without the filter")
    layer, dropped = decisions["layer"], ~decisions["kept"]
    histograms.fill_rate("filter_dropped_vs_layer", (LAYER, layer), dropped)
    histograms.count("filter_pixels", int(decisions["size"].sum()))
    histograms.count("filter_pixels_dropped", int(decisions["size"][dropped].sum()))
    tracked = np.isin(decisions["measurement"], unfiltered.track_measurements)
    for kind, rows in {"tracked": tracked, "untracked": ~tracked}.items():
        histograms.fill_rate(f"filter_{kind}_dropped_vs_layer", (LAYER, layer[rows]), dropped[rows])

    particles = event.particles
    wanted = reconstructable(particles["eta"], particles["n_measurements"], LEAST_MEASUREMENTS)
    # The filter takes particles to come from the beam line, so it treats the others worse.
    away = (
        particles["displaced"] | particles["strange"] | (_from_beam(particles) > DISPLACED_RADIUS)
    )
    long_enough = unfiltered.particles["n_space_points"]
    prompt = wanted & ~away
    displaced = away & reconstructable(particles["eta"], long_enough, LEAST_DISPLACED)
    for side, each in zip(SIDES, (event, unfiltered), strict=True):
        found = Matching.from_particles(each.tracks["particle"], len(wanted)).found
        for name, rows in {"efficiency": prompt, "displaced_efficiency": displaced}.items():
            histograms.fill_rate(f"{side}_{name}_vs_pt", (PT, particles["pt"][rows]), found[rows])
        histograms.fill_rate(
            f"{side}_fake_rate_vs_pt", (PT, each.tracks["pt"]), each.tracks["particle"] < 0
        )
        if "dedx_hits" in each.tracks:
            _fill_identification(histograms, side, each)


def _fill_identification(histograms: Histograms, side: str, event: Any) -> None:
    tracks, particles = event.tracks, event.particles
    histograms.fill(f"{side}_dedx_hits", (DEDX_HITS, tracks["dedx_hits"]))
    # Counted among the particles, so that a track that is lost is a loss to identification too.
    wanted = reconstructable(particles["eta"], particles["n_measurements"], LEAST_MEASUREMENTS)
    p = particles["pt"] * np.cosh(particles["eta"])
    for species, (code, reach) in run_plots.IDENTIFIED.items():
        tagged = np.nan_to_num(tracks[f"prob_{species}"]) > 0.5
        identified = Matching.from_particles(tracks["particle"][tagged], len(p)).found
        rows = wanted & (np.abs(particles["pdg"]) == code) & (p > reach[0]) & (p < reach[1])
        histograms.fill_rate(f"{side}_{species}s_vs_p", (MOMENTUM_STEPS, p[rows]), identified[rows])


def _efficiency(histograms: Histograms, side: str, above: float) -> Rate:
    return histograms.rate(f"{side}_efficiency_vs_pt", slice(PT.edges.index(above) + 1, None))


def _rates(histograms: Histograms, side: str) -> dict[str, Rate]:
    rates = {
        f"efficiency above {pt:g} GeV": _efficiency(histograms, side, pt)
        for pt in (SIGNAL_PT, 1.0, 0.3)
    }
    if (rate := histograms.rate(f"{side}_displaced_efficiency_vs_pt")).total:
        rates["displaced efficiency"] = rate
    rates["unmatched tracks"] = histograms.rate(f"{side}_fake_rate_vs_pt")
    if f"{side}_dedx_hits" in histograms:
        for species in run_plots.IDENTIFIED:
            rates[f"{species}s identified"] = histograms.rate(f"{side}_{species}s_vs_p")
    return rates


def _mean_dedx_hits(histograms: Histograms, side: str) -> float | None:
    if not histograms.total(name := f"{side}_dedx_hits"):
        return None
    counts = histograms[name].values(flow=True)[1:]
    return float(np.average(np.arange(len(counts)), weights=counts))


def summary(histograms: Histograms) -> dict[str, Any]:
    passed, total = histograms.rate_bins("filter_dropped_vs_layer")
    details: dict[str, Any] = {
        "dropped_by_layer": [Rate(float(passed[n]), float(total[n])).value for n in ODD_LAYERS],
        "tracked_dropped": histograms.rate("filter_tracked_dropped_vs_layer").value,
        "untracked_dropped": histograms.rate("filter_untracked_dropped_vs_layer").value,
        "pixels_dropped": _pixels(histograms).value,
    }
    for side in SIDES:
        rates = _rates(histograms, side).items()
        details[side] = {name.lower().replace(" ", "_"): rate.value for name, rate in rates}
        details[side]["dedx_hits"] = _mean_dedx_hits(histograms, side)
    dropped = histograms.rate("filter_dropped_vs_layer").value
    return {"pixel_clusters_dropped": dropped or 0.0, "filter": details}


def _pixels(histograms: Histograms) -> Rate:
    return Rate(histograms.total("filter_pixels_dropped"), histograms.total("filter_pixels"))


def _tracking_seconds(seconds: Mapping[str, float]) -> dict[str, dict[str, float]]:
    """The times of the stages that make each side's tracks, by side and stage."""
    times: dict[str, dict[str, float]] = {side: {} for side in SIDES}
    for stage, spent in seconds.items():
        name = stage.removeprefix("unfiltered ")
        if name not in _OTHER_STAGES:
            times[SIDES[name != stage]][name] = spent
    return times


def sections(histograms: Histograms, seconds: Mapping[str, float]) -> list[Section]:
    times = _tracking_seconds(seconds)
    table: dict[str, object] = {
        "pixel clusters dropped": histograms.rate("filter_dropped_vs_layer"),
        "of those on unfiltered tracks": histograms.rate("filter_tracked_dropped_vs_layer"),
        "of the untracked": histograms.rate("filter_untracked_dropped_vs_layer"),
        "hit pixels dropped": _pixels(histograms),
    }
    after, before = (_rates(histograms, side) for side in SIDES)
    table |= {name: f"{after[name]}; without the filter {before[name]}" for name in after}
    with_filter, without = (1000 * sum(times[side].values()) for side in SIDES)
    table["time to filter and track"] = f"{with_filter:.0f} ms; without the filter {without:.0f} ms"
    drawn = [
        Plot("Data volume", partial(run_plots.plot_volume, histograms)),
        Plot("Tracking efficiency against pT", partial(run_plots.plot_efficiency, histograms)),
        Plot("CPU time of tracking", partial(run_plots.plot_times, times), left=1.5),
    ]
    if "displaced efficiency" in after:
        draw = partial(run_plots.plot_efficiency, histograms, name="displaced_efficiency")
        drawn.insert(2, Plot("The same for displaced particles", draw))
    if "filtered_dedx_hits" in histograms:
        hits = [_mean_dedx_hits(histograms, side) or 0 for side in SIDES]
        table["dE/dx hits on a track"] = f"{hits[0]:.2f}; without the filter {hits[1]:.2f}"
        drawn.append(
            Plot(
                "Particles that get a track with a probability above 1/2 for their own species",
                partial(run_plots.plot_identification, histograms),
            )
        )
    text = (
        "Smart pixels in the barrel drop the clusters whose shape tells of a low pT. The same "
        "events are reconstructed twice, with and without those clusters; both use the smart "
        "pixels' charges and the same tracking cuts. Efficiency counts particles from the beam "
        f"line with {LEAST_MEASUREMENTS} measurements; displaced ones, from long-lived decays or "
        f"over {DISPLACED_RADIUS:g} mm from it, are shown apart and need {LEAST_DISPLACED} space "
        "points. The rest of this report is with the filter."
    )
    return [Section("Cluster filter", text, drawn, table)]
