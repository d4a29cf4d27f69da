"""What a run measures: its histograms, its summary and the sections of its report."""

import platform
from collections.abc import Mapping
from importlib import import_module, metadata
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unhelix.acts.settings import FOREIGN_STAGES, ChainSettings
from unhelix.seeding.histograms import eta_axis, fill_tracking, tracking_summary
from unhelix.seeding.sections import (
    event_section,
    resolution_table,
    timing_section,
    tracking_sections,
)
from unhelix.studies.run import times
from unhelix.validation import (
    LEAST_DISPLACED,
    Histograms,
    Matching,
    Rate,
    match,
)
from unhelix.validation.report import Section
from unhelix.validation.weighted import effective_scale
from unhelix.vertexing import report as vertex_report
from unhelix.vertexing.matching import LEAST_DECAY_RADIUS

if TYPE_CHECKING:
    from unhelix.acts.chain.readout import Event

Arrays = Mapping[str, NDArray[Any]]

_CANDIDATE_COLUMNS = ("pt", "eta", "phi", "d0", "z0", "charge")
_PACKAGES = ("unhelix", "pyacts", "pythia8mc", "numpy", "awkward", "uproot", "hist")


def pt_threshold(settings: ChainSettings) -> float:
    """Efficiency is quoted above 1 GeV, or clear of a higher least pT."""
    return max(1.0, round(1.1 * settings.min_pt, 6))


def _features(settings: ChainSettings) -> list[ModuleType]:
    """The modules of the features that are on. Each has `fill`, `summary` and `sections`."""
    on = {"pid": settings.pid, "pixelfilter": settings.filter}
    return [import_module(f"unhelix.{method}.report") for method in on if on[method]]


def _candidate_columns(event: "Event") -> dict[str, NDArray[Any]]:
    return {name: getattr(event.candidates, name, np.zeros(0)) for name in _CANDIDATE_COLUMNS}


def fill(histograms: Histograms, event: "Event", settings: ChainSettings) -> None:
    """Add one event. The seeder's histograms start with `seed_`."""
    particles, n = event.particles, len(event.particles["pt"])
    long_lived = particles["displaced"]
    if settings.hepmc:
        away = np.hypot(*(particles[f"v{k}"] - particles[f"collision_{k}"] for k in "xy"))
        own = (particles["collision"] == 1) & (particles["parent"] >= 0)
        long_lived = long_lived | (own & (away > LEAST_DECAY_RADIUS))
    # The filter must not shrink the denominator.
    space_points = (event.unfiltered or event).particles["n_space_points"]
    least, max_eta = settings.acceptance
    least_points = settings.min_hits or min(LEAST_DISPLACED, least)
    least = settings.min_hits or least
    within = np.abs(particles["eta"]) < max_eta
    enough_points = within & (space_points >= least_points)
    wanted = np.where(long_lived, enough_points, within & (particles["n_measurements"] >= least))
    wanted &= ~particles["strange"]
    stages = {"": (event.tracks, Matching.from_particles(event.tracks["particle"], n))}
    if (seeds := event.candidates) is not None:
        matching = match(seeds.offsets, seeds.hits, event.points["particle"], n)
        stages["seed_"] = (_candidate_columns(event), matching)
        histograms.count("searches_capped", seeds.n_capped)

    threshold = pt_threshold(settings)
    subsets = {"efficiency_above_min_pt": wanted & (particles["pt"] > settings.min_pt)}
    if settings.llp_kind != "none" or settings.hepmc:
        hard = wanted & (particles["pt"] > threshold)
        subsets |= {
            "prompt_efficiency": hard & ~long_lived,
            "displaced_efficiency": hard & long_lived,
        }
    if settings.displaced:
        hard = enough_points & (particles["pt"] > threshold)
        subsets["strange_efficiency"] = hard & particles["strange"]
    for prefix, (tracks, matching) in stages.items():
        options: dict[str, Any] = {
            "field": settings.tesla,
            "prefix": prefix,
            "max_eta": max_eta,
            "residuals": not prefix,
        }
        fill_tracking(
            histograms, tracks, particles, matching, wanted, pt_threshold=threshold, **options
        )
        for name, rows in subsets.items():
            column = (eta_axis(max_eta), particles["eta"][rows])
            histograms.fill_rate(f"{prefix}{name}_vs_eta", column, matching.found[rows])
    if settings.time_resolution:
        times.fill(histograms, event, threshold)
    histograms.count("events")
    histograms.count("space_points", len(event.points["x"]))
    for feature in _features(settings):
        feature.fill(histograms, event)
    if event.collisions is not None:
        truth = event.tracks["particle"], particles
        cuts = settings.min_pt, least_points
        vertex_report.fill(histograms, event.collisions, event.decays, *truth, *cuts)


def display_arrays(event: "Event") -> dict[str, NDArray[Any]]:
    """What the event display needs."""
    arrays = {name: event.points[name] for name in "xyz"} | _candidate_columns(event)
    arrays["offsets"] = getattr(event.candidates, "offsets", np.zeros(1, dtype=int))
    arrays["hits"] = getattr(event.candidates, "hits", np.zeros(0, dtype=int))
    arrays |= vertex_report.places(event.collisions, event.decays)
    return {f"display.{name}": values for name, values in arrays.items()}


def versions() -> dict[str, str | None]:
    """None for a package that pip did not install, such as a source build of ACTS."""
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _PACKAGES}
    packages = {name: each.version if each else None for name, each in found.items()}
    return packages | {"python": platform.python_version()}


def _stage_summary(histograms: Histograms, prefix: str) -> dict[str, Any]:
    figures = tracking_summary(histograms, prefix)
    subsets = ("prompt_efficiency", "displaced_efficiency", "strange_efficiency")
    for name in ("efficiency_above_min_pt", *subsets):
        if f"{prefix}{name}_vs_eta_total" in histograms:
            rate = histograms.rate(f"{prefix}{name}_vs_eta")
            figures[name], figures["counts"][name] = rate.value, rate.as_dict()
    return {name: value for name, value in figures.items() if value != {}}


def weight_summary(weighted: Histograms) -> dict[str, Any]:
    """The sum of the events' weights and of their squares, and the events that they are worth."""
    total = weighted["events"].sum()
    effective = total.value * float(effective_scale(total.value, total.variance))
    sums = {"sum": total.value, "sum_of_squares": total.variance, "effective_events": effective}
    return {"weights": sums}


def summary(
    histograms: Histograms,
    counts: Histograms,
    seconds: Mapping[str, float],
    settings: ChainSettings,
) -> dict[str, Any]:
    """The headline figures. Only `timing` differs between two runs with the same settings.

    The totals come from `counts`, which are `histograms` without the events' weights.
    """
    figures = {
        "events": counts.total("events"),
        "space_points": counts.total("space_points"),
        "tracks": counts.total("fake_rate_vs_eta_total"),
        "pt_threshold": pt_threshold(settings),
        "acceptance": settings.acceptance._asdict()
        | ({"least_hits": settings.min_hits} if settings.min_hits else {}),
        "wrong_charge": None,  # as it stays without a field
        **_stage_summary(histograms, ""),
    }
    if settings.time_resolution:
        times.add_to_summary(histograms, figures)
    if settings.seeder == "helix":
        figures["seeding"] = _stage_summary(histograms, "seed_")
        figures["seeding"]["searches_capped"] = counts.total("searches_capped")
    for feature in _features(settings):
        figures |= feature.summary(histograms)
    figures |= vertex_report.summary(histograms)
    own = sum(total for stage, total in seconds.items() if stage not in FOREIGN_STAGES)
    figures["timing"] = {
        "seconds_per_event": {stage: total / figures["events"] for stage, total in seconds.items()},
        "own_share": own / sum(seconds.values()),
    }
    return figures


def headline(summary: Mapping[str, Any]) -> dict[str, str]:
    """The figures of a `summary` that a reader wants first."""
    events, above = summary["events"], f"above {summary['pt_threshold']:g} GeV"
    table = {
        "events": str(events),
        "space points per event": f"{summary['space_points'] / events:.0f}",
        "tracks per event": f"{summary['tracks'] / events:.0f}",
    }
    if weights := summary.get("weights"):
        effective = f"{weights['effective_events']:.1f} effective events"
        table["sum of weights"] = f"{weights['sum']:.6g}, in {effective}; all below is weighted"
    labels = {
        "efficiency": f"efficiency {above}",
        "efficiency_above_min_pt": f"efficiency above {summary['settings']['min_pt']:g} GeV",
        "displaced_efficiency": f"efficiency {above}, displaced",
        "strange_efficiency": f"efficiency {above}, K0S and hyperon daughters",
        "fake_rate": "fakes",
        "duplicate_rate": "duplicates",
        "wrong_charge": "wrong charges",
    }
    for stage, figures in {"seed": summary.get("seeding"), "track": summary}.items():
        for name, label in labels.items():
            if figures and (counts := figures["counts"].get(name)):
                table[f"{stage} {label}"] = str(Rate(counts["passed"], counts["total"]))
    if capped := summary.get("seeding", {}).get("searches_capped"):
        table["searches cut short by the cap"] = f"{capped}: tracks may be lost in dense jets"
    table |= resolution_table(summary) | times.headline(summary)
    if summary.get("pixel_clusters_dropped") is not None:
        table["pixel clusters dropped"] = f"{summary['pixel_clusters_dropped']:.1%}"
    table |= vertex_report.headline(summary)
    timing = summary["timing"]
    total = sum(timing["seconds_per_event"].values())
    return table | {"CPU time per event": f"{total:.3g} s, {timing['own_share']:.0%} in unhelix"}


def simulated(s: ChainSettings, events: int) -> dict[str, str]:
    """In words: the events, the detector and the reconstruction."""
    hard = {
        "ttbar": "top pairs at 14 TeV, from Pythia 8",
        "gun": f"a gun of {s.gun_particles} particles with PDG code ±{abs(s.gun_pdg)}, "
        + (f"a mass of {s.gun_mass:g} GeV, " if s.gun_mass else "")
        + f"pT from {s.gun_min_pt:g} to {s.gun_max_pt:g} GeV and |η| < {s.gun_max_eta:g}",
        "none": "none",
    }
    added = {
        "muons": f"{s.llp_count} displaced muons",
        "decays": f"{s.llp_count} decays of {s.llp_mass:g} GeV with cτ = {s.llp_ctau:g} mm",
    }
    flaws = {
        f"{100 * s.noise:g}% noise hits": s.noise,
        f"{100 * s.inefficiency:g}% of the hits lost": s.inefficiency,
        f"modules {s.misalign:g} mm off": s.misalign,
    }
    steps = {
        "the cluster filter": s.filter,
        f"{s.seeder} seeding above {s.min_pt:g} GeV": True,
        "seeds from the scan of trial helices": s.method == "scan",
        f"|t0| below {s.max_t0} ns": s.max_t0 is not None,
        "a displaced search": s.displaced,
        "unhelix's fit" if s.tracking == "fast" else "ACTS's combinatorial Kalman filter": True,
        "dE/dx": s.pid,
        "vertices": s.vertices,
    }
    pool = f", from a pool of {s.pileup_pool}" if s.pileup_pool else ""
    table = {
        "events": f"{events}, with seed {s.seed}",
        "hard process": s.hepmc or hard[s.source],
        "pile-up": f"{s.n_pileup} collisions{pool}",
        "least pT simulated": f"{s.least_simulated_pt:g} GeV"
        * (s.source == "ttbar" or s.n_pileup > 0),
        "long-lived particles": added.get(s.llp_kind, ""),
        "detector": "the Open Data Detector" if s.in_odd else s.detector,
        "field": f"{s.tesla:g} T" + (f", from {s.field_map}" if s.field_map else ""),
        "simulation": "ACTS's fast FATRAS, which has no nuclear interactions",
        "time resolution": f"{1000 * s.time_resolution:g} ps" if s.time_resolution else "",
        "flaws": ", ".join(filter(flaws.get, flaws)),
        "reconstruction": ", ".join(filter(steps.get, steps)),
    }
    return {name: words for name, words in table.items() if words}


def sections(
    histograms: Histograms,
    seconds: Mapping[str, float],
    display: Arrays,
    figures: Mapping[str, Any],
    settings: ChainSettings,
) -> list[Section]:
    """The whole report, given the `display_arrays` of event 0 and the summary."""
    stages = {"": "tracks"} | ({"seed_": "seeds"} if settings.seeder == "helix" else {})
    displaced = settings.displaced or settings.llp_kind != "none"
    shown = dict(display)
    x, y, z, offsets, hits = (shown.pop(name) for name in ("x", "y", "z", "offsets", "hits"))
    report = [
        Section("What was simulated", table=simulated(settings, figures["events"])),
        Section("Summary", table=headline(figures)),
        vertex_report.with_vertices(
            event_section(x, y, z, offsets, hits, shown, settings.tesla), shown
        ),
        *tracking_sections(
            histograms,
            pt_threshold(settings),
            stages=stages,
            displaced=displaced,
            max_eta=settings.acceptance.max_eta,
        ),
    ]
    if settings.time_resolution:
        report.append(times.section(histograms, figures))
    report += vertex_report.sections(histograms)
    for feature in _features(settings):
        report += feature.sections(histograms, figures["timing"]["seconds_per_event"])
    listed = {
        title: ", ".join(f"{name} = {value}" for name, value in figures[title].items())
        for title in ("settings", "versions")
    }
    return [*report, timing_section(seconds, figures["events"]), Section("Settings", table=listed)]
