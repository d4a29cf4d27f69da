"""The tracks of one event, as flat numpy columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import awkward as ak

#: The columns with one number a track.
COLUMNS = (
    "pt",
    "eta",
    "phi",
    "d0",
    "z0",
    "charge",
    "chi2",
    "ndf",
    "displaced",
    "probability",
    "n_holes",
    "n_outliers",
)

#: The columns of a track that only a fit, or only timed hits, give.
OPTIONAL = ("covariance", "t0", "sigma_t0")
#: The columns beside `hits`, with one value for each of those.
BY_HIT = ("outliers", "layers", "merged")

#: Those of `COLUMNS` that a fit gives.
FITTED = ("pt", "eta", "phi", "d0", "z0", "charge", "chi2", "ndf", "n_outliers")


@dataclass(frozen=True)
class Candidates:
    """Track i holds the points `hits[offsets[i]:offsets[i + 1]]`, inside out; none is used twice.

    Parameters are at the closest approach to the beam, signed as in ACTS.
    """

    offsets: NDArray[np.int32]
    hits: NDArray[np.int32]
    seeds: NDArray[np.int32]  #: (n, 3): sure hits on distinct layers, to start a track finder from
    pt: NDArray[np.float32]
    eta: NDArray[np.float32]
    phi: NDArray[np.float32]
    d0: NDArray[np.float32]
    z0: NDArray[np.float32]
    charge: NDArray[np.int8]
    chi2: NDArray[np.float32]
    ndf: NDArray[np.int32]
    displaced: NDArray[np.bool_]
    probability: NDArray[np.float32]  #: that the track is one particle's
    n_holes: NDArray[np.int32]  #: layers that it crosses, between its hits, without one
    n_outliers: NDArray[np.int32]  #: hits that the fit gave no weight
    covariance: NDArray[np.float32] | None  #: after a fit, (n, 5, 5): d0, z0, phi, theta, q/p
    n_off_layer: int  #: points that lie on no layer
    n_capped: int  #: searches that a cap on the work cut short
    outliers: NDArray[np.bool_] | None = None  #: after a fit, which of `hits` have no weight
    #: For each of `hits`, the place of its layer in `Detector.layers`.
    layers: NDArray[np.uint8] | None = None
    #: Which of `hits` a second track crossed too. The fit trusts those less.
    merged: NDArray[np.bool_] | None = None
    t0: NDArray[np.float32] | None = None  #: in ns, at the beam, if the hits have `sigma_t`
    sigma_t0: NDArray[np.float32] | None = None

    def __len__(self) -> int:
        return len(self.pt)

    def to_awkward(self) -> "ak.Array":
        """One record a track."""
        return records([self])


def records(events: Sequence[Candidates], columns: Sequence[str] = COLUMNS) -> "ak.Array":
    """The tracks of one or more events, end to end, as awkward records."""
    import awkward as ak

    def joined(name: str) -> ak.contents.NumpyArray:
        return ak.contents.NumpyArray(np.concatenate([getattr(event, name) for event in events]))

    offsets = np.concatenate([[0], *(np.diff(event.offsets) for event in events)]).cumsum()
    names = (*columns, *(name for name in OPTIONAL if getattr(events[0], name) is not None))
    hits = ak.contents.ListOffsetArray(ak.index.Index64(offsets), joined("hits"))
    return ak.Array(ak.contents.RecordArray([hits, *map(joined, names)], ["hits", *names]))
