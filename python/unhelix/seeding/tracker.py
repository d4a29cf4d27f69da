"""A `Detector` as the kernels take it."""

from unhelix._core import seeder as kernel
from unhelix.detectors.kernel_field import kernel_field
from unhelix.detectors.model import Detector
from unhelix.errors import InputError


def kernel_tracker(detector: Detector, alignment: float | tuple[float, ...]) -> kernel.Tracker:
    """The detector, with the spread that `alignment` adds to the errors of each layer's hits."""
    count = len(detector.layers)
    spreads = alignment if isinstance(alignment, tuple) else (alignment,) * count
    if len(spreads) != count:
        raise InputError(
            f"alignment must be one number, or one for each of the {count} layers, "
            f"got {len(spreads)}"
        )
    layers = [
        kernel.Layer(
            layer.shape == "disc",
            layer.r_min,
            layer.r_max,
            layer.z_min,
            layer.z_max,
            *layer.resolution,
            layer.technology == "stereo",
            layer.stereo_shift,
            layer.stereo_angle,
            spread,
        )
        for layer, spread in zip(detector.layers, spreads, strict=True)
    ]
    material = [
        kernel.Material(
            shell.shape == "disc", shell.position, shell.edges, shell.x0, shell.grams_per_x0
        )
        for shell in detector.material
    ]
    sensors = () if detector.sensors is None else detector.sensors.ravel()
    return kernel.Tracker(layers, material, kernel_field(detector), sensors)
