"""Find the tracks in hit files: a job for `unhelix.batch.run`."""

import contextlib
import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import unhelix
from unhelix import detectors
from unhelix.detectors import Detector
from unhelix.detectors.labelled_hits import TooFewLayers
from unhelix.errors import InputError, VoidResult
from unhelix.io.event import Event, Truth
from unhelix.io.hits import HitFiles
from unhelix.io.selection import some_of
from unhelix.io.tracks import (
    Columns,
    output_format,
    particle_columns,
    track_columns,
    under,
    write_tracks,
)
from unhelix.io.vertices import TREES, parquet_path
from unhelix.seeding.candidates import Candidates
from unhelix.seeding.histograms import tracking_summary
from unhelix.seeding.seeder import Seeder
from unhelix.seeding.settings import SeederSettings
from unhelix.settings import Settings, setting
from unhelix.species import PION_MASS
from unhelix.storage.modelfile import stamp
from unhelix.storage.output import to_json, write_summary
from unhelix.studies.find import conditions, identify, report
from unhelix.studies.find.bunch import Bunch, bunches, rows_within
from unhelix.studies.find.field import settle_field
from unhelix.studies.find.vertices import vertex_rows
from unhelix.validation import LEAST_SPACE_POINTS, Histograms, match
from unhelix.validation.trackml import trackml_scores
from unhelix.vertexing import report as vertex_report

Arrays = dict[str, NDArray[Any]]

#: A range holds events from about this much input, in bytes, and no more than so many events.
RANGE_BYTES, RANGE_EVENTS = 2_000_000, 100
#: Ranges of small events grow beyond that, until a job has about so many.
ENOUGH_RANGES = 20
#: An event with so many hits shows a wrong detector by itself; smaller ones only all together.
TELLING_HITS = 1000

_TOTALS = ("hits", "hits_left_out", "hits_on_no_layer", "tracks", "capped_searches")


@dataclass(frozen=True)
class ReportSettings(Settings):
    report: bool = setting(True, "with truth beside the hits, write a report and a summary")
    min_hits: int = setting(
        LEAST_SPACE_POINTS, "least hits of a particle that efficiency counts", within=(3, 1000)
    )


class FindJob:
    """What `unhelix find` does, for `unhelix.batch.run`, which returns the summary.

    Args:
        hits: the input.
        detector: by default, the hits' own volume and layer ids give one.
        name: of the output: ROOT, Parquet or TrackML's submission CSV, by its extension.
        settings: what to look for. Its `field` is required, unless the detector states one or true
            momenta beside the hits confirm 2 T.
        validation: how tracks are compared with the truth, if there is any.
        stated: names of `settings` to keep at their default. Otherwise the beam spot, `max_z0` and
            `alignment` are measured on the first events.
        vertices: also find collisions, and with a displaced search decays.
        pid: identify the tracks by dE/dx; by default, if the hits' deposits allow it.
    """

    def __init__(
        self,
        hits: HitFiles,
        detector: Detector | None = None,
        name: str = "tracks.root",
        settings: SeederSettings | None = None,
        validation: ReportSettings | None = None,
        stated: Collection[str] = (),
        *,
        vertices: bool = False,
        pid: bool | None = None,
    ) -> None:
        self._format, self.vertices = output_format(Path(name)), vertices
        if vertices and self._format == "csv":
            raise InputError(f"vertices need an output in ROOT or Parquet, got {name!r}")
        self.hits, self.n_events = hits, len(hits)
        self.settings = settings or SeederSettings()
        self.validation = validation or ReportSettings()
        self._pid, self._identified = pid, identify.wanted(pid, hits, self._format)
        self._inferred, self._too_few_layers = detector is None, False
        try:
            self.detector = detector or hits.detector()
        except TooFewLayers:
            # Such hits hold no track. Any detector serves to search none of them.
            self.detector = dataclasses.replace(detectors.odd(), name="none: under 3 layers hit")
            self._too_few_layers = True
        self._validated = self.validation.report and hits.has_truth()
        self._field_source = "not used"
        if self.n_events and not self._too_few_layers:
            field = self.settings.field
            self._field_source = settle_field(hits, self.detector, field, self._validated)
        self.conditions = conditions.measure(hits, self.detector, self.settings, stated)
        #: Efficiency is quoted a little above the cut, where the resolution no longer matters.
        self.pt_threshold = float(f"{self.settings.min_pt / SeederSettings.min_pt:.2g}")
        stem = Path(name.removesuffix(".gz")).stem
        self._reports = (f"{stem}.report.html", f"{stem}.summary.json")
        beside = [parquet_path(Path(name), t).name for t in TREES if self._format == "parquet"]
        written = beside[: vertices * (1 + self.settings.displaced)]
        self.outputs = (name, *written, *self._reports * self._validated)
        self._beside = tuple(beside)
        size = sum(file.stat().st_size for file in hits.files)
        most = max(RANGE_EVENTS, self.n_events // ENOUGH_RANGES)
        self.range_size = min(max(RANGE_BYTES * self.n_events // max(size, 1), 1), most)

    def stale(self, folder: Path) -> tuple[str, ...]:
        """A report stays if it is on tracks in another format, which still exist."""
        with contextlib.suppress(OSError, ValueError, AttributeError, TypeError):
            summary = json.loads((folder / self._reports[1]).read_bytes())
            name = summary.get("tracks_file", self.outputs[0]) if "unhelix" in summary else None
            if name and (name == self.outputs[0] or not (folder / name).is_file()):
                return (*self._reports, *self._beside)
        return self._beside

    @cached_property
    def seeder(self) -> Seeder:
        return Seeder(self.detector, **self.conditions.settings)

    @property
    def identity(self) -> dict[str, Any]:
        settings = dataclasses.asdict(self.settings)
        del settings["threads"], settings["simd"]  # neither changes a bit of the result
        return {
            **dataclasses.asdict(self.hits.reading),
            "renumber": self.hits.renumber,
            **settings,
            "vertices": self.vertices,
            **dataclasses.asdict(self.validation),
            "pid": self._pid,
            "detector": None if self._inferred else self._described,
        }

    def inputs_of(self, events: range) -> list[Any]:
        # What was drawn from the files may change with them. That redoes ranges, and refuses none.
        return [self._derived, self.hits.inputs_of(events)]

    @cached_property
    def _described(self) -> dict[str, Any]:
        return dataclasses.asdict(dataclasses.replace(self.detector, sensors=None))

    @cached_property
    def _derived(self) -> str:
        settings = dataclasses.replace(self.seeder.settings, threads=1, simd="auto")
        derived = [self._described, dataclasses.asdict(settings), self._validated, self._identified]
        return hashlib.sha256(to_json(derived).encode()).hexdigest()

    def process(self, events: range, tick: Callable[[], object]) -> Arrays:
        def searched() -> Iterator[tuple[Event, Candidates]]:
            wanted = {"truth": self._validated, "deposits": self._identified}
            for event in self.hits.read(events, labels=False, **wanted):
                yield event, self._search(event)
                tick()

        rows, scores, totals, histograms = [], [np.empty(0)], np.zeros(5, int), Histograms()
        for bunch in bunches(searched()):
            tracks, left_out = bunch.tracks, sum(len(event.left_out) for event in bunch.events)
            totals += bunch.n_hits.sum(), left_out, tracks.n_off_layer, len(tracks), tracks.n_capped
            rows.append(self._rows(bunch, histograms))
            if self._identified:
                rows[-1] |= identify.hit_columns(bunch, self.seeder)
            if truth := bunch.truth:
                track, particle = bunch.track_of_hits + 1, truth.particle
                scores.append(trackml_scores(track, particle, bunch.n_hits, truth.weight))
        return {
            **{f"rows.{name}": np.concatenate([row[name] for row in rows]) for name in rows[0]},
            "totals": totals,
            "scores": np.concatenate(scores),
            **histograms.to_arrays(),
        }

    def merge(self, parts: Iterator[Mapping[str, NDArray[Any]]], folder: Path) -> dict[str, Any]:
        totals = Counter(dict.fromkeys(_TOTALS, 0))
        scores: list[float] = []
        histograms = Histograms()

        def rows() -> Iterator[Columns]:
            if not self.n_events:
                yield self._rows(Bunch([(_NO_EVENT, self._search(_NO_EVENT))]), histograms)
            for part in parts:
                totals.update(dict(zip(_TOTALS, part["totals"].tolist(), strict=True)))
                scores.extend(part["scores"].tolist())
                histograms.add_arrays(part)
                yield under("rows.", part)

        provenance = {
            "unhelix": unhelix.__version__,
            "input": self.notes,
            "detector": self.detector.name,
            "field_source": self._field_source,
            "measured": conditions.record(self.conditions),
            "seeder": dataclasses.asdict(self.seeder.settings),
        }
        identifier = identify.Identifier(len(self.detector.layers), required=bool(self._pid))
        written = identifier(rows()) if self._identified else rows()
        write_tracks(folder / self.outputs[0], written, provenance)
        try:  # on all events together, so that the split into ranges plays no part
            self.seeder.check_on_layers(totals["hits_on_no_layer"], totals["hits"])
        except InputError as error:
            raise VoidResult(str(error)) from None
        summary = {**provenance, "tracks_file": self.outputs[0], "events": self.n_events, **totals}
        summary |= vertex_report.summary(histograms)
        summary |= identifier.summary()
        if self._validated:
            summary |= {
                "min_hits": self.validation.min_hits,
                "pt_threshold": self.pt_threshold,
                **tracking_summary(histograms),
                "not_counted": report.not_counted(histograms),
                "trackml_score": float(np.mean(scores)) if scores else None,
            }
            more = [*vertex_report.sections(histograms), *identifier.sections()]
            report.write(folder / self._reports[0], histograms, summary, more)
            write_summary(folder / self._reports[1], stamp("find summary", 1) | summary)
        return summary

    @property
    def notes(self) -> list[str]:
        """Lines that say what is read, what is left out, and which truth is used."""
        truth = self.hits.truth_notes() if self.validation.report else []
        return [f"Read {some_of(self.hits.files, 3)}", *self.hits.notes, *truth]

    def _search(self, event: Event) -> Candidates:
        points = _NO_EVENT if self._too_few_layers else event
        try:
            tracks = self.seeder.search(points.x, points.y, points.z, mass=PION_MASS)
            if len(event.x) >= TELLING_HITS:
                self.seeder.check_on_layers(tracks.n_off_layer, len(event.x))
        except InputError as error:
            raise InputError(f"{event.path}, event {event.event_id}: {error}") from None
        return tracks

    def _rows(self, bunch: Bunch, histograms: Histograms) -> Arrays:
        """What is stored of these events. Their comparison with truth goes into `histograms`."""
        tracks, truth = bunch.tracks, bunch.truth or _NO_TRUTH
        hit_ids = bunch.hits("hit_id")[tracks.hits]
        particles = report.particles_of(bunch, truth, self.seeder) if bunch.truth else _NO_PARTICLES
        listed, matched = report.stored(truth, particles), np.full(len(tracks), -1)
        if bunch.truth:
            matching = match(tracks.offsets, tracks.hits, truth.particle, truth.n_particles)
            matched = matching.particle
        columns = track_columns(tracks, hit_ids, matched, listed)
        if bunch.truth:
            cuts = self.validation.min_hits, self.pt_threshold
            report.fill(histograms, columns, particles, matching, self.seeder, *cuts)

        track_id = (rows_within(bunch.n_tracks) + 1).astype(np.int32)
        if self._format == "csv":
            return _submission(bunch, track_id)
        row = rows_within(bunch.n_particles).astype(np.int32)
        columns = {"event_id": np.repeat(bunch.event_ids, bunch.n_tracks)} | columns
        columns |= {"track_id": track_id, "particle": np.append(row, np.int32(-1))[matched]}
        events = {"event_id": bunch.event_ids}
        events |= {name: getattr(bunch, name).astype(np.int32) for name in ("n_hits", "n_tracks")}
        columns |= {f"events.{name}": each[: self.n_events] for name, each in events.items()}
        if self.vertices:
            columns |= vertex_rows(bunch, self.seeder, columns["particle"], particles, histograms)
        if self._validated and self._format == "root":
            tree: Arrays = {"event_id": np.repeat(bunch.event_ids, bunch.n_particles)}
            tree |= particle_columns(listed, matched) | {"particle": row}
            columns |= {f"particles.{name}": values for name, values in tree.items()}
        return columns


_NO_POINTS, _NO_IDS = np.empty(0), np.empty(0, np.uint64)
_NO_EVENT = Event(0, Path(), _NO_POINTS, _NO_POINTS, _NO_POINTS, _NO_IDS, _NO_IDS, None, None, None)
_NO_TRUTH = Truth(np.empty(0, np.intp), 0, {}, None, _NO_IDS)
_NO_PARTICLES: Arrays = {"n_hits": np.empty(0, np.intp)}


def _submission(bunch: Bunch, track_id: NDArray[np.int32]) -> Arrays:
    """A row for each hit, with track 0 for those on none. Those left out end their event."""
    left_out = np.array([len(event.left_out) for event in bunch.events])
    ends = np.repeat(np.cumsum(bunch.n_hits), left_out)
    return {
        "event_id": np.repeat(bunch.event_ids, bunch.n_hits + left_out),
        "hit_id": np.insert(bunch.hits("hit_id"), ends, bunch.hits("left_out")),
        "track_id": np.insert(np.append(track_id, np.int32(0))[bunch.track_of_hits], ends, 0),
    }
