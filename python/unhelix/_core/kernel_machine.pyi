import numpy as np
from numpy.typing import ArrayLike, NDArray

_Kernel = tuple[float, float, float, float]

def matrix(kernel: _Kernel, a: ArrayLike, b: ArrayLike, /) -> NDArray[np.float64]: ...
def decide(
    kernel: _Kernel, support: ArrayLike, weights: ArrayLike, bias: float, x: ArrayLike, /
) -> NDArray[np.float64]: ...
def features(
    charges: ArrayLike, y0: ArrayLike, mean: ArrayLike, scale: ArrayLike, /
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]: ...
