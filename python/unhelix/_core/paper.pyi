import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats = NDArray[np.float64]
_Ints = NDArray[np.int64]

class ScanConfig:
    def __init__(
        self,
        prompt: bool,
        xc: tuple[float, float],
        yc: tuple[float, float],
        azimuth: tuple[float, float],
        nu: tuple[float, float],
        radius: tuple[float, float],
        delta_xy: float,
        delta_z: float,
        length: float,
        min_hits: int,
        threads: int,
    ) -> None: ...

def unravel(
    x: ArrayLike, y: ArrayLike, z: ArrayLike, xc: float, yc: float, nu: float, /
) -> tuple[_Floats, _Floats]: ...
def bin_hits(
    radius: ArrayLike, travel: ArrayLike, delta_r: float, delta_l: float, min_hits: int, /
) -> tuple[_Ints, _Ints, _Floats, _Floats, int]: ...
def count_cells(x: ArrayLike, y: ArrayLike, z: ArrayLike, config: ScanConfig, /) -> float: ...
def scan(
    x: ArrayLike, y: ArrayLike, z: ArrayLike, config: ScanConfig, /
) -> tuple[_Ints, _Ints, _Floats]: ...
