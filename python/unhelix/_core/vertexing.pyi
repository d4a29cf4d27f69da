from typing import Any

from numpy.typing import ArrayLike

from unhelix._core.seeder import FieldMap

class Tracks:
    def __init__(
        self, parameters: ArrayLike, covariance: ArrayLike, times: ArrayLike, bent: bool, /
    ) -> None: ...

class Magnet:
    def __init__(
        self, field: float, map: FieldMap, origin_x: float, origin_y: float, /
    ) -> None: ...

class PairLimits:
    def __init__(
        self,
        max_rough_chi2: float,
        max_chi2: float,
        beam_x: float,
        beam_y: float,
        pointing_offset: float,
        pointing_angle: float,
        crowded_radius: float,
        /,
    ) -> None: ...

class Beam:
    x: float
    y: float
    width: float
    def __init__(self, x: float, y: float, width: float, /) -> None: ...

def collisions(tracks: Tracks, beam: Beam | None, simd: str, /) -> dict[str, Any]: ...
def measure_beam(events: list[Tracks], simd: str, /) -> Beam | None: ...
def fit(
    tracks: Tracks,
    magnet: Magnet,
    offsets: ArrayLike,
    members: ArrayLike,
    starts: ArrayLike,
    blurs: ArrayLike,
    /,
) -> dict[str, Any]: ...
def pairs(
    tracks: Tracks,
    magnet: Magnet,
    inner: ArrayLike,
    outer: ArrayLike,
    worth: ArrayLike,
    pointing_worth: ArrayLike,
    same_sign: ArrayLike,
    limits: PairLimits,
    simd: str,
    /,
) -> dict[str, Any]: ...
def passes(
    tracks: Tracks,
    magnet: Magnet,
    outer: ArrayLike,
    position: ArrayLike,
    covariance: ArrayLike,
    max_chi2: float,
    simd: str,
    /,
) -> dict[str, Any]: ...
def grow(
    tracks: Tracks,
    magnet: Magnet,
    pairs: ArrayLike,
    position: ArrayLike,
    offsets: ArrayLike,
    offered: ArrayLike,
    evidence: ArrayLike,
    needed: ArrayLike,
    max_added_chi2: float,
    /,
) -> dict[str, Any]: ...
