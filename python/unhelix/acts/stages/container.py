"""Our fitted tracks in ACTS's track container."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, repeat
from typing import Any

import acts
import acts.arrow
import acts.examples
import numpy as np
from numpy.typing import NDArray

from unhelix.acts.stages.handles import readHandle, writeHandle
from unhelix.acts.stages.spacepoints import stereoRows
from unhelix.acts.tables import readCandidates
from unhelix.acts.wheel import MOST_SEED_POINTS, checkWritableColumns, writableColumn
from unhelix.errors import InputError
from unhelix.seeding.candidates import Candidates
from unhelix.seeding.seeder import Seeder

#: A track whose hits have no time is at zero, give or take a bunch crossing.
TIME_VARIANCE = (25 * acts.UnitConstants.ns) ** 2


@dataclass
class FastTracks:
    """What `addHelixTracking` has put into a sequencer."""

    seeder: Seeder
    hypothesis: Any
    spacePoints: str
    table: str
    seeds: str  #: one for each track, with all its points
    links: str | None = None  #: once made from those: tracks that hold measurements and no more

    def linked(self, s: Any, trackingGeometry: Any, level: Any) -> str:
        """The key `links`, whose stage is added the first time."""
        if self.links is None:
            self.links = f"{self.table}_links"
            keys = {"inputSeeds": self.seeds, "outputTracks": self.links}
            s.addAlgorithm(
                acts.examples.SeedsToTracks(level=level, trackingGeometry=trackingGeometry, **keys)
            )
        return self.links


class TrackContainerStage(acts.examples.IAlgorithm):
    """Adds the fit to the tracks of `FastTracks.links`; rows stay those of the table.

    A track has its perigee parameters, and a state for each measurement that holds the source
    link and the surface. `takeStates` gives it those of a Kalman filter instead. The `native`
    finder writes such tracks itself, so after that this stage is idle unless states are asked for.
    """

    def __init__(
        self,
        fast: FastTracks,
        outputTracks: str,
        level: Any,
        covarianceScale: float = 1.0,
        native: Any = None,
    ) -> None:
        super().__init__("track container", level)
        self._fast, self._key, self._native = fast, outputTracks, native
        beam = fast.seeder.settings
        self._perigee = acts.Surface.createPerigee(acts.Vector3(beam.beam_x, beam.beam_y, 0))
        self._hypothesis, self._scale = fast.hypothesis, covarianceScale
        self._table = readHandle(self, acts.arrow.ArrowTable, fast.table)
        self._points = readHandle(self, acts.SpacePointContainer, fast.spacePoints)
        self.fitters: Sequence[Any] = ()
        if native is None:
            self._connect()

    def _connect(self) -> None:
        checkWritableColumns()
        assert self._fast.links is not None
        self._links = readHandle(self, acts.examples.ConstTrackContainer, self._fast.links)
        self._tracks = writeHandle(self, acts.examples.ConstTrackContainer, self._key)

    def linked(self) -> FastTracks:
        """The tracks that this stage starts from. It takes over from a native finder here."""
        if self._native is not None:
            self._fast = replace(self._fast, links=f"{self._fast.table}_native")
            self._connect()
            self._native.divertTracks(self._fast.links)
            self._native = None
        return self._fast

    def takeStates(self, fitters: Sequence[Any]) -> None:
        """Run these stages first, in each event, and take the states of the last one's tracks."""
        self.fitters, key = fitters, fitters[-1].config.outputTracks
        self._fitted = readHandle(self, acts.examples.ConstTrackContainer, key)

    def execute(self, context: Any) -> Any:
        if self._native is not None:
            return acts.examples.ProcessCode.SUCCESS
        fit = readCandidates(self._table(context.eventStore))
        if (longest := np.diff(fit.offsets).max(initial=0)) > MOST_SEED_POINTS:
            raise InputError(f"ACTS takes up to {MOST_SEED_POINTS} points a track, got {longest}")
        linked = self._links(context.eventStore)
        copy = acts.examples.TrackContainer
        container = self._withStates(context, linked) if self.fitters else copy(linked)
        tracks, proxy = list(container), acts.examples.TrackProxy
        # These three can only be set track by track; `map` keeps the loops out of the interpreter.
        deque(map(proxy.referenceSurface.fset, tracks, repeat(self._perigee)), maxlen=0)
        deque(map(proxy.particleHypothesis.fset, tracks, repeat(self._hypothesis)), maxlen=0)
        deque(map(proxy.linkForward, tracks), maxlen=0)
        columns = _parameters(fit, self._fast.seeder.settings.min_pt, self._scale)
        if not self.fitters:  # whose counts go with their states
            stereo = stereoRows(self._points(context.eventStore))
            columns["nMeasurements"], columns["nOutliers"] = _flagOutliers(tracks, fit, stereo)
            columns["nHoles"] = fit.n_holes
        container = container.makeConst()
        for name, values in columns.items():
            writableColumn(container, name)[:] = values
        self._tracks(context, container)
        return acts.examples.ProcessCode.SUCCESS

    def _withStates(self, context: Any, linked: Any) -> Any:
        for stage in self.fitters:
            stage.execute(context)
        # A fitter leaves out the tracks that it fails on.
        fitted = {}
        for track in self._fitted(context.eventStore):
            fitted.update(dict.fromkeys(_measurements(track)[-1:], track))
        container = acts.examples.TrackContainer()
        for track in linked:
            found = (fitted[each] for each in reversed(_measurements(track)) if each in fitted)
            container.makeTrack().copyFrom(next(found, track))
        return container


def _measurements(track: Any) -> list[int]:
    """Their indices, outside in."""
    unpack = acts.examples.IndexSourceLink.fromSourceLink
    states = (state for state in track.trackStatesReversed if state.typeFlags.hasMeasurement)
    return [unpack(state.uncalibratedSourceLink).index() for state in states]


def _flagOutliers(tracks: list[Any], fit: Candidates, stereo: range) -> tuple[NDArray[Any], ...]:
    """Mark the states of the hits that the fit gave no weight; count the others, and those."""
    assert fit.outliers is not None
    sizes = 1 + ((stereo.start <= fit.hits) & (fit.hits < stereo.stop))  # states for each hit
    before, flagged = (np.append(0, each.cumsum()) for each in (sizes, sizes * fit.outliers))
    hits = np.flatnonzero(fit.outliers)
    rows = np.searchsorted(fit.offsets, hits, side="right") - 1
    first = before[hits] - before[fit.offsets[rows]]
    for row, start, stop in np.column_stack([rows, first, first + sizes[hits]]).tolist():
        for state in islice(tracks[row].trackStates, start, stop):
            state.typeFlags.isOutlier = True
    outliers = np.diff(flagged[fit.offsets])
    return np.diff(before[fit.offsets]) - outliers, outliers


def _parameters(fit: Candidates, minPt: float, covarianceScale: float) -> dict[str, NDArray[Any]]:
    """ACTS cannot compute with NaN, so `minPt` stands in for the pT of a straight track."""
    theta = 2 * np.arctan(np.exp(-fit.eta.astype(float)))
    straight = np.isnan(fit.pt)
    q_over_p = np.sin(theta) * np.where(straight, 1 / minPt, fit.charge / fit.pt)
    covariance, time = np.zeros((len(fit), 6, 6)), np.zeros(len(fit))
    covariance[:, :5, :5], covariance[:, 5, 5] = fit.covariance, TIME_VARIANCE
    covariance[straight, 4] = covariance[straight, :, 4] = 0
    covariance[straight, 4, 4] = q_over_p[straight] ** 2
    if fit.t0 is not None and fit.sigma_t0 is not None:
        timed, ns = np.isfinite(fit.t0 + fit.sigma_t0), acts.UnitConstants.ns
        time[timed], covariance[timed, 5, 5] = fit.t0[timed] * ns, (fit.sigma_t0[timed] * ns) ** 2
    return {
        "parameters": np.column_stack([fit.d0, fit.z0, fit.phi, theta, q_over_p, time]),
        "covariance": covariance * covarianceScale,
        "chi2": fit.chi2,
        "ndf": fit.ndf,
    }
