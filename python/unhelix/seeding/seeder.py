"""The track finder and its fit, on arrays."""

import dataclasses
import functools
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix._core import seeder as kernel
from unhelix.detectors.model import Detector
from unhelix.errors import InputError
from unhelix.seeding.candidates import FITTED, Candidates, records
from unhelix.seeding.hit_lists import flat_lists, lists_by_event, masses
from unhelix.seeding.points import (
    Hits,
    Measurements,
    coordinates,
    each_event,
    event_hits,
    is_nested,
)
from unhelix.seeding.settings import SeederSettings
from unhelix.seeding.tracker import kernel_tracker
from unhelix.seeding.turning import turned
from unhelix.species import PION_MASS

if TYPE_CHECKING:
    import awkward as ak

#: What only the search can tell of a track.
_SEARCHED = ("displaced", "probability", "n_holes")


class Seeder:
    """Finds and fits the tracks among the space points of an event.

    One seeder can serve several threads.

    Args:
        detector: Its layers, material and field, such as `unhelix.detectors.odd()`.
        field: Bz at the centre in T, of either sign. By default it is the detector's, whose shape
            is kept in any case. With 0, tracks are straight: their pT is NaN and their charge 0.
        min_pt: Minimum transverse momentum, in GeV. Without a field it sets the scattering.
        displaced: Also find tracks that start far from the beam.
        max_d0: Largest transverse impact parameter of a prompt track, in mm.
        max_z0: Half length of the beam region, in mm.
        beam_x: x of the beam spot, in mm.
        beam_y: y of the beam spot, in mm.
        beam_z: z of the beam region's centre, in mm.
        threads: Threads within one event. The result is the same.
        simd: The vector instruction set: auto, baseline, avx2 or avx512. The result is the same.
        min_probability: Least chance that a track is one particle's.
        alignment: Spread that misalignment adds to the hits' resolution, in mm: one number, or
            one for each of `detector.layers`.
        method: Where seeds come from. "triplets" takes them from the hits, and is the faster.
            "scan" unravels the hits for a grid of trial helices, and takes them from the peaks.
        max_t0: If hits have times, drop the hits and tracks that are further than this from the
            crossing's time of zero, in ns.

    Raises:
        InputError: If a setting is out of its range.
    """

    def __init__(
        self,
        detector: Detector,
        field: float | None = None,
        *,
        min_pt: float = SeederSettings.min_pt,
        displaced: bool = SeederSettings.displaced,
        max_d0: float = SeederSettings.max_d0,
        max_z0: float = SeederSettings.max_z0,
        beam_x: float = SeederSettings.beam_x,
        beam_y: float = SeederSettings.beam_y,
        beam_z: float = SeederSettings.beam_z,
        threads: int = SeederSettings.threads,
        simd: str = SeederSettings.simd,
        min_probability: float = SeederSettings.min_probability,
        alignment: float | Sequence[float] = SeederSettings.alignment,
        method: str = SeederSettings.method,
        max_t0: float | None = SeederSettings.max_t0,
    ) -> None:
        given = dict(locals())
        if not isinstance(detector, Detector):
            raise TypeError(
                f"detector must be a Detector, such as unhelix.detectors.odd(), got {detector!r}"
            )
        self.detector = detector
        self.field = detector.field if field is None else field
        given["field"] = self.field
        values = {known.name: given[known.name] for known in dataclasses.fields(SeederSettings)}
        self.settings = SeederSettings(**values)
        values = dataclasses.asdict(self.settings)
        tracker = kernel_tracker(detector, values.pop("alignment"))
        self._kernel = kernel.Seeder(tracker, **values)

    def __repr__(self) -> str:
        return f"Seeder({self.detector.name!r}, {self.settings})"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Seeder, **dataclasses.asdict(self.settings)), (self.detector,)

    def find(
        self, x: ArrayLike, y: ArrayLike, z: ArrayLike, **own: Unpack[Measurements]
    ) -> "ak.Array":
        """Find the tracks, with the finder's own estimate of each helix.

        Args:
            x: Of each point, in mm: one event's, or an awkward array with a list for each event.
            y: Likewise.
            z: Likewise.
            **own: Each hit's `sigma_u` and `sigma_v` in mm, its strip's `angle` in rad, and its
                `t` and `sigma_t` in ns. All are optional, and nested as `x` is.

        Returns:
            A record for each track, in a list for each event if the points are. It has `hits`,
            the indices of its points, inside out; `pt` in GeV, `eta`, `phi`, `d0` and `z0` in mm,
            `charge`, `chi2`, `ndf`, `displaced`, `probability`, `n_holes` and `n_outliers`. If the
            hits have `sigma_t` it also has `t0` and `sigma_t0` in ns, for a pion's speed.
        """
        return self._records(x, y, z, None, own)

    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        z: ArrayLike,
        mass: float = PION_MASS,
        **own: Unpack[Measurements],
    ) -> "ak.Array":
        """Find the tracks, and fit each through the detector's material.

        Args:
            x: As for `find`.
            y: Likewise.
            z: Likewise.
            mass: Of the particles, in GeV. Under the electron's, bremsstrahlung is allowed for.
            **own: As for `find`.

        Returns:
            The records of `find` with the fit's values, and `covariance`: 5 by 5, of d0, z0, phi,
            theta and q/p. Tracks that the fit puts clearly beyond `min_pt`, `max_d0` or `max_z0`
            are left out.
        """
        return self._records(x, y, z, mass, own)

    @overload
    def refit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        z: ArrayLike,
        hits: Candidates,
        mass: ArrayLike = ...,
        **own: Unpack[Measurements],
    ) -> Candidates: ...
    @overload
    def refit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        z: ArrayLike,
        hits: ArrayLike,
        mass: ArrayLike = ...,
        **own: Unpack[Measurements],
    ) -> "ak.Array": ...
    def refit(
        self, x: Any, y: Any, z: Any, hits: Any, mass: Any = PION_MASS, **own: Unpack[Measurements]
    ) -> Any:
        """Fit given lists of hits. No track is cut, and tracks may share hits.

        A looper is fitted on its way out, and the hits on its way back count as outliers.

        Args:
            x: As for `find`.
            y: Likewise.
            z: Likewise.
            hits: For each track the indices of 3 to 1000 points, in any order, such as
                `tracks.hits`; or the `Candidates` of `search`.
            mass: In GeV: one for all tracks, or one for each.
            **own: As for `find`.

        Returns:
            The tracks in the order given, as records like those of `fit` but for `displaced`,
            `probability` and `n_holes`, which only a search tells. `Candidates` come back as
            `Candidates`, and keep those.

        Raises:
            InputError: If a list is too short, repeats a hit, or has one that lies on no layer.
        """
        if isinstance(hits, Candidates):
            event = event_hits(x, y, z, own)
            fitted = self._refit(event, hits.offsets, hits.hits, mass, hits.merged)
            kept = (*_SEARCHED, "seeds", "n_off_layer", "n_capped")
            return dataclasses.replace(fitted, **{name: getattr(hits, name) for name in kept})
        import awkward as ak

        points = list(each_event(x, y, z, own))
        if not is_nested(x):
            return records([self._refit(points[0], *flat_lists(hits), mass)], FITTED)
        lists = lists_by_event(hits, mass, len(points))
        events = [self._refit(event, *each) for event, each in zip(points, lists, strict=True)]
        tracks = records(events or [self._no_tracks(PION_MASS, own)], FITTED)
        return ak.unflatten(tracks, np.array([len(event) for event in events], dtype=np.int64))

    def search(
        self,
        x: ArrayLike,
        y: ArrayLike,
        z: ArrayLike,
        *,
        mass: float | None = None,
        **own: Unpack[Measurements],
    ) -> Candidates:
        """Find one event's tracks with the least overhead: it neither warns nor needs awkward.

        Args:
            x: Of each point, in mm.
            y: Likewise.
            z: Likewise.
            mass: If given, the tracks are fitted for this mass in GeV.
            **own: As for `find`.

        Returns:
            The tracks as numpy columns, with counts of what `find` would warn about.
        """
        return self._search(event_hits(x, y, z, own), mass)

    def chance(
        self,
        x: ArrayLike,
        y: ArrayLike,
        z: ArrayLike,
        *,
        mass: float | None = None,
        **own: Unpack[Measurements],
    ) -> Candidates:
        """Search one event with each layer turned about z by its own angle.

        No true track is left, so all that is found is there by chance. That tells the fake rate of
        `search` on real data. The arguments and the result are those of `search`.
        """
        event = event_hits(x, y, z, own)
        new_x, new_y = turned(event.x, event.y, self._kernel.layers_of(*event[:3]))
        return self._search(event._replace(x=new_x, y=new_y), mass)

    def layers_of(self, x: ArrayLike, y: ArrayLike, z: ArrayLike) -> NDArray[np.int32]:
        """The place in `detector.layers` of each point's layer, or -1 for none. For one event."""
        return self._kernel.layers_of(*coordinates(x, y, z))

    def residuals(
        self,
        x: ArrayLike,
        y: ArrayLike,
        z: ArrayLike,
        tracks: Candidates,
        **own: Unpack[Measurements],
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """How far each hit of one event's `tracks` lies from the fit of its track's other hits.

        Returns:
            The residuals in mm and their variances in mm2. Each has a row for each of
            `tracks.hits`, and columns for u and v.
        """
        event, no_extra = event_hits(x, y, z, own), np.zeros(len(self.detector.layers))
        found = self._kernel.residuals(
            *event[:3], tracks.offsets, tracks.hits, PION_MASS, no_extra, **event.own
        )
        # The fit may take the hits of one layer in another order.
        track = np.repeat(np.arange(len(tracks)), np.diff(tracks.offsets))
        values = np.empty((len(track), 2, 2), np.float32)
        rows = np.lexsort((found["hits"], track))
        values[np.lexsort((tracks.hits, track))] = found["residuals"].reshape(-1, 2, 2)[rows]
        variance = 1 / np.maximum(values[:, 1], 1e-12)
        return values[:, 0] * variance, variance

    def check_on_layers(self, off_layer: int, hits: int) -> None:
        """Raise `ValueError` if over a quarter of the hits lie on no layer: a wrong detector."""
        # A stray hit or two is not yet a sign of the wrong detector.
        if off_layer > max(hits / 4 + hits**0.5, 2):
            raise InputError(
                f"{off_layer} of {hits} hits lie on no layer of the detector "
                f"{self.detector.name!r}: is it the right one, and are positions in mm, not cm?"
            )

    def _search(self, event: Hits, mass: float | None) -> Candidates:
        return Candidates(**self._kernel.search(*event[:3], mass, **event.own))

    def _no_tracks(self, mass: float | None, own: Measurements) -> Candidates:
        """The columns that tracks of such hits would have."""
        given: dict[str, Any] = {name: [] for name, values in own.items() if values is not None}
        return self._search(event_hits([], [], [], given), mass)

    def _refit(
        self, event: Hits, offsets: Any, hits: Any, mass: Any, merged: Any = None
    ) -> Candidates:
        lists = offsets, hits, () if merged is None else merged
        each = masses(mass, len(offsets) - 1)
        return Candidates(**self._kernel.refit(*event[:3], *lists, each, **event.own))

    def _records(self, x: Any, y: Any, z: Any, mass: float | None, own: Measurements) -> "ak.Array":
        import awkward as ak

        events, hits = [], 0
        for event in each_event(x, y, z, own):
            events.append(self._search(event, mass))
            hits += len(event.x)
        off_layer = sum(event.n_off_layer for event in events)
        self.check_on_layers(off_layer, hits)
        if off_layer:
            warnings.warn(f"{off_layer} of {hits} hits lie on no layer", stacklevel=3)
        if capped := sum(event.n_capped for event in events):
            warnings.warn(cap_message(capped), stacklevel=3)
        tracks = records(events or [self._no_tracks(mass, own)])
        counts = np.array([len(event) for event in events], dtype=np.int64)
        return ak.unflatten(tracks, counts) if is_nested(x) else tracks


def cap_message(capped: int) -> str:
    """What to tell the user about `Candidates.n_capped`."""
    return f"the cap on work cut {capped} searches short: tracks may be lost where hits are densest"
