"""Collisions and decays, from the tracks that `Seeder.fit` returns."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from unhelix._core import vertexing as kernel
from unhelix.detectors.kernel_field import kernel_field
from unhelix.detectors.model import Detector
from unhelix.errors import InputError
from unhelix.vertexing import odds
from unhelix.vertexing.beam import Beam
from unhelix.vertexing.cascades import merge_cascades
from unhelix.vertexing.decay_fit import DecayFit
from unhelix.vertexing.decays import DecaySearch
from unhelix.vertexing.layers import Layers
from unhelix.vertexing.masses import invariant_mass
from unhelix.vertexing.settings import VertexSettings
from unhelix.vertexing.terms import Terms
from unhelix.vertexing.tracks import PARAMETERS, Tracks
from unhelix.vertexing.vertices import Vertices, from_kernel, records

if TYPE_CHECKING:
    import awkward as ak

Points = tuple[Any, ...]

_NO_TRACKS = {name: np.zeros(0) for name in (*PARAMETERS, "covariance")}
#: Straight tracks are fitted as helices in this field, in T. It bends them by 1 µm in a metre.
_NO_FIELD = 1e-5
#: The columns that each track gains, beside `collision` and `cosmic`.
_IMPACTS = ("ip_xy", "ip_z", "sigma_ip_xy", "sigma_ip_z")


class Vertexer:
    """Finds the collisions and the decays among fitted tracks. One can serve several threads.

    Tracks are the records of `Seeder.fit`, for one event or with one list an event; the result has
    the same layout. One event's may also be a mapping of pt, eta, phi, d0, z0, charge and
    covariance. A track whose numbers are not finite, as after a failed fit, is left out.

    Args:
        detector: Where the tracks were found.
        field: Along z at the centre, in T, if not the detector's, whose shape is kept.
        settings: The other fields of `VertexSettings`. Give `beam_x` and `beam_y` as to the seeder,
            and `beam_width` if you know it.
    """

    def __init__(self, detector: Detector, field: float | None = None, **settings: Any) -> None:
        if not isinstance(detector, Detector):
            raise TypeError(
                f"detector must be a Detector, such as unhelix.detectors.odd(), got {detector!r}"
            )
        self.detector = detector
        self.settings = VertexSettings.from_dict(
            {"field": detector.field if field is None else field} | settings
        )
        self._layers, s = Layers(detector), self.settings
        shape = kernel_field(detector)
        self._magnets = {
            bent: kernel.Magnet(field or _NO_FIELD, shape, s.beam_x, s.beam_y)
            for bent, field in {True: s.field, False: 0}.items()
        }
        stated = s.beam_width is not None
        self._beam = kernel.Beam(s.beam_dx, s.beam_dy, s.beam_width or 0) if stated else None

    def __repr__(self) -> str:
        return f"Vertexer({self.detector.name!r}, {self.settings})"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Vertexer, **dataclasses.asdict(self.settings)), (self.detector,)

    def collisions(self, tracks: Any) -> "ak.Array":
        """The collisions that left two tracks or more, by falling sum of squared pT.

        Returns:
            Records of x, y, z in mm with their sigmas and `covariance`, chi2, ndf, n_tracks,
            sum_pt2 in GeV squared, and the lists `tracks` (rows in the event) and `track_weight`.
            If the tracks have `t0` and `sigma_t0`, the records have `t` and `sigma_t` in ns.
        """
        return _records(lambda event: self.search(event)[0], tracks)

    def impact_parameters(self, tracks: Any) -> "ak.Array":
        """How far each track misses its collision, which is fitted without that track.

        Returns:
            A record for each track: `collision`, the row of the likeliest among `collisions`;
            `ip_xy` and `ip_z`, its d0 and z0 from there in mm, with `sigma_ip_xy` and `sigma_ip_z`;
            and `cosmic`, if it is one half of a cosmic ray. Without a collision or a sound fit,
            `collision` is -1 and the distances are NaN.
        """
        import awkward as ak

        events = [self.search(e)[0].of_tracks for e in (tracks if _is_nested(tracks) else [tracks])]
        parts = events or [self.search(_NO_TRACKS)[0].of_tracks]
        flat = ak.zip({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
        counts = np.array([len(event["collision"]) for event in events], dtype=np.int64)
        return ak.unflatten(flat, counts) if _is_nested(tracks) else flat

    def measure_beam(self, events: Iterable[Any]) -> dict[str, float]:
        """Measure the beam on the tracks of many events together.

        Returns:
            `beam_width`, `beam_dx` and `beam_dy` in mm, as keywords for another `Vertexer`. It is
            empty if the events have under ten collisions.
        """
        packed = [self._tracks(event).packed for event in events]
        beam = kernel.measure_beam(packed, self.settings.simd)
        if beam is None:
            return {}
        return {"beam_width": beam.width, "beam_dx": beam.x, "beam_dy": beam.y}

    def decays(
        self,
        tracks: Any,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
        z: ArrayLike | None = None,
    ) -> "ak.Array":
        """The decays to two tracks or more. No track is in two.

        Args:
            tracks: Best from a seeder with `displaced=True`.
            x, y, z: The points in mm that the tracks were found in. They tell where each track
                starts, which removes most chance crossings.

        Returns:
            Records of the position as for `collisions`, px, py, pz and `mass` as pions in GeV,
            `flight` in mm, `cos_pointing`, `pdg`, `probability`, and more: see the manual.
        """
        if len({x is None, y is None, z is None}) > 1:
            raise InputError("x, y and z must all be given, or none")

        def find(event: Any, *points: Any) -> Vertices:
            return self._decays(self.decay_search(event, points or None)[1])

        given = {} if x is None else {"x": x, "y": y, "z": z}
        return _records(find, tracks, **given)

    def fit(self, tracks: Any, groups: Any, masses: Any = None) -> "ak.Array":
        """Fit tracks of your own choice to common vertices, whatever the chi2.

        Args:
            tracks: As for `collisions`.
            groups: Lists of two or more rows of the event's tracks, such as `[[0, 4], [1, 2, 7]]`.
            masses: What each track is, as for `invariant_mass`: for instance `["muon", "muon",
                "kaon"]` for groups of three, or a list for each group. By default all are pions.

        Returns:
            One record a group, as from `decays` but without `probability` and `cascade`. Its `mass`
            and `sigma_mass` are for these `masses`.
        """

        def fit(event: Any, rows: Any = ()) -> Vertices:
            fitter = self._fitter(self._tracks(event))[1]
            return self._placed(fitter.completed(fitter.groups(*_groups(rows, fitter.tracks))))

        fitted = _records(fit, tracks, groups=groups)
        if masses is not None:
            found = invariant_mass(fitted, masses=masses)
            fitted["mass"], fitted["sigma_mass"] = found["mass"], found["sigma_mass"]
        return fitted

    def search(
        self, tracks: Any, *, decays: bool = False, points: Points | None = None
    ) -> tuple[Vertices, Vertices | None]:
        """One event's collisions, and its decays if asked for, as numpy columns.

        The collisions' `of_tracks` holds the columns of `impact_parameters`.

        Args:
            tracks: Also `Candidates`, as from `Seeder.search`.
            points: x, y and z, as for `decays`.
        """
        if not decays:
            return self._fitter(self._tracks(tracks))[0], None
        collisions, search = self.decay_search(tracks, points)
        return collisions, self._decays(search)

    def decay_search(
        self, tracks: Any, points: Points | None, weights: odds.Weights | None = None
    ) -> tuple[Vertices, DecaySearch]:
        """One event's collisions, and its search for decays before it is run, to train its odds."""
        packed = self._tracks(tracks, points)
        collisions, fitter = self._fitter(packed)
        terms = Terms(packed, fitter.beam, collisions.of_tracks, self._layers)
        usable = packed.sound & ~collisions.of_tracks["cosmic"]
        return collisions, DecaySearch(fitter, terms, usable, weights)

    def _tracks(self, tracks: Any, points: Points | None = None) -> Tracks:
        packed = Tracks.of(tracks, points, bent=self.settings.field != 0)
        return packed if self.settings.use_time else dataclasses.replace(packed, times=None)

    def _fitter(self, tracks: Tracks) -> tuple[Vertices, DecayFit]:
        """The collisions, and what fits decays beside them."""
        found = kernel.collisions(tracks.packed, self._beam, self.settings.simd)
        collisions = from_kernel(found, {"track_weight": found["weights"]})
        columns = {"sum_pt2": found["sum_pt2"] if tracks.bent else found["sum_pt2"] * np.nan}
        if tracks.times is not None:
            columns |= {"t": found["t"], "sigma_t": found["sigma_t"]}
        of_tracks = {
            "collision": found["collision"],
            **dict(zip(_IMPACTS, found["impact"].reshape(-1, 4).T.copy(), strict=True)),
            "cosmic": found["other_half"] >= 0,
        }
        collisions = dataclasses.replace(collisions.with_columns(columns), of_tracks=of_tracks)
        sizes, spot = collisions["n_tracks"], found["beam"]
        share = sizes * len(sizes) / max(sizes.sum(), 1)
        beam = Beam(spot.x, spot.y, spot.width, collisions["z"], collisions["sigma_z"], share)
        fitter = DecayFit(tracks, beam, self._layers, self._magnets[tracks.bent], self.settings)
        return self._placed(collisions), fitter

    def _decays(self, search: DecaySearch) -> Vertices:
        found = merge_cascades(search, search.find())
        pair, fitter = found["n_tracks"] == 2, search.fit
        points = np.where(pair, found["v0"], fitter.points_back(found))
        kept = points | (found["mass"] >= self.settings.pointing_below) | (not search.tracks.bent)
        found = found.where(kept | (fitter.is_heavy_flavour(found) & ~pair))
        found = found.with_columns({"probability": odds.probability_of(found["log_odds"])})
        return self._placed(fitter.completed(found.without("log_odds", "v0")))

    def _placed(self, vertices: Vertices) -> Vertices:
        """In the detector's frame."""
        x, y = vertices["x"] + self.settings.beam_x, vertices["y"] + self.settings.beam_y
        return vertices.with_columns({"x": x, "y": y})


def _groups(groups: Any, tracks: Tracks) -> tuple[Any, Any]:
    """Offsets and members."""
    import awkward as ak

    groups = ak.Array(groups)
    if not len(groups):
        return np.zeros(1, np.int32), np.zeros(0, np.int32)
    members = np.asarray(ak.flatten(groups, axis=None))
    if groups.ndim != 2 or (members.size and members.dtype.kind not in "iu"):
        raise InputError(f"groups must be lists of rows of the tracks, got {groups.type}")
    wrong = members[(members < 0) | (members >= len(tracks))]
    if wrong.size:
        raise InputError(f"groups must hold rows of the {len(tracks)} tracks, got {wrong[0]}")
    sizes, members = np.asarray(ak.num(groups)), members.astype(np.int64)
    if not tracks.sound[members].all():
        raise InputError(f"track {members[~tracks.sound[members]][0]} has no sound fit")
    if len(np.unique(np.repeat(np.arange(len(sizes)), sizes) * len(tracks) + members)) < len(
        members
    ):
        raise InputError("a group must not hold a track twice")
    return np.append(0, np.cumsum(sizes)), members


def _is_nested(tracks: Any) -> bool:
    """Whether these are the tracks of many events: lists of records, or records of lists."""
    ak = sys.modules.get("awkward")
    if not (ak and isinstance(tracks, ak.Array)):
        return False
    return bool((tracks["pt"] if "pt" in tracks.fields else tracks).ndim == 2)


def _records(find: Callable[..., Vertices], tracks: Any, **others: Any) -> "ak.Array":
    """`find(tracks, *others)` as records, for one event or for each."""
    import awkward as ak

    if not _is_nested(tracks):
        return find(tracks, *others.values()).to_awkward()
    events = [find(*event) for event in _events(tracks, others)]
    counts = np.array([len(event) for event in events], dtype=np.int64)
    return ak.unflatten(records(events or [find(_NO_TRACKS)]), counts)


def _events(tracks: "ak.Array", others: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    for name, values in others.items():
        if len(values) != len(tracks):
            raise InputError(
                f"{name} must have one list for each of the {len(tracks)} events, got {len(values)}"
            )
    return zip(tracks, *others.values(), strict=True)
