from collections.abc import Sequence
from typing import Any, overload

from numpy.typing import ArrayLike

MAX_POINTS: int
EVIDENCE: list[str]

class Layer:
    def __init__(
        self,
        disc: bool,
        r_min: float,
        r_max: float,
        z_min: float,
        z_max: float,
        sigma_u: float,
        sigma_v: float,
        stereo: bool,
        stereo_shift: float,
        stereo_angle: float,
        spread: float,
        /,
    ) -> None: ...

class Material:
    def __init__(
        self,
        disc: bool,
        position: float,
        edges: Sequence[float],
        x0: Sequence[float],
        grams_per_x0: float,
        /,
    ) -> None: ...

class FieldMap:
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self,
        r_nodes: int,
        r_max: float,
        z_min: float,
        z_max: float,
        bz: Sequence[float],
        br: Sequence[float],
        sketch: bool,
        /,
    ) -> None: ...

class Tracker:
    def __init__(
        self,
        layers: Sequence[Layer],
        material: Sequence[Material],
        field_map: FieldMap,
        sensors: ArrayLike,
        /,
    ) -> None: ...

class Seeder:
    def __init__(
        self,
        tracker: Tracker,
        *,
        field: float,
        min_pt: float,
        displaced: bool,
        max_d0: float,
        max_z0: float,
        beam_x: float,
        beam_y: float,
        beam_z: float,
        threads: int,
        simd: str,
        min_probability: float,
        method: str,
        max_t0: float | None,
    ) -> None: ...
    def search(
        self, x: ArrayLike, y: ArrayLike, z: ArrayLike, mass: float | None, **own: ArrayLike
    ) -> dict[str, Any]: ...
    def scanned(self, x: ArrayLike, y: ArrayLike, z: ArrayLike, /) -> int: ...
    def layers_of(self, x: ArrayLike, y: ArrayLike, z: ArrayLike, /) -> Any: ...
    def evidence(self, x: ArrayLike, y: ArrayLike, z: ArrayLike, /, **own: ArrayLike) -> Any: ...
    def refit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        z: ArrayLike,
        offsets: ArrayLike,
        hits: ArrayLike,
        merged: ArrayLike,
        masses: ArrayLike,
        **own: ArrayLike,
    ) -> dict[str, Any]: ...
    def residuals(
        self,
        x: ArrayLike,
        y: ArrayLike,
        z: ArrayLike,
        offsets: ArrayLike,
        hits: ArrayLike,
        mass: float,
        extra_variances: ArrayLike,
        **own: ArrayLike,
    ) -> dict[str, Any]: ...

def columns(tracks: object, fitted: bool, /) -> dict[str, Any]: ...
