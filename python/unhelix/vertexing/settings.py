"""What the vertexer is told about the tracks, and which decays it keeps."""

from dataclasses import dataclass

from unhelix.errors import InputError
from unhelix.settings import Settings, setting


@dataclass(frozen=True)
class VertexSettings(Settings):
    field: float = setting(2.0, "solenoid field along z", unit="T", within=(-20, 20))
    beam_x: float = setting(
        0.0, "x of the line that the tracks' d0 refers to", unit="mm", within=(-100, 100)
    )
    beam_y: float = setting(0.0, "y of that line", unit="mm", within=(-100, 100))
    beam_width: float | None = setting(
        None,
        "width of the beam in x and in y, as one sigma (default: each event's own estimate)",
        unit="mm",
        within=(0, 10),
    )
    beam_dx: float = setting(
        0.0, "with beam_width, x of the beam's centre less beam_x", unit="mm", within=(-100, 100)
    )
    beam_dy: float = setting(0.0, "y of that centre less beam_y", unit="mm", within=(-100, 100))
    use_time: bool = setting(True, "fit collisions in time too, if the tracks have times")
    min_probability: float = setting(
        0.5, "least chance that a decay's tracks belong together", within=(0, 1)
    )
    pointing_below: float = setting(
        1.0,
        "a decay that is lighter than this, as pions, must point back to the beam",
        unit="GeV",
        within=(0, 1e6),
    )
    same_sign: bool = setting(False, "also start decays from two tracks of equal charge")
    simd: str = setting(
        "auto", "vector instruction set", choices=("auto", "baseline", "avx2", "avx512")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < abs(self.field) < 0.05:
            raise InputError(
                f"field must be 0, or at least 0.05 T of either sign, got {self.field} T"
            )
