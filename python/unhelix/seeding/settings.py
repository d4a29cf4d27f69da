"""The physics that the seeder looks for. There are no other cuts."""

from dataclasses import dataclass

from unhelix._core.seeder import MAX_POINTS
from unhelix.errors import InputError
from unhelix.settings import Settings, setting

#: Most hits in one event: a hundred times those of a collision at pile-up 200.
MAX_HITS = MAX_POINTS
#: In mm. More than this is rather a value in micrometres.
MAX_ALIGNMENT = 5


@dataclass(frozen=True)
class SeederSettings(Settings):
    field: float | None = setting(
        None,
        "solenoid field along z, if not the detector's own; 0 for straight tracks",
        unit="T",
        within=(-20, 20),
    )
    min_pt: float = setting(0.9, "least transverse momentum", unit="GeV", within=(0.05, 1000))
    displaced: bool = setting(False, "also find tracks that start far from the beam")
    max_d0: float = setting(
        3.0, "largest impact parameter of a prompt track", unit="mm", within=(0, 1e6)
    )
    max_z0: float = setting(200.0, "half length of the beam region", unit="mm", within=(0, 1e6))
    beam_x: float = setting(0.0, "x of the beam spot", unit="mm", within=(-100, 100))
    beam_y: float = setting(0.0, "y of the beam spot", unit="mm", within=(-100, 100))
    beam_z: float = setting(0.0, "z of the beam region's centre", unit="mm", within=(-1e4, 1e4))
    threads: int = setting(1, "threads within one event", within=(1, 256))
    simd: str = setting(
        "auto", "vector instruction set", choices=("auto", "baseline", "avx2", "avx512")
    )
    min_probability: float = setting(
        0.5, "least chance that a track is one particle's", within=(0, 1)
    )
    alignment: float | tuple[float, ...] = setting(
        0.0, "spread that misalignment adds to the hits of all layers, or of each", unit="mm"
    )
    method: str = setting(
        "triplets",
        "where seeds come from: triplets of hits, or the paper's scan of trial helices",
        choices=("triplets", "scan"),
    )
    max_t0: float | None = setting(
        None, "drop hits and tracks that are further out of time", unit="ns", within=(0, 1e9)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        spreads = self.alignment if isinstance(self.alignment, tuple) else (self.alignment,)
        if not all(0 <= spread <= MAX_ALIGNMENT for spread in spreads):
            raise InputError(
                f"alignment must be between 0 and {MAX_ALIGNMENT} mm, got {self.alignment} mm"
            )
        if self.field is not None and 0 < abs(self.field) < 0.05:
            raise InputError(
                f"field must be 0, or at least 0.05 T of either sign, got {self.field} T"
            )
