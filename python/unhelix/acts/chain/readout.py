"""A reconstructed event, taken off the whiteboard as plain numpy arrays."""

from dataclasses import dataclass
from typing import Any

import acts
import acts.arrow
import acts.examples
import numpy as np
from numpy.typing import NDArray

from unhelix.acts.chain.links import LinkReader
from unhelix.acts.chain.truth import Truth
from unhelix.acts.settings import ChainSettings
from unhelix.acts.stages.handles import Columns, eventColumn, readHandle, tableColumns
from unhelix.acts.stages.measurements import timeColumns
from unhelix.acts.stages.spacepoints import coordinates
from unhelix.acts.stages.vertexing import IMPACTS, perigeeColumns, readVertices
from unhelix.acts.tables import readCandidates, trackMeasurements, trackTableOf
from unhelix.io.tracks import covariance_columns
from unhelix.io.vertices import TREES
from unhelix.seeding.candidates import Candidates
from unhelix.species import PION_MASS
from unhelix.validation import match
from unhelix.vertexing.vertices import Vertices

Indices = NDArray[np.int64]

#: ACTS's double matching: a track and its particle share this much of the hits of each.
MATCHING_RATIO = 0.5
#: A pT is hardly measured if its error at the threshold is this share of it.
ROUGH_PT = 0.2
#: The columns that tracks get from timed hits, in ns.
T0 = ("t0", "sigma_t0")


@dataclass(frozen=True)
class Event:
    number: int
    #: Those of `Truth.particles`, and n_space_points: how many of `points` are each particle's.
    particles: Columns
    #: The seeder's `COLUMNS`, n_hits, `covariance_columns`, the row of the matched `particle` or
    #: -1, and the columns of the dE/dx stage.
    tracks: Columns
    track_offsets: Indices  #: where each track starts in `track_measurements`, and the last ends
    track_measurements: Indices  #: inside out, outliers included
    track_hits: Indices  #: the same without the CKF's outliers: `n_hits` of them for each track
    measurements: Columns  #: those of `Truth`
    #: x, y, z, particle and first measurement of the space points that the seeder was given.
    #: Timed ones also have t and sigma_t.
    points: Columns
    candidates: Candidates | None  #: the helix seeder's, with hits that index `points`
    filter: Columns | None = None  #: the cluster filter's decisions
    unfiltered: "Event | None" = None  #: the same event, reconstructed without the filter
    hepmc_number: int = 0  #: as in `Truth`
    weight: float = 1.0
    collisions: Vertices | None = None  #: their `tracks` are rows of `tracks`
    decays: Vertices | None = None


def addTrackTable(s: Any, prefix: str, tracks: str = "ambi") -> str:
    """Write ACTS's tracks and their matched particles as a table; return its key.

    Call it before `addDedxPid`, which then reads the same table.
    """
    key = f"{prefix}track_table"
    made = trackTableOf(
        s,
        f"{prefix}{tracks}_tracks",
        key,
        level=s.config.logLevel,
        inputParticles="particles",
        inputTrackParticleMatching=f"{prefix}{tracks}_track_particle_matching",
    )
    if made != key:
        raise RuntimeError(f"these tracks are already in the table {made}, without their particles")
    return key


def kalmanTracks(container: Any, table: Any) -> tuple[Columns, Indices, Indices]:
    """Columns, offsets and measurements of a track container and its `addTrackTable`."""
    columns = perigeeColumns(container)
    covariance = columns.pop("covariance")
    columns |= {
        "n_hits": np.array(container.nMeasurements, dtype=np.int64),
        "chi2": np.array(container.chi2, dtype=float),
        "ndf": np.array(container.ndf, dtype=np.int64),
        "n_holes": np.array(container.nHoles, dtype=np.int64),
        "n_outliers": np.array(container.nOutliers, dtype=np.int64),
        **covariance_columns(covariance),
        "particle": eventColumn(table, "majority_particle_id").astype(np.int64),
    }
    return columns, *trackMeasurements(table)


def _kalmanTimes(container: Any) -> Columns:
    time = np.array(container.parameters).reshape(-1, 6)[:, 5]
    variance = np.array(container.covariance).reshape(-1, 6, 6)[:, 5, 5]
    return dict(
        zip(T0, np.stack([time, np.sqrt(np.abs(variance))]) / acts.UnitConstants.ns, strict=True)
    )


def _known(times: NDArray[Any] | None, count: int) -> NDArray[np.float32]:
    """An event in which no point has a time still has the columns that the others have."""
    return np.full(count, np.nan if times is None else times, np.float32)


def _outliers(container: Any, offsets: Indices) -> NDArray[np.bool_]:
    """Which of the measurements in the table of this container are outliers."""
    flags = np.zeros(offsets[-1], dtype=bool)
    for row in np.flatnonzero(container.nOutliers).tolist():
        kinds = (state.typeFlags for state in container[row].trackStatesReversed)
        inwards = [kind.isOutlier for kind in kinds if kind.hasMeasurement]
        flags[offsets[row] : offsets[row + 1]] = inwards[::-1]
    return flags


def _inherited(
    candidates: Candidates | None, links: Indices, offsets: Indices, measurements: Indices
) -> Columns:
    """`displaced` and `probability` of the CKF's tracks, averaged over the hits' candidates."""
    sums = np.zeros((3, len(offsets) - 1))
    if candidates is not None:
        of_hit = np.zeros((3, max(links.max(initial=0), measurements.max(initial=0)) + 1))
        values = [np.ones(len(candidates)), candidates.displaced, candidates.probability]
        of_hit[:, links[candidates.hits, 0]] = np.repeat(values, np.diff(candidates.offsets), 1)
        running = np.pad(of_hit[:, measurements].cumsum(axis=1), ((0, 0), (1, 0)))
        sums = np.diff(running[:, offsets])
    hits, displaced, probability = sums
    mean = np.minimum(probability / np.maximum(hits, 1), 1)
    return {"displaced": displaced > hits / 2, "probability": np.where(hits > 0, mean, np.nan)}


def _mayExceed(tracks: Columns, minPt: float) -> NDArray[np.bool_]:
    """Tracks above `minPt`, and those within three sigmas of it whose pT is hardly measured.

    Without a field no track has a pT, and all are kept.
    """
    error = tracks["sigma_qop"] * np.cosh(tracks["eta"])  # of 1 / pT
    # Three hits of a soft track always look as if they might be a stiff one's.
    rough = (error * minPt > ROUGH_PT) & (tracks["n_hits"] > 3)
    return (1 / tracks["pt"] - 3 * error * rough <= 1 / minPt) | np.isnan(tracks["pt"])


def fittedTracks(
    fitted: Candidates, links: Indices, truth: Truth
) -> tuple[Columns, Indices, Indices]:
    """The same from the fast fit, given the `measurementIndices` of its space points."""
    pairs = links[fitted.hits]
    measurements = pairs[pairs >= 0]
    offsets = np.append(0, np.cumsum((pairs >= 0).sum(axis=1)))[fitted.offsets]
    matched = match(
        offsets,
        measurements,
        truth.measurements["particle"],
        len(truth.particles["pt"]),
        least_share=MATCHING_RATIO,
        least_purity=np.nextafter(MATCHING_RATIO, 1),
    )
    assert fitted.covariance is not None
    numbers = ("pt", "eta", "phi", "d0", "z0", "chi2", "probability")
    counts = ("ndf", "n_holes", "n_outliers")
    columns = {
        **{name: getattr(fitted, name).astype(float) for name in numbers},
        **{name: getattr(fitted, name).astype(np.int64) for name in counts},
        "charge": fitted.charge.astype(np.int8),
        "n_hits": np.diff(offsets),
        "displaced": fitted.displaced.copy(),
        **covariance_columns(fitted.covariance.astype(float)),
        "particle": matched.particle,
    }
    return columns, offsets, measurements


class EventReader:
    """Reads the reconstruction that the chain wrote under `prefix`, for a later `stage`."""

    def __init__(self, stage: Any, s: Any, settings: ChainSettings, prefix: str) -> None:
        table = acts.arrow.ArrowTable
        kinds = {"spacepoints": acts.SpacePointContainer}
        if settings.tracking == "fast":
            kinds["helix_tracks"] = table
        else:
            kinds |= {"ambi_tracks": acts.examples.ConstTrackContainer, "track_table": table}
            if settings.seeder == "helix":
                kinds["helix_candidates"] = table
        if settings.pid:
            kinds["dedx_pid"] = table
            if settings.tracking == "fast":
                kinds["identified_tracks"] = table
        if settings.vertices:
            kinds |= dict.fromkeys((IMPACTS, *TREES[: 1 + settings.displaced]), table)
        self._handles = {key: readHandle(stage, kind, prefix + key) for key, kind in kinds.items()}
        self._links = LinkReader(stage, s, f"{prefix}spacepoints")
        self._min_pt, self._timed = settings.min_pt, settings.time_resolution is not None

    def __call__(self, context: Any, truth: Truth) -> Event:
        board = {key: handle(context.eventStore) for key, handle in self._handles.items()}
        links = self._links(context.eventStore, board["spacepoints"])
        xyz = zip("xyz", coordinates(board["spacepoints"]), strict=True)
        points: Columns = {name: np.array(view, np.float32) for name, view in xyz}
        points["measurement"] = links[:, 0]
        if self._timed:
            times = timeColumns(board["spacepoints"]) if len(links) else {}
            points |= {name: _known(times.get(name), len(links)) for name in ("t", "sigma_t")}
        points["particle"] = owners = truth.particle_of(links)
        counts = np.bincount(owners[owners >= 0], minlength=len(truth.particles["pt"]))

        candidates = None
        if (found := board.get("helix_tracks", board.get("helix_candidates"))) is not None:
            candidates = readCandidates(found)
        if candidates is not None and "helix_tracks" in board:
            fitted, masses = candidates, np.full(len(candidates), PION_MASS)
            if "identified_tracks" in board:
                table = board["identified_tracks"].as_table()
                fitted, masses = readCandidates(table), table["fit_mass"].to_numpy()
            tracks, offsets, measurements = fittedTracks(fitted, links, truth)
            tracks["fit_mass"] = masses.astype(float)
            if self._timed:
                tracks |= {name: _known(getattr(fitted, name), len(fitted)) for name in T0}
            outliers = np.zeros(len(measurements), dtype=bool)
        else:
            table = board["track_table"].as_table()
            tracks, offsets, measurements = kalmanTracks(board["ambi_tracks"], table)
            tracks |= _inherited(candidates, links, offsets, measurements)
            if self._timed:
                tracks |= _kalmanTimes(board["ambi_tracks"])
            hypotheses = (track.particleHypothesis for track in board["ambi_tracks"])
            tracks["fit_mass"] = np.array([each.mass for each in hypotheses], dtype=float)
            outliers = _outliers(board["ambi_tracks"], offsets)
        for key in ("dedx_pid", IMPACTS):
            if key in board:
                tracks |= tableColumns(board[key].as_table())

        kept, lengths = _mayExceed(tracks, self._min_pt), np.diff(offsets)
        vertices = {key: readVertices(board[key]).among(kept) for key in TREES if key in board}
        return Event(
            context.eventNumber,
            truth.particles | {"n_space_points": counts},
            {name: column[kept] for name, column in tracks.items()},
            np.append(0, np.cumsum(lengths[kept])),
            measurements[np.repeat(kept, lengths)],
            measurements[np.repeat(kept, lengths) & ~outliers],
            truth.measurements,
            points,
            candidates,
            hepmc_number=truth.hepmc_number,
            weight=truth.weight,
            collisions=vertices.get("primary_vertices"),
            decays=vertices.get("secondary_vertices"),
        )
