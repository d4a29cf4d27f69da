"""What a race's results come to, by the definitions in docs/benchmarks.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.seeding.contest.race import Found, Result
from benchmarks.seeding.contest.samples import FIELD
from unhelix.acts.stages.handles import Columns
from unhelix.seeding.histograms import fill_tracking, tracking_summary
from unhelix.storage.output import format_table
from unhelix.validation import (
    LEAST_DISPLACED,
    LEAST_MEASUREMENTS,
    LEAST_SPACE_POINTS,
    Histograms,
    Matching,
    match,
    reconstructable,
)
from unhelix.validation.histograms import centre_and_width

Mask = Any
#: Picks the particles that count in an event, given all of them.
Selection = Callable[[Columns], Mask]

#: The race starts at the measurements, so each entrant pays for the space points that it asks for.
SEEDING_STAGES = (
    "space points",
    "helix seeding",
    "helix tracking",
    "GraphBasedSeedingAlgorithm",
    "triplet seeding",
)


def prompt(least_pt: float = 1.0, *, secondaries: bool = False) -> Selection:
    def select(particles: Columns) -> Mask:
        if "n_measurements" in particles:
            enough = particles["n_measurements"], LEAST_MEASUREMENTS
        else:
            enough = particles["n_points"], LEAST_SPACE_POINTS
        return _above(least_pt, particles, *enough) & (particles["primary"] | secondaries)

    return select


def _above(least_pt: float, particles: Columns, hits: Any, least_hits: int) -> Mask:
    return reconstructable(particles["eta"], hits, least_hits) & (particles["pt"] > least_pt)


def short(particles: Columns) -> Mask:
    """Primaries above 1 GeV with 5 to 7 space points."""
    hits = particles["n_points"]
    return _above(1.0, particles, hits, 5) & (hits < LEAST_SPACE_POINTS) & particles["primary"]


def added_muons(particles: Columns) -> Mask:
    return particles["displaced"] & (particles["n_points"] >= LEAST_DISPLACED)


def v0_daughters(particles: Columns) -> Mask:
    return _above(1.0, particles, particles["n_points"], LEAST_DISPLACED) & particles["v0_daughter"]


@dataclass(frozen=True)
class Score:
    """Rates are in per cent, times in ms of CPU an event."""

    ms: float  #: from the measurements to the seeds, or to the table of fast tracking
    points_ms: float  #: the part of that which ACTS takes to make the space points
    ckf_ms: float
    seeds: float  #: an event
    fakes: float
    duplicates: float
    particles: Columns  #: those that count, from all events
    seeded: Mask
    tracked: Mask | None

    @property
    def efficiency(self) -> float:
        return 100 * self.seeded.mean()

    @property
    def track_efficiency(self) -> float | None:
        return None if self.tracked is None else 100 * self.tracked.mean()

    def binned(self, values: Any, edges: Sequence[float]) -> list[float]:
        """Seeding efficiency in bins of `values`, one for each of `particles`."""
        found, total = (np.histogram(values[m], edges)[0] for m in (self.seeded, slice(None)))
        return (100 * found[total > 0] / total[total > 0]).tolist()

    @property
    def worst_eta_bin(self) -> float:
        return min(self.binned(self.particles["eta"], np.linspace(-3, 3, 31).tolist()))


def verdict(found: Found) -> Matching:
    """Seeds need not hold half of their particle's hits, as our candidates must."""
    points, share = found.points, 0 if found.candidates is None else 0.5
    count = len(points.particles["pt"])
    return match(found.offsets, found.hits, points.owners, count, least_share=share)


def score(result: Result, selection: Selection | None = None) -> Score:
    counted, seeded, tracked, verdicts = [], [], [], []
    for passes in result.found:
        particles = passes[0].points.particles
        wanted, n = (selection or prompt())(particles), len(particles["pt"])
        counted.append({name: column[wanted] for name, column in particles.items()})
        matches = [verdict(each) for each in passes]
        verdicts += matches
        seeded.append(np.any([each.found for each in matches], axis=0)[wanted])
        if passes[-1].tracks is not None:
            rows = np.concatenate([each.tracks["particle"] for each in passes])
            tracked.append(Matching.from_particles(rows, n).found[wanted])
    fakes = np.concatenate([each.fake for each in verdicts])
    return Score(
        sum(result.ms[stage] for stage in SEEDING_STAGES),
        result.ms["space points"],
        result.ms["CKF"],
        len(fakes) / len(counted),
        100 * fakes.mean(),
        100 * np.concatenate([each.duplicate for each in verdicts]).mean(),
        {name: np.concatenate([each[name] for each in counted]) for name in counted[0]},
        np.concatenate(seeded),
        np.concatenate(tracked) if tracked else None,
    )


def capped(result: Result) -> int | None:
    """How many of our searches, in all events together, a cap on the work cut short."""
    ours = [each.candidates for each, *_ in result.found if each.candidates is not None]
    return sum(each.n_capped for each in ours) if ours else None


def fit_quality(result: Result, selection: Selection) -> dict[str, float | None]:
    """Bias, resolutions and pull widths: medians, and half the central 68%."""
    histograms = Histograms()
    for (found,) in result.found:
        particles = found.points.particles
        matching = Matching.from_particles(found.tracks["particle"], len(particles["pt"]))
        wanted = selection(particles)
        fill_tracking(
            histograms, found.tracks, particles, matching, wanted, field=FIELD, pt_threshold=0
        )
    summary, residuals = tracking_summary(histograms), histograms["residual_pt_vs_eta"]
    centre = centre_and_width(residuals.values(flow=True).sum(axis=0), residuals.axes[-1].edges)
    widths = {"pt": ("pT, %", 100), "d0": ("d0, um", 1000), "z0": ("z0, um", 1000)}
    return {
        "pT bias, %": centre and 100 * centre[0],
        **{f"sigma {t}": k * summary["resolution"].get(p, np.nan) for p, (t, k) in widths.items()},
        **{f"pull {name}": width for name, width in summary["pull_width"].items()},
    }


def seeding_row(each: Score) -> dict[str, float | None]:
    return {
        "time, ms": each.ms,
        "of it space points": each.points_ms or None,
        "seeds": round(each.seeds),
        "efficiency, %": each.efficiency,
        "worst eta bin, %": each.worst_eta_bin,
        "fakes, %": each.fakes,
        "duplicates, %": each.duplicates,
        "CKF, ms": round(each.ckf_ms) or None,
        "track efficiency, %": each.track_efficiency,
    }


def print_table(title: str, rows: Mapping[str, Mapping[str, object]]) -> None:
    """Print a Markdown table, without the columns that are empty."""

    def text(value: object) -> str:
        return "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)

    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    names = [name for name in names if any(row.get(name) is not None for row in rows.values())]
    lines = [[label, *(text(row.get(name)) for name in names)] for label, row in rows.items()]
    print(f"\n{title}\n\n{format_table(lines, ['', *names])}", flush=True)
