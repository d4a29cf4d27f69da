"""What the seeding and the fast-tracking stage share: a `Seeder` inside an `IAlgorithm`.

The ACTS wheel has no headers, so C++ cannot derive from its `IAlgorithm`. This thin Python one
hands the space point columns, uncopied, to the kernel, which releases the GIL.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import acts
import acts.arrow
import acts.examples

from unhelix.acts.geometry.field import detectorInField
from unhelix.acts.geometry.layers import detectorFromGeometry
from unhelix.acts.stages.handles import readHandle, writeHandle
from unhelix.acts.stages.spacepoints import addSpacePoints, coordinates
from unhelix.acts.tables import candidateTable
from unhelix.acts.wheel import seedFiller
from unhelix.detectors.model import Detector
from unhelix.seeding.seeder import Seeder, cap_message


def makeSeeder(
    trackingGeometry: Any, field: Any, detector: Detector | None, **settings: Any
) -> Seeder:
    """A seeder for this geometry, in the provider's field."""
    detector = detectorInField(detector or detectorFromGeometry(trackingGeometry), field)
    return Seeder(detector, **settings)


def logThreshold(seeder: Seeder, level: Any) -> None:
    """Say which tracks are looked for, since ACTS's own seeders start at a lower pT."""
    acts.getDefaultLogger("unhelix", level).info(
        f"finding tracks above minPt = {seeder.settings.min_pt:g} GeV"
    )


def addFinderInputs(
    s: Any,
    trackingGeometry: Any,
    field: Any,
    detector: Detector | None,
    spacePoints: str | None,
    prefix: str,
    logLevel: Any,
    settings: Mapping[str, Any],
    *,
    stereo: bool,
) -> tuple[Seeder, str, Any]:
    """A seeder, the key of its space points, which are made here unless named, and a log level."""
    level = acts.examples.defaultLogging(s, logLevel)()
    seeder = makeSeeder(trackingGeometry, field, detector, **settings)
    logThreshold(seeder, level)
    technologies = ("pixel", "strip", "stereo") if stereo else ("pixel", "strip")
    options = {"technologies": technologies, "prefix": prefix, "logLevel": level}
    key = spacePoints or addSpacePoints(s, trackingGeometry, seeder.detector, **options)
    return seeder, key, level


class FinderStage(acts.examples.IAlgorithm):
    """Finds tracks among space points, and writes them as a table and as ACTS's seeds.

    With a `mass` the tracks are fitted, and a seed holds its whole track.
    """

    def __init__(
        self,
        name: str,
        seeder: Seeder,
        inputSpacePoints: str,
        outputTable: str,
        outputSeeds: str,
        level: Any,
        mass: float | None = None,
    ) -> None:
        super().__init__(name, level)
        self.seeder, self.mass = seeder, mass
        self._points = readHandle(self, acts.SpacePointContainer, inputSpacePoints)
        self._table = writeHandle(self, acts.arrow.ArrowTable, outputTable)
        self._seeds = writeHandle(self, acts.SeedContainer, outputSeeds)
        self._fill = seedFiller()
        # A bad mass is refused now, and Arrow's first use does not delay the first event.
        candidateTable(vars(seeder.search([], [], [], mass=mass)))

    def execute(self, context: Any) -> Any:
        points = self._points(context.eventStore)
        x, y, z = coordinates(points)
        # The caches are cold here, so that even the checks of `Seeder.search` would show.
        found = self.seeder._kernel.search(x, y, z, self.mass)
        if found["n_off_layer"]:
            self.seeder.check_on_layers(found["n_off_layer"], len(x))
        if found["n_capped"]:
            message = f"event {context.eventNumber}: {cap_message(found['n_capped'])}"
            warnings.warn(message, stacklevel=1)
        self._table(context, candidateTable(found))
        seeds = acts.SeedContainer()
        seeds.assignSpacePointContainer(points)
        if self.mass is None:
            self._fill(seeds, None, found["seeds"])
        else:
            self._fill(seeds, found["offsets"], found["hits"])
        self._seeds(context, seeds)
        return acts.examples.ProcessCode.SUCCESS
