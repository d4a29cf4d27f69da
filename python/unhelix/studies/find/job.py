"""Find the tracks in hit files: a job for `unhelix.batch.run`."""

import contextlib
import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import unhelix
from unhelix import detectors
from unhelix.detectors import Detector
from unhelix.detectors.field_file import read_field_map
from unhelix.detectors.labelled_hits import TooFewLayers
from unhelix.errors import InputError, VoidResult
from unhelix.io.event import Event, Truth
from unhelix.io.hits import HitFiles
from unhelix.io.location import size_of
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
from unhelix.seeding.histograms import fill_spectra, tracking_summary
from unhelix.seeding.seeder import Seeder
from unhelix.seeding.settings import SeederSettings
from unhelix.species import PION_MASS
from unhelix.storage.modelfile import stamp
from unhelix.storage.output import PathLike, to_json, write_summary
from unhelix.studies.find import checks, conditions, identify, report
from unhelix.studies.find.bunch import Bunch, bunches, rows_within
from unhelix.studies.find.field import settle_field
from unhelix.studies.find.report import ReportSettings as ReportSettings
from unhelix.studies.find.rows import event_rows, submission_rows
from unhelix.studies.find.vertices import pictured, settle_beam, vertex_rows, vertexer_of
from unhelix.validation import Histograms, match
from unhelix.validation.trackml import trackml_scores
from unhelix.vertexing import report as vertex_report

if TYPE_CHECKING:
    from unhelix.validation.report import Section

Arrays = dict[str, NDArray[Any]]

#: A range holds events from about this much input, in bytes, and no more than so many events.
RANGE_BYTES, RANGE_EVENTS = 2_000_000, 100
#: Ranges of small events grow beyond that, until a job has about so many.
ENOUGH_RANGES = 20
#: An event with so many hits shows a wrong detector by itself; smaller ones only all together.
TELLING_HITS = 1000

_TOTALS = ("hits", "hits_left_out", "hits_on_no_layer", "tracks", "capped_searches")


class FindJob:
    """What `unhelix find` does, for `unhelix.batch.run`, which returns the summary.

    Args:
        hits: the input.
        detector: by default, the hits' own volume and layer ids give one.
        name: of the output: ROOT, Parquet or TrackML's submission CSV, by its extension.
        settings: what to look for. Its `field` is required, unless the detector states one or true
            momenta beside the hits confirm 2 T.
        validation: whether to write a report, and which particles efficiency counts.
        stated: names of `settings` to keep at their default. Otherwise the beam spot, `max_z0` and
            `alignment` are measured on the first events.
        vertices: also find collisions, and with a displaced search decays.
        pid: identify the tracks by dE/dx; by default, if the hits' deposits allow it.
        field_map: a file with the field in mm and T, in place of the detector's own field.
        beam_width: in mm, for `vertices`. By default it is measured on the first events.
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
        field_map: PathLike | None = None,
        beam_width: float | None = None,
    ) -> None:
        self._format, self.vertices = output_format(Path(name)), vertices
        if vertices and self._format == "csv":
            raise InputError(f"vertices need an output in ROOT or Parquet, got {name!r}")
        if beam_width is not None and not vertices:
            raise InputError(f"beam_width = {beam_width} needs vertices to be on")
        hits = hits.within(detector) if detector else hits
        self.hits, self.n_events = hits, len(hits)
        self.settings = settings or SeederSettings()
        self.validation = validation or ReportSettings()
        self._inferred, self._too_few_layers = detector is None, False
        try:
            self.detector = detector or hits.detector()
        except TooFewLayers:
            # Such hits hold no track. Any detector serves to search none of them.
            self.detector = dataclasses.replace(detectors.odd(), name="none: under 3 layers hit")
            self._too_few_layers = True
        if field_map is not None:
            grid = read_field_map(field_map, self.detector.extent)
            self.detector = self.detector.with_field(grid)
        field = self.detector.field if self.settings.field is None else self.settings.field
        self._pid, self._identified = pid, identify.wanted(pid, hits, self._format, field)
        self._timed = hits.has_times()
        if self.settings.max_t0 is not None and not self._timed:
            raise InputError(
                "max_t0 needs hits that have a time and its error: give the columns t and "
                "sigma_t, or t and --time-resolution"
            )
        self._validated = self.validation.report is not False and hits.has_truth()
        self._reported = self._validated or bool(self.validation.report)
        self._field_source = "not used"
        if self.n_events and not self._too_few_layers:
            given = self.settings.field
            self._field_source = settle_field(hits, self.detector, given, self._validated)
        self.conditions = conditions.measure(hits, self.detector, self.settings, stated)
        self._beam_width, self._beam = beam_width, dict[str, float]()
        if vertices:
            first = hits.read(range(self.n_events), labels=False, truth=False)
            searched = ((event, self._search(event)) for event in first)
            self._beam = settle_beam(self.seeder, searched, beam_width, stated)
        #: Efficiency is quoted a little above the cut, where the resolution no longer matters.
        self.pt_threshold = float(f"{self.settings.min_pt / SeederSettings.min_pt:.2g}")
        stem = Path(name.removesuffix(".gz")).stem
        self._reports = (f"{stem}.report.html", f"{stem}.summary.json")
        beside = [parquet_path(Path(name), t).name for t in TREES if self._format == "parquet"]
        written = beside[: vertices * (1 + self.settings.displaced)]
        self.outputs = (name, *written, *self._reports * self._reported)
        self._beside = tuple(beside)
        size = sum(map(size_of, hits.files))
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
            **dataclasses.asdict(dataclasses.replace(self.hits.reading, extent=None)),
            "renumber": self.hits.renumber,
            **settings,
            "vertices": self.vertices,
            "beam_width": self._beam_width,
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
        derived: list[Any] = [self._described, dataclasses.asdict(settings)]
        derived += [self._validated, self._identified, self._timed, self._beam]
        return hashlib.sha256(to_json(derived).encode()).hexdigest()

    def process(self, events: range, tick: Callable[[], object]) -> Arrays:
        def searched() -> Iterator[tuple[Event, Candidates]]:
            wanted = {"truth": self._validated, "deposits": self._identified}
            for event in self.hits.read(events, labels=False, **wanted):
                yield event, self._search(event)
                tick()

        rows, scores, totals, histograms = [], [np.empty(0)], np.zeros(5, int), Histograms()
        outside: set[str] = set()
        for bunch in bunches(searched()):
            outside.update(*(event.outside for event in bunch.events))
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
            "outside": np.array(sorted(outside), dtype=str),
            "scores": np.concatenate(scores),
            **histograms.to_arrays(),
        }

    def merge(self, parts: Iterator[Mapping[str, NDArray[Any]]], folder: Path) -> dict[str, Any]:
        totals = Counter(dict.fromkeys(_TOTALS, 0))
        scores: list[float] = []
        histograms, outside = Histograms(), set()

        def rows() -> Iterator[Columns]:
            if not self.n_events:
                empty = self._rows(Bunch([(_NO_EVENT, self._search(_NO_EVENT))]), histograms)
                yield {name: column[:0] for name, column in empty.items()}
            for part in parts:
                totals.update(dict(zip(_TOTALS, part["totals"].tolist(), strict=True)))
                scores.extend(part["scores"].tolist())
                outside.update(part["outside"].tolist())
                histograms.add_arrays(part)
                yield under("rows.", part)

        first = range(0 if self._too_few_layers else self.n_events)
        events = checks.first_events(self.hits.read(first, labels=False, truth=False))
        sample = [(event, self._search(event)) for event in events]
        without_truth = self._reported and not self._validated
        provenance = {
            "unhelix": unhelix.__version__,
            "input": self.notes,
            "detector": self.detector.name,
            "field_source": self._field_source,
            "measured": conditions.record(self.conditions),
            "seeder": dataclasses.asdict(self.seeder.settings),
            "self_check": checks.check(self.seeder, sample, residuals=without_truth),
            "vertex_beam": self._beam,
        }
        identifier = identify.Identifier(len(self.detector.layers), required=bool(self._pid))
        written = identifier(rows()) if self._identified else rows()
        write_tracks(folder / self.outputs[0], written, provenance)
        try:  # on all events together, so that the split into ranges plays no part
            self.seeder.check_on_layers(totals["hits_on_no_layer"], totals["hits"])
        except InputError as error:
            raise VoidResult(str(error)) from None
        if outside and not totals["hits"]:
            raise VoidResult(f"all hits lie outside the detector: {', '.join(sorted(outside))}")
        summary = {**provenance, "tracks_file": self.outputs[0], "events": self.n_events, **totals}
        summary |= {"collections_outside": sorted(outside), "counts": {}}
        summary |= vertex_report.summary(histograms)
        summary |= identifier.summary()
        if self._validated:
            summary |= {
                "min_hits": self.validation.min_hits,
                "max_eta": self.validation.max_eta,
                "pt_threshold": self.pt_threshold,
                **tracking_summary(histograms),
                "not_counted": report.not_counted(histograms),
                "trackml_score": float(np.mean(scores)) if scores else None,
            }
        if self._reported:
            sections = self._sections(histograms, summary, sample) + identifier.sections()
            report.write(folder / self._reports[0], summary, sections)
            write_summary(folder / self._reports[1], stamp("find summary", 1) | summary)
        return summary

    def _sections(
        self, histograms: Histograms, summary: Mapping[str, Any], sample: checks.Sample
    ) -> list["Section"]:
        if self._validated:
            return report.truth_sections(histograms, summary) + vertex_report.sections(histograms)
        from unhelix.studies.find import data_report

        if not self.vertices:  # then those of the first events are shown
            for bunch in bunches(sample):
                unmatched = np.full(len(bunch.tracks), -1)
                vertex_rows(bunch, self.seeder, {}, unmatched, _NO_PARTICLES, histograms)
        own = data_report.sections(histograms, summary["self_check"], self.detector, sample)
        own = pictured(
            own, sample, vertexer_of(self.seeder, self._beam), decays=self.seeder.settings.displaced
        )
        return own + vertex_report.sections(histograms)

    @property
    def notes(self) -> list[str]:
        """Lines that say what is read, what is left out, and which truth is used."""
        truth = self.hits.truth_notes() if self.validation.report is not False else []
        return [f"Read {some_of(self.hits.files, 3)}", *self.hits.notes, *truth]

    def _search(self, event: Event) -> Candidates:
        points = _NO_EVENT if self._too_few_layers else event
        try:
            own = points.measurements
            tracks = self.seeder.search(points.x, points.y, points.z, mass=PION_MASS, **own)
            if len(event.x) >= TELLING_HITS:
                self.seeder.check_on_layers(tracks.n_off_layer, len(event.x))
        except InputError as error:
            raise InputError(f"{event.path}, event {event.event_id}: {error}") from None
        if self._timed and tracks.t0 is None:  # all events have the same columns
            unknown = np.full(len(tracks), np.nan, np.float32)
            return dataclasses.replace(tracks, t0=unknown, sigma_t0=unknown)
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
            cuts = self.validation, self.pt_threshold
            report.fill(histograms, columns, particles, matching, self.seeder, *cuts)
        elif self._reported and not self._validated:
            fill_spectra(histograms, columns)

        track_id = (rows_within(bunch.n_tracks) + 1).astype(np.int32)
        if self._format == "csv":
            return submission_rows(bunch, track_id)
        row = rows_within(bunch.n_particles).astype(np.int32)
        columns = {"event_id": np.repeat(bunch.event_ids, bunch.n_tracks)} | columns
        columns |= {"track_id": track_id, "particle": np.append(row, np.int32(-1))[matched]}
        columns |= event_rows(bunch)
        if self.vertices:
            truth_of = columns["particle"], particles
            columns |= vertex_rows(bunch, self.seeder, self._beam, *truth_of, histograms)
        if self._validated and self._format == "root":
            tree: Arrays = {"event_id": np.repeat(bunch.event_ids, bunch.n_particles)}
            tree |= particle_columns(listed, matched) | {"particle": row}
            columns |= {f"particles.{name}": values for name, values in tree.items()}
        return columns


_NO_POINTS, _NO_IDS = np.empty(0), np.empty(0, np.uint64)
_NO_EVENT = Event(0, Path(), _NO_POINTS, _NO_POINTS, _NO_POINTS, _NO_IDS, _NO_IDS, None, None, None)
_NO_TRUTH = Truth(np.empty(0, np.intp), 0, {}, None, _NO_IDS)
_NO_PARTICLES: Arrays = {"n_hits": np.empty(0, np.intp)}
