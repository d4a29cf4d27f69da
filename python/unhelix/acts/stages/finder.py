"""What the seeding and the fast-tracking stage share: a `Seeder` inside an `IAlgorithm`.

The ACTS wheel has no headers, so from pip no C++ can derive from its `IAlgorithm`. A thin Python
one hands the columns of ACTS's space points, uncopied, to the kernel, which releases the GIL. Where
the native algorithm is built, it goes from the measurements to the tracks by itself.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import acts
import acts.arrow
import acts.examples

from unhelix._core import seeder as kernel
from unhelix.acts.geometry.field import detectorInField
from unhelix.acts.geometry.layers import detectorFromGeometry
from unhelix.acts.stages import native
from unhelix.acts.stages.handles import FunctionStage, readHandle, writeHandle
from unhelix.acts.stages.measurements import Errors, MeasurementReader, timeColumns
from unhelix.acts.stages.spacepoints import addSpacePoints, coordinates, hasColumns, linksOf
from unhelix.acts.tables import candidateTable
from unhelix.acts.wheel import seedFiller
from unhelix.detectors.model import Detector, Layer
from unhelix.seeding.candidates import Candidates
from unhelix.seeding.seeder import Seeder, cap_message


def makeSeeder(
    trackingGeometry: Any, field: Any, detector: Detector | None, **settings: Any
) -> Seeder:
    """A seeder for this geometry, in the provider's field."""
    detector = detectorInField(detector or detectorFromGeometry(trackingGeometry), field)
    return Seeder(detector, **settings)


@dataclass(frozen=True)
class Finder:
    """A seeder, and the keys under which it writes the table and the seeds.

    With a `hypothesis` the tracks are fitted, and a seed holds its whole track.
    """

    name: str
    seeder: Seeder
    table: str
    seeds: str
    level: Any
    hypothesis: Any = None

    @property
    def mass(self) -> float | None:
        return None if self.hypothesis is None else self.hypothesis.mass

    @property
    def timed(self) -> bool:
        """Whether the hits' times are used. ACTS's seeds have none, so those need only `max_t0`."""
        return self.hypothesis is not None or self.seeder.settings.max_t0 is not None


class _TableStage(acts.examples.IAlgorithm):
    """Writes an event's tracks as a table."""

    def __init__(self, finder: Finder) -> None:
        super().__init__(finder.name, finder.level)
        self.finder, self.seeder = finder, finder.seeder
        self._table = writeHandle(self, acts.arrow.ArrowTable, finder.table)
        # A bad mass is refused now, and Arrow's first use does not delay the first event.
        candidateTable(vars(self.seeder.search([], [], [], mass=finder.mass)))
        # ACTS's own seeders start at a lower pT, so a script that changes over should be told.
        threshold = f"finding tracks above minPt = {self.seeder.settings.min_pt:g} GeV"
        acts.getDefaultLogger("unhelix", finder.level).info(threshold)

    def write(self, context: Any, found: Candidates, errors: Mapping[str, Any], count: int) -> None:
        if found.n_off_layer:
            self.seeder.check_on_layers(found.n_off_layer, count)
        if found.n_capped:
            message = f"event {context.eventNumber}: {cap_message(found.n_capped)}"
            warnings.warn(message, stacklevel=1)
        self._table(context, candidateTable(vars(found), errors if self.finder.mass else {}))


class FinderStage(_TableStage):
    """Finds tracks among space points, and writes them as a table and as ACTS's seeds.

    With a `reader`, each hit has the errors of its measurement, if the event has `measurements`.
    `ownPoints` says that the points were made for this stage, which may add single strips to them.
    """

    def __init__(
        self,
        finder: Finder,
        spacePoints: str,
        reader: MeasurementReader | None = None,
        measurements: str = "measurement_subset",
        *,
        ownPoints: bool = False,
    ) -> None:
        super().__init__(finder)
        self._reader, self._ownPoints, self._key = reader, ownPoints, measurements
        self._points = readHandle(self, acts.SpacePointContainer, spacePoints)
        self._seeds = writeHandle(self, acts.SeedContainer, finder.seeds)
        # Space points may come without measurements, so the sequencer must not see this handle.
        self._aside = FunctionStage("measurements", id)
        self._measurements = readHandle(self._aside, acts.examples.MeasurementSubset, measurements)
        self._fill = seedFiller()

    def execute(self, context: Any) -> Any:
        store, mass = context.eventStore, self.finder.mass
        points = self._points(store)
        if self._reader and store.exists(self._key) and (self._ownPoints or _hasLinks(points)):
            found, errors = self._searchMeasurements(
                self._reader, points, self._measurements(store)
            )
        else:
            errors = self._times(points)
            found = self.seeder.search(*coordinates(points), mass=mass, **errors)
        self.write(context, found, errors, len(points))
        seeds = acts.SeedContainer()
        seeds.assignSpacePointContainer(points)
        if mass is None:
            self._fill(seeds, None, found.seeds)
        else:
            self._fill(seeds, found.offsets, found.hits)
        self._seeds(context, seeds)
        return acts.examples.ProcessCode.SUCCESS

    def _times(self, points: Any) -> Errors:
        return timeColumns(points) if self.finder.timed else {}

    def _searchMeasurements(
        self, reader: MeasurementReader, points: Any, measurements: Any
    ) -> tuple[Candidates, Errors]:
        sample, mass = reader.sample(points, measurements), self.finder.mass
        errors = reader.estimate(sample, len(points))
        if self._ownPoints:
            errors = reader.addLoneStrips(errors, points, measurements)
        errors |= self._times(points)
        found = self.seeder.search(*coordinates(points), mass=mass, **errors)
        if mass is not None and len(rows := reader.doubtful(sample, points, found.hits)):
            errors = reader.correct(errors, points, measurements, rows)
            found = self.seeder.refit(*coordinates(points), found, mass, **errors)
        return found, errors


def _hasLinks(points: Any) -> bool:
    return hasColumns(points, "SourceLinks", "VarianceZ", "VarianceR") and bool(linksOf(points[0]))


class _NativeTableStage(_TableStage):
    def __init__(self, finder: Finder) -> None:
        super().__init__(finder)
        self._found = native.nativeModule().FoundHandle(self, finder.seeds)

    def execute(self, context: Any) -> Any:
        tracks, errors, count = self._found(context)
        found = Candidates(**kernel.columns(tracks, self.finder.mass is not None))
        self.write(context, found, errors, count)
        return acts.examples.ProcessCode.SUCCESS


def _addNative(
    s: Any, trackingGeometry: Any, finder: Finder, layers: list[Layer], prefix: str, tracks: str
) -> Any:
    table, settings = _NativeTableStage(finder), finder.seeder.settings
    stage = native.nativeModule().HelixAlgorithm(
        finder.name,
        finder.seeder._kernel,
        (f"{prefix}measurement_subset", f"{prefix}spacepoints", finder.seeds, tracks),
        trackingGeometry,
        {(layer.volume, layer.layer) for layer in layers},
        finder.hypothesis,
        (settings.beam_x, settings.beam_y),
        settings.min_pt,
        finder.timed,
        finder.level,
    )
    s.addAlgorithm(stage)
    s.addAlgorithm(table)
    return stage


def addFinder(
    s: Any,
    trackingGeometry: Any,
    finder: Finder,
    spacePoints: str | None,
    prefix: str,
    *,
    stereo: bool,
    outputTracks: str | None = None,
) -> tuple[str, Any]:
    """Add the finder, and its space points unless they are named.

    Returns:
        The key of the points; and the native stage, if that is used, which writes `outputTracks`.
    """
    detector, measurements = finder.seeder.detector, f"{prefix}measurement_subset"
    technologies = ("pixel", "strip", "stereo") if stereo else ("pixel", "strip")
    layers = [layer for layer in detector.layers if spacePoints or layer.technology in technologies]
    # ACTS estimates a seed's parameters from whole points, which single strips are not.
    pairs = stereo and finder.hypothesis is None
    if spacePoints is None and not pairs and native.nativeModule():
        stage = _addNative(s, trackingGeometry, finder, layers, prefix, outputTracks or "")
        return f"{prefix}spacepoints", stage
    # ACTS warns of each strip that it makes no point of, and we add those ourselves.
    quiet = acts.logging.ERROR if finder.level.value < acts.logging.ERROR.value else finder.level
    options = {"technologies": technologies, "prefix": prefix, "logLevel": quiet}
    key = spacePoints or addSpacePoints(s, trackingGeometry, detector, **options)
    reader = MeasurementReader(trackingGeometry, layers)
    s.addAlgorithm(FinderStage(finder, key, reader, measurements, ownPoints=spacePoints is None))
    return key, None
