"""The production seeder: helix unraveling with trial helices taken from the hits."""

import dataclasses
import functools
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from unhelix._core import seeder as kernel
from unhelix.detectors.model import Detector
from unhelix.errors import InputError
from unhelix.seeding.candidates import FITTED, Candidates, records
from unhelix.seeding.hit_lists import flat_lists, lists_by_event, masses
from unhelix.seeding.points import coordinates, each_event, is_nested
from unhelix.seeding.settings import SeederSettings
from unhelix.seeding.tracker import kernel_tracker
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
            is kept in any case.
        min_pt: Minimum transverse momentum, in GeV.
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

    def find(self, x: ArrayLike, y: ArrayLike, z: ArrayLike) -> "ak.Array":
        """Find the tracks, with the finder's own estimate of each helix.

        Args:
            x: Of each point, in mm: one event's, or an awkward array with a list for each event.
            y: Likewise.
            z: Likewise.

        Returns:
            A record for each track, in a list for each event if the points are. It has `hits`,
            the indices of its points, inside out; `pt` in GeV, `eta`, `phi`, `d0` and `z0` in mm,
            `charge`, `chi2`, `ndf`, `displaced`, `probability`, `n_holes` and `n_outliers`.
        """
        return self._records(x, y, z, None)

    def fit(self, x: ArrayLike, y: ArrayLike, z: ArrayLike, mass: float = PION_MASS) -> "ak.Array":
        """Find the tracks, and fit each through the detector's material.

        Args:
            x: As for `find`.
            y: Likewise.
            z: Likewise.
            mass: Of the particles, in GeV. Under the electron's, bremsstrahlung is allowed for.

        Returns:
            The records of `find` with the fit's values, and `covariance`: 5 by 5, of d0, z0, phi,
            theta and q/p.
        """
        return self._records(x, y, z, mass)

    @overload
    def refit(
        self, x: ArrayLike, y: ArrayLike, z: ArrayLike, hits: Candidates, mass: ArrayLike = ...
    ) -> Candidates: ...
    @overload
    def refit(
        self, x: ArrayLike, y: ArrayLike, z: ArrayLike, hits: ArrayLike, mass: ArrayLike = ...
    ) -> "ak.Array": ...
    def refit(self, x: Any, y: Any, z: Any, hits: Any, mass: Any = PION_MASS) -> Any:
        """Fit given lists of hits. No track is cut, and tracks may share hits.

        Args:
            x: As for `find`.
            y: Likewise.
            z: Likewise.
            hits: For each track the indices of 3 to 1000 points, in any order, such as
                `tracks.hits`; or the `Candidates` of `search`.
            mass: In GeV: one for all tracks, or one for each.

        Returns:
            The tracks in the order given, as records like those of `fit` but for `displaced`,
            `probability` and `n_holes`, which only a search tells. `Candidates` come back as
            `Candidates`, and keep those.

        Raises:
            InputError: If a list is too short, repeats a hit, or has one that lies on no layer.
        """
        if isinstance(hits, Candidates):
            fitted = self._refit(x, y, z, hits.offsets, hits.hits, mass)
            kept = (*_SEARCHED, "seeds", "n_off_layer", "n_capped")
            return dataclasses.replace(fitted, **{name: getattr(hits, name) for name in kept})
        import awkward as ak

        if not is_nested(x):
            return records([self._refit(x, y, z, *flat_lists(hits), mass)], FITTED)
        points = list(each_event(x, y, z))
        lists = lists_by_event(hits, mass, len(points))
        events = [self._refit(*event, *each) for event, each in zip(points, lists, strict=True)]
        tracks = records(events or [self.search([], [], [], mass=PION_MASS)], FITTED)
        return ak.unflatten(tracks, np.array([len(event) for event in events], dtype=np.int64))

    def search(
        self, x: ArrayLike, y: ArrayLike, z: ArrayLike, *, mass: float | None = None
    ) -> Candidates:
        """Find one event's tracks with the least overhead: it neither warns nor needs awkward.

        Args:
            x: Of each point, in mm.
            y: Likewise.
            z: Likewise.
            mass: If given, the tracks are fitted for this mass in GeV.

        Returns:
            The tracks as numpy columns, with counts of what `find` would warn about.
        """
        return Candidates(**self._kernel.search(*coordinates(x, y, z), mass))

    def check_on_layers(self, off_layer: int, hits: int) -> None:
        """Raise `ValueError` if over a quarter of the hits lie on no layer: a wrong detector."""
        # A stray hit or two is not yet a sign of the wrong detector.
        if off_layer > max(hits / 4 + hits**0.5, 2):
            raise InputError(
                f"{off_layer} of {hits} hits lie on no layer of the detector "
                f"{self.detector.name!r}: is it the right one, and are positions in mm, not cm?"
            )

    def _refit(self, x: Any, y: Any, z: Any, offsets: Any, hits: Any, mass: Any) -> Candidates:
        each = masses(mass, len(offsets) - 1)
        return Candidates(**self._kernel.refit(*coordinates(x, y, z), offsets, hits, each))

    def _records(self, x: Any, y: Any, z: Any, mass: float | None) -> "ak.Array":
        import awkward as ak

        nested = is_nested(x)
        events, hits = [], 0
        for points in each_event(x, y, z) if nested else [(x, y, z)]:
            events.append(self.search(*points, mass=mass))
            hits += len(points[0])
        off_layer = sum(event.n_off_layer for event in events)
        self.check_on_layers(off_layer, hits)
        if off_layer:
            warnings.warn(f"{off_layer} of {hits} hits lie on no layer", stacklevel=3)
        if capped := sum(event.n_capped for event in events):
            warnings.warn(cap_message(capped), stacklevel=3)
        tracks = records(events or [self.search([], [], [], mass=mass)])
        counts = np.array([len(event) for event in events], dtype=np.int64)
        return ak.unflatten(tracks, counts) if nested else tracks


def cap_message(capped: int) -> str:
    """What to tell the user about `Candidates.n_capped`."""
    return f"the cap on work cut {capped} searches short: tracks may be lost where hits are densest"
