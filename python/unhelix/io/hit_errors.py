"""The errors and times in a table of hits: under our own names, or as ACTS writes them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from unhelix.io import measurements
from unhelix.io.columns import Batch, plain
from unhelix.io.event import UNITS, Reading
from unhelix.io.frames import Frames
from unhelix.io.measurements import UNKNOWN_STRIP, Floats, stated

#: The columns that users can map to their own names.
OWN_COLUMNS = {
    **{key: (key,) for key in ("sigma_u", "sigma_v", "angle")},
    "t": ("t", "time", "rec_time"),
    "sigma_t": ("sigma_t", "sigma_time", "time_error"),
}
VARIANCES = {
    **{f"variance{i}": (f"var_local{i}", f"var_loc{i}") for i in "01"},
    "time_variance": ("var_time",),
}
#: ACTS measures time by the distance that light travels.
MM_PER_NS = 299.792458
_LIKE_AN_ERROR = re.compile(r"^(sigma|err|var|cov)|err(or)?$")


class HitErrors:
    """Reads them from one table, which has `names`, and among them our `columns`."""

    def __init__(self, columns: Mapping[str, str], names: Sequence[str], reading: Reading) -> None:
        self._columns, self._names = columns, names
        self._unit, self._resolution = UNITS[reading.unit], reading.time_resolution
        self._acts_time = "local0" in columns and "sigma_t" not in columns
        # ACTS's CSV changed its unit of time from ns to mm before it gained global positions.
        self._old_csv = self._acts_time and columns["local0"] == "local0" and "x" not in columns
        own = "sigma_t" in columns or ("time_variance" in columns and not self._old_csv)
        self.has_times = "t" in columns and (
            own or (bool(self._resolution) and not self._acts_time)
        )
        self.has_variances = {"variance0", "variance1"} <= columns.keys()

    @property
    def unused(self) -> set[str]:
        """The columns that need not be read."""
        keys = set() if self.has_times else {"t", "sigma_t", "time_variance"}
        return keys if self.has_variances else keys | {"variance0", "variance1"}

    @property
    def notes(self) -> list[str]:
        keys = (key for key in (*OWN_COLUMNS, *VARIANCES) if key not in self.unused)
        used = [self._columns[key] for key in keys if key in self._columns]
        notes = [f"Each hit's own errors and time: {', '.join(used)}"] if used else []
        if "t" in self._columns and not self.has_times:
            why = "has no error: give sigma_t or --time-resolution"
            why = "may be in ns or in mm in this release of ACTS" if self._old_csv else why
            notes.append(f"The time of the hits is not used, since {self._columns['t']!r} {why}")
        others = (name for name in self._names if name not in used)
        alike = [name for name in others if _LIKE_AN_ERROR.search(plain(name))]
        if alike and "local0" not in self._columns:  # ACTS lists variances that nothing measures
            notes.append(
                f"Columns not used: {', '.join(alike[:8])}. Errors are read as sigma_u and sigma_v "
                "in mm, and sigma_t in ns, which --columns can map"
            )
        return notes

    def read(
        self,
        hits: Batch,
        points: Sequence[Floats],
        strips: NDArray[np.bool_],
        frames: Frames | None,
    ) -> Batch:
        """The finder's keywords for hits at `points`, in mm, of which `strips` are single ones."""
        measured: Batch = {
            key: hits[key] * self._unit for key in ("sigma_u", "sigma_v") if key in hits
        }
        if "angle" in hits:
            measured["angle"] = hits["angle"]
        if self.has_variances or strips.any():
            on_sensors = self._on_sensors(hits, points, strips, frames)
            measured = measurements.with_unknown_angles(on_sensors | measured, strips)
        if self.has_times:
            t, sigma_t = hits["t"], hits.get("sigma_t")
            if sigma_t is None and "time_variance" in hits:
                scale = MM_PER_NS if self._acts_time else 1
                t, sigma_t = t / scale, np.sqrt(stated(hits["time_variance"])) / scale
            measured |= measurements.times(t, sigma_t, self._resolution)
        return measured

    def single_strips(self, hits: Batch) -> NDArray[np.bool_]:
        """The measurements that state a variance for one coordinate only."""
        if not self.has_variances:
            return np.zeros(len(hits["x"]), bool)
        return (hits["variance0"] > 0) != (hits["variance1"] > 0)

    def _on_sensors(
        self,
        hits: Batch,
        points: Sequence[Floats],
        strips: NDArray[np.bool_],
        frames: Frames | None,
    ) -> Batch:
        """From errors along the sensors' own axes. Without `frames`, those stand for u and v."""
        u = v = unknown = np.full(len(strips), np.nan)
        if self.has_variances:
            u, v = (self._unit * np.sqrt(stated(hits[f"variance{i}"])) for i in "01")
        rows = np.full(len(strips), -1)
        if frames:
            rows = frames.rows_of_hits(hits, np.column_stack(points), strips)

        def of_sensors(name: str) -> Floats:
            values = getattr(frames, name)[rows]
            values[rows < 0] = np.nan
            return values

        def along_strip(half_length: str) -> Floats:
            sigma = of_sensors(half_length) / 3**0.5 if frames else unknown
            return np.where(sigma > 0, sigma, UNKNOWN_STRIP)

        if strips.any():
            along_u = strips & (v > 0)
            u = np.where(along_u, along_strip("half_u"), u)
            v = np.where(strips & ~along_u, along_strip("half_v"), v)
        if frames is None or "angle" in hits:
            return {"sigma_u": u, "sigma_v": v, "angle": unknown}
        return measurements.on_planes(points[0], points[1], of_sensors("u"), of_sensors("v"), u, v)
