"""Detectors by name or from a file, and the sensors of a `detectors.csv`."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from unhelix import detectors
from unhelix.detectors import Detector
from unhelix.detectors.sensors import Floats, Sensors, layers_from_sensors
from unhelix.errors import InputError
from unhelix.io.columns import Batch
from unhelix.io.frames import Frames
from unhelix.io.tables import read_table
from unhelix.storage.modelfile import refuse_lfs_pointer
from unhelix.storage.output import PathLike

NAMED = {"odd": detectors.odd, "trackml": detectors.trackml}

_CENTRE = ["cx", "cy", "cz"]
_U, _V = ([f"rot_{axis}{local}" for axis in "xyz"] for local in "uv")
_TRACKML_SIZES = ["module_minhu", "module_maxhu", "module_hv"]
_ACTS_SIZES = ["bounds_type", *(f"bound_param{i}" for i in range(5))]
#: ACTS's numbers for the sensor outlines that can be read.
_DIAMOND, _RECTANGLE, _TRAPEZOID = 2, 6, 7


def load_detector(source: PathLike) -> Detector:
    """`odd`, `trackml`, a detector file (.toml), or TrackML's or ACTS's `detectors.csv`."""
    if isinstance(source, str) and source.lower() in NAMED:
        return NAMED[source.lower()]()
    path = Path(source)
    if not path.is_file():
        raise InputError(f"detector must be {', '.join(NAMED)} or a file, got {str(source)!r}")
    if path.suffix.lower() == ".toml":
        refuse_lfs_pointer(path)
        return detectors.from_file(path)
    table = _sensor_rows(path, ["volume_id", "layer_id"], _TRACKML_SIZES + _ACTS_SIZES)
    pitch = (
        _vectors(table, ["pitch_u", "pitch_v"]) if {"pitch_u", "pitch_v"} <= set(table) else None
    )
    frames = _vectors(table, _CENTRE), _vectors(table, _U), _vectors(table, _V)
    sensors = Sensors(table["volume_id"], table["layer_id"], *frames, *_sizes(table, path), pitch)
    try:
        return Detector(
            path.name,
            layers_from_sensors(sensors),
            sensors=np.stack(frames, axis=1),
            field_assumed=True,
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def sensor_source(detector: str | None) -> PathLike | None:
    """What `sensor_frames` takes for this source of a detector, if it lists its sensors."""
    name = (detector or "trackml").lower()
    if name == "trackml" or name.endswith(".toml"):
        return None
    return name if name == "odd" else Path(str(detector)).absolute()


def sensor_frames(source: PathLike) -> Frames:
    """The sensors of `odd` or of a `detectors.csv`."""
    if source == "odd":
        return _frames("odd", 0)
    path = Path(source).absolute()
    return _frames(str(path), path.stat().st_mtime_ns)


@lru_cache(maxsize=2)  # each event may be a file of its own
def _frames(source: str, _modified: int) -> Frames:
    if source == "odd":
        odd = detectors.odd_layout.odd_sensors()
        sizes = odd.half_u.max(axis=1), odd.half_v
        return Frames("odd", odd.geometry_id, odd.centre, odd.u, odd.v, *sizes)
    table = _sensor_rows(Path(source), [], ["geometry_id", *_TRACKML_SIZES, *_ACTS_SIZES])
    centre, u, v = (_vectors(table, keys) for keys in (_CENTRE, _U, _V))
    sizes = (np.full(len(u), np.nan),) * 2
    with suppress(InputError):
        sizes = _sizes(table, Path(source))
    ids = table.get("geometry_id", np.zeros(len(u), np.uint64))
    return Frames(source, ids, centre, u, v, *sizes)


def _sensor_rows(path: Path, required: list[str], optional: list[str]) -> Batch:
    table = read_table(
        path, [*required, *_CENTRE, *_U, *_V], [*optional, "module_id", "pitch_u", "pitch_v"]
    )
    if "module_id" in table and ("bounds_type" in table or "geometry_id" in table):
        # ACTS lists passive surfaces too, as module 0.
        table = {key: values[table["module_id"] > 0] for key, values in table.items()}
    for key, values in table.items():
        if not np.isfinite(values).all():
            raise InputError(f"column {key!r} of {path} holds NaN or infinity")
    return table


def _vectors(table: Batch, keys: list[str]) -> Floats:
    return np.column_stack([table[key] for key in keys])


def _sizes(table: Batch, path: Path) -> tuple[Floats, Floats]:
    """Each sensor's greatest half width, and its half length."""
    if set(_TRACKML_SIZES) <= set(table):
        return np.maximum(table["module_minhu"], table["module_maxhu"]), table["module_hv"]
    if not set(_ACTS_SIZES) <= set(table):
        raise InputError(
            f"{path} gives no sensor sizes: it needs the columns {', '.join(_TRACKML_SIZES)}, "
            f"or {', '.join(_ACTS_SIZES)}"
        )
    kind, a, b, c, d, e = np.abs(_vectors(table, _ACTS_SIZES)).T
    outlines = [kind == _RECTANGLE, kind == _TRAPEZOID, kind == _DIAMOND]
    if not (known := np.any(outlines, axis=0)).all():
        raise InputError(
            f"{path} has sensors of bounds_type {kind[~known][0]:g}, and only rectangles, "
            "trapezoids and diamonds can be read: use a detector file, or name no detector"
        )
    half_u = np.select(outlines, [np.maximum(a, c), np.maximum(a, b), np.max([a, b, c], axis=0)])
    return half_u, np.select(outlines, [np.maximum(b, d), c, np.maximum(d, e)])
