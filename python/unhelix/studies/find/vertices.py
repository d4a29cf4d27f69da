"""What `--vertices` adds to `unhelix find`."""

import contextlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io.event import Event
from unhelix.io.vertices import impact_columns, vertex_columns
from unhelix.seeding.candidates import Candidates
from unhelix.seeding.conditions import SAMPLE_EVENTS, SAMPLE_HITS
from unhelix.seeding.seeder import Seeder
from unhelix.studies.find.bunch import Bunch
from unhelix.validation import Histograms
from unhelix.vertexing import report
from unhelix.vertexing.vertexer import Vertexer

if TYPE_CHECKING:
    from unhelix.validation.report import Section

Arrays = dict[str, NDArray[Any]]
Searched = tuple[Event, Candidates]


def vertexer_of(seeder: Seeder, beam: Mapping[str, float]) -> Vertexer:
    """For this seeder's tracks, in the beam that `settle_beam` gave."""
    shared = {
        name: getattr(seeder.settings, name) for name in ("field", "beam_x", "beam_y", "simd")
    }
    return Vertexer(seeder.detector, **shared, **beam)


def settle_beam(
    seeder: Seeder, events: Iterable[Searched], width: float | None, stated: Collection[str]
) -> dict[str, float]:
    """The beam that collisions are constrained to: what is stated, or else what the first events
    show. It is empty if they have too few collisions, and each event must then tell for itself."""
    given = {} if width is None else {"beam_width": width}
    vertexer, sample, hits = vertexer_of(seeder, given), [], 0
    if given and ("beam_x" in stated or "beam_y" in stated):
        return given
    # A faulty event is left to the search, which names it, and keeps the work done before it.
    with contextlib.suppress(InputError):
        for event, tracks in events:
            sample.append(tracks)
            hits += len(event.x)
            if len(sample) == SAMPLE_EVENTS or hits >= SAMPLE_HITS:
                break
    measured = {name: round(mm, 4) for name, mm in vertexer.measure_beam(sample).items()}
    return measured | given


def pictured(
    sections: list["Section"], sample: Sequence[Searched], vertexer: Vertexer, *, decays: bool
) -> list["Section"]:
    """The report's sections, with its vertices in the picture of an event."""
    shown = {f"Event {event.event_id}": (event, tracks) for event, tracks in reversed(sample)}

    def marked(section: "Section") -> "Section":
        event, tracks = shown[section.title]
        found = vertexer.search(tracks, decays=decays, points=(event.x, event.y, event.z))
        return report.with_vertices(section, report.places(*found))

    return [marked(section) if section.title in shown else section for section in sections]


def vertex_rows(
    bunch: Bunch,
    seeder: Seeder,
    beam: Mapping[str, float],
    track_particle: NDArray[Any],
    particles: Mapping[str, NDArray[Any]],
    histograms: Histograms,
) -> Arrays:
    """The stored vertices of these events, and the columns that their tracks gain.

    The vertices also go into `histograms`.

    Args:
        track_particle: for each of the bunch's tracks, its particle's row in its event, or -1.
        particles: the bunch's.
    """
    settings = seeder.settings
    vertexer, rows = vertexer_of(seeder, beam), []
    particles = {**particles, "n_space_points": particles["n_hits"]}
    if "vx" in particles and "vy" in particles:
        particles["vx"] = particles["vx"] - settings.beam_x
        particles["vy"] = particles["vy"] - settings.beam_y
    if bunch.truth and bunch.truth.parent_id is not None:
        particles["parent_id"] = bunch.truth.parent_id
    matched = np.split(track_particle, np.cumsum(bunch.n_tracks))
    ends = np.append(0, np.cumsum(bunch.n_particles))
    for i, (event, tracks) in enumerate(zip(bunch.events, bunch.found, strict=True)):
        points = event.x, event.y, event.z
        found = vertexer.search(tracks, decays=settings.displaced, points=points)
        rows.append(vertex_columns(bunch.event_ids[i], *found) | impact_columns(found[0]))
        own = {name: column[ends[i] : ends[i + 1]] for name, column in particles.items()}
        report.fill(histograms, *found, matched[i], own, settings.min_pt)
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
