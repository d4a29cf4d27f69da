"""How the tracks of `unhelix find` compare with the truth beside the hits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unhelix import validation
from unhelix.helix import pt_of
from unhelix.io.event import NOISE, Truth
from unhelix.seeding.histograms import fill_tracking
from unhelix.seeding.seeder import Seeder
from unhelix.settings import Settings, setting
from unhelix.studies.find import checks
from unhelix.studies.find.bunch import Bunch
from unhelix.studies.find.conditions import describe
from unhelix.studies.find.helices import helices
from unhelix.validation import LEAST_SPACE_POINTS, Histograms, Matching
from unhelix.validation.matching import MAX_ETA

if TYPE_CHECKING:
    from unhelix.validation.report import Section

Arrays = dict[str, NDArray[Any]]

#: Why efficiency may leave a particle out. The first that applies is counted.
REASONS = {
    "few_hits": "with under {min_hits} hits",
    "no_momentum": "without a known momentum",
    "eta": "beyond |eta| = {max_eta:g}",
    "displaced": "from over {max_d0:g} mm off the beam",
    "soft": "below {pt_threshold:g} GeV",
}
#: With fewer tracks, resolutions and wrong charges are given as totals and not bin by bin.
_TRACKS_FOR_PLOTS = 1000


@dataclass(frozen=True)
class ReportSettings(Settings):
    report: bool | None = setting(
        None, "write a report and a summary (default: if there is truth beside the hits)"
    )
    min_hits: int = setting(
        LEAST_SPACE_POINTS, "least hits of a particle that efficiency counts", within=(3, 1000)
    )
    max_eta: float = setting(
        MAX_ETA, "largest |eta| of a particle that efficiency counts", within=(0.1, 10)
    )


def particles_of(bunch: Bunch, truth: Truth, seeder: Seeder) -> Arrays:
    """pt, eta, phi, n_hits and the distance `from_beam`, and what else a particle file gives.

    Without such a file, they come from the helix through three of each particle's hits, which
    gives no pt without a field.
    """
    beam_x, beam_y = seeder.settings.beam_x, seeder.settings.beam_y
    n_hits = validation.hits_per_particle(truth.particle, truth.n_particles)
    if not (table := truth.particles):
        points = bunch.hits("x") - beam_x, bunch.hits("y") - beam_y, bunch.hits("z")
        helix = helices(*points, truth.particle, truth.n_particles)
        pt = pt_of(helix.curvature, seeder.field or np.nan)
        shape = {"pt": pt, "eta": helix.eta, "phi": helix.phi, "from_beam": helix.d0}
        return {name: np.where(n_hits < 3, np.nan, v) for name, v in shape.items()} | {
            "n_hits": n_hits
        }
    pt = np.hypot(table["px"], table["py"])
    x, y = table.get("vx", beam_x), table.get("vy", beam_y)
    return {
        **table,
        "pt": pt,
        "eta": np.arcsinh(table["pz"] / np.where(pt > 0, pt, np.nan)),
        "phi": np.arctan2(table["py"], table["px"]),
        "from_beam": np.hypot(x - beam_x, y - beam_y) + np.zeros(len(pt)),
        "n_hits": n_hits,
    }


def stored(truth: Truth, particles: Arrays) -> Arrays:
    """The columns of the tree `particles`. They are the same whatever the truth holds."""
    unknown = np.full(truth.n_particles, np.nan)
    names = ("pt", "eta", "phi", "charge", "vx", "vy", "vz")
    nobody = np.full(truth.n_particles, NOISE)
    return {
        "particle_id": truth.particle_id,
        "parent_id": nobody if truth.parent_id is None else truth.parent_id,
        "pdg": np.nan_to_num(particles.get("pdg", unknown)).astype(np.int64),
        **{name: particles.get(name, unknown) for name in names},
        "n_hits": particles["n_hits"],
    }


def fill(
    histograms: Histograms,
    tracks: Arrays,
    particles: Arrays,
    matching: Matching,
    seeder: Seeder,
    cuts: ReportSettings,
    pt_threshold: float,
) -> None:
    """Add some events. Efficiency counts prompt particles, and others if the seeder seeks them."""
    settings, enough = seeder.settings, particles["n_hits"] >= cuts.min_hits
    if not seeder.field and "px" not in particles:  # nothing tells their pT, so none is too soft
        particles = particles | {"pt": np.full(len(enough), np.inf)}
    passes = {
        "few_hits": enough,
        "no_momentum": particles["pt"] > 0,
        "eta": np.abs(particles["eta"]) < cuts.max_eta,
        "displaced": (particles["from_beam"] <= settings.max_d0) | settings.displaced,
    }
    wanted = np.ones(len(enough), bool)
    for reason, passed in passes.items():
        histograms.count(f"not_counted_{reason}", int((wanted & ~passed).sum()))
        wanted &= passed
    histograms.count("not_counted_soft", int((wanted & (particles["pt"] <= pt_threshold)).sum()))
    if "vx" in particles and "vy" in particles:
        beam = {"vx": settings.beam_x, "vy": settings.beam_y}
        particles = particles | {name: particles[name] - at for name, at in beam.items()}
    fill_tracking(
        histograms,
        tracks,
        particles,
        matching,
        wanted,
        field=seeder.field,
        pt_threshold=pt_threshold,
        max_eta=cuts.max_eta,
    )


def not_counted(histograms: Histograms) -> dict[str, int]:
    """How many particles with hits efficiency leaves out, for each of `REASONS`."""
    return {reason: histograms.total(f"not_counted_{reason}") for reason in REASONS}


def describe_not_counted(summary: Mapping[str, Any]) -> str:
    counts, cuts = summary["not_counted"], summary["seeder"] | dict(summary)
    parts = [f"{n:,} {REASONS[reason].format_map(cuts)}" for reason, n in counts.items() if n]
    return f"{sum(counts.values()):,} particles" + ": " * bool(parts) + ", ".join(parts)


def overview(summary: Mapping[str, Any]) -> dict[str, str]:
    """What was searched and what was found, as lines for the terminal and the report."""
    lines = {
        "detector": f"{summary['detector']}, {summary['seeder']['field']:g} T",
        "field": summary["field_source"],
        **describe(summary),
        **{name: f"{summary[name]:,}" for name in ("events", "hits")},
        "hits on no layer": f"{summary['hits_on_no_layer']:,}",
    }
    if summary["hits_left_out"]:
        lines["left out"] = f"{summary['hits_left_out']:,} hits that cannot be used"
    if outside := summary["collections_outside"]:
        lines["outside the detector"] = f"{', '.join(outside)}: left out"
    return lines | {"tracks": f"{summary['tracks']:,}"} | checks.describe(summary)


def truth_sections(histograms: Histograms, summary: Mapping[str, Any]) -> list["Section"]:
    """Efficiency, fakes and resolutions."""
    from unhelix.seeding.sections import tracking_sections

    displaced, max_eta = summary["seeder"]["displaced"], summary["max_eta"]
    sections = tracking_sections(
        histograms, summary["pt_threshold"], displaced=displaced, max_eta=max_eta
    )
    if histograms.total("fake_rate_vs_eta_total") < _TRACKS_FOR_PLOTS:
        brief = ("Resolution", "Track quality")
        sections = [replace(s, plots=()) if s.title in brief else s for s in sections]
    return sections


def write(path: Path, summary: Mapping[str, Any], sections: Sequence["Section"]) -> None:
    """Write the page: the summary, and then these `sections`."""
    from unhelix.validation.report import Section, write_report

    seeder = summary["seeder"]
    table = {"input": ". ".join(summary["input"]), **overview(summary)}
    table["least pT sought"] = f"{seeder['min_pt']:g} GeV"
    text = (
        "The fake rate is estimated without truth, by searching again with each layer turned "
        "about the beam, which leaves no real track."
    )
    if summary["counts"]:
        score = summary["trackml_score"]
        table["not counted in efficiency"] = describe_not_counted(summary)
        table["TrackML score"] = "none" if score is None else f"{score:.4f}"
        origin = "" if seeder["displaced"] else f" from within {seeder['max_d0']:g} mm of the beam"
        text += (
            f" Efficiency counts particles{origin} with {summary['min_hits']} hits or more. "
            "The TrackML score counts all particles, also those below the least pT."
        )
    write_report(path, "unhelix find", [Section("Summary", text, table=table), *sections])
