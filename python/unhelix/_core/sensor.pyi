from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

def clusters(
    sensor: object,
    columns: dict[str, NDArray[np.float64]],
    size: int,
    fatras: bool,
    offsets: ArrayLike,
    seed: int,
    first: int,
    slices: bool,
    /,
) -> dict[str, NDArray[Any]]: ...
def losses(
    sensor: object, columns: dict[str, NDArray[np.float64]], size: int, fatras: bool, seed: int, /
) -> NDArray[np.float64]: ...
def read_out(sensor: object, charges: ArrayLike, /) -> NDArray[np.float32]: ...
