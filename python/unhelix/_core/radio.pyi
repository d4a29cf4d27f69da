import numpy as np
from numpy.typing import ArrayLike, NDArray

SUM_SCALE: float

class Format:
    def __init__(self, low: float, high: float, step: float, /) -> None: ...

class Layer:
    def __init__(
        self,
        kernel: ArrayLike,
        bias: ArrayLike,
        padded: bool,
        rectified: bool,
        pool: int,
        format: Format | None,
        /,
    ) -> None: ...

class Notch:
    def __init__(self, filter: Layer, end: ArrayLike, trace: ArrayLike, /) -> None: ...

class Network:
    def __init__(
        self,
        centred: Format,
        trace: Format,
        notch: Notch | None,
        denoiser: list[Layer],
        classifier: list[Layer],
        head: list[Layer],
        summary: Format | None,
        /,
    ) -> None: ...
    def run(self, counts: ArrayLike, gains: ArrayLike, denoise: bool, /) -> NDArray[np.float32]: ...
