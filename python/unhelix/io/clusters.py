"""The public smart-pixel clusters: pairs of `labels<tag>` and `recon2D<tag>` or `recon3D<tag>`."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io.location import local_path
from unhelix.io.tables import PARQUET_SUFFIXES, read_table
from unhelix.pixelfilter.clusters import ROWS, TIME_SLICES, Clusters
from unhelix.sensor import Sensor
from unhelix.storage.modelfile import refuse_lfs_pointer
from unhelix.storage.output import PathLike

COLUMNS = 21
PIXELS = ROWS * COLUMNS
BATCH_ROWS = 2048
_NAME = re.compile(r"(labels|recon2d|recon3d)(.*)", re.IGNORECASE)


def _by_tag(folder: Path) -> dict[str, dict[str, Path]]:
    found: dict[str, dict[str, Path]] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in PARQUET_SUFFIXES and (name := _NAME.fullmatch(path.stem)):
            found.setdefault(name[2].lower(), {})[name[1].lower()] = path
    return found


def find_pairs(
    paths: PathLike | Iterable[PathLike], *, slices: bool = False
) -> list[tuple[Path, Path]]:
    """(labels, charges) for each folder's pairs, and for each pair of which a file is named."""
    pairs: dict[Path, tuple[Path, Path]] = {}
    for path in map(local_path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
        if path.is_dir():
            folders = (path, *sorted(p for p in path.rglob("*") if p.is_dir()))
            groups = [group for folder in folders for group in _by_tag(folder).values()]
        else:
            groups = [group for group in _by_tag(path.parent).values() if path in group.values()]
        if not groups:
            raise InputError(
                f"found no clusters in {path}: expected labels<tag>.parquet with "
                "recon2D<tag>.parquet or recon3D<tag>.parquet"
            )
        for group in groups:
            kinds = ("recon3d", "recon2d") if slices else ("recon2d", "recon3d")
            charges = next((group[kind] for kind in kinds if kind in group), None)
            if charges is None or "labels" not in group:
                missing = "recon2D or recon3D" if charges is None else "labels"
                raise FileNotFoundError(
                    f"{next(iter(group.values()))} has no {missing} file beside it"
                )
            pairs.setdefault(group["labels"].resolve(), (group["labels"], charges))
    return list(pairs.values())


def _images(path: Path, rows: int, slices: bool) -> Iterator[NDArray[np.float32]]:
    """Batches of shape (clusters, slices, 13, 21). Only the last slice is read unless `slices`."""
    refuse_lfs_pointer(path)
    try:
        with pa.parquet.ParquetFile(path) as file:
            numbered = sorted(
                (name for name in file.schema_arrow.names if name.isdecimal()), key=int
            )
            depth = len(numbered) // PIXELS
            if depth not in (1, TIME_SLICES) or int(numbered[-1]) != depth * PIXELS - 1:
                raise InputError(
                    f"{path} must have {PIXELS} or {TIME_SLICES * PIXELS} columns numbered from 0, "
                    f"got {len(numbered)}"
                )
            if slices and depth == 1:
                raise InputError(f"{path} has no time slices: they are in the recon3D files")
            if file.metadata.num_rows != rows:
                raise InputError(f"{path} has {file.metadata.num_rows} rows, its labels {rows}")
            names = numbered if slices else numbered[-PIXELS:]
            for batch in file.iter_batches(BATCH_ROWS, columns=names, use_threads=False):
                columns = [column.to_numpy(zero_copy_only=False) for column in batch.columns]
                if any(column.dtype.kind not in "iuf" for column in columns):
                    raise InputError(f"{path} must hold numbers in its numbered columns")
                values = np.array(columns, dtype=np.float32).T
                if not np.isfinite(values).all():
                    raise InputError(f"{path} has charges that are missing or not finite")
                yield values.reshape(len(values), -1, ROWS, COLUMNS)
    except pa.ArrowException as error:
        raise InputError(f"{path} is truncated or is not Parquet: {error}") from None


def _read_pair(
    labels: Path, charges: Path, sensor: Sensor | None, slices: bool, seed: int
) -> Iterator[Clusters]:
    truth = read_table(labels, required=["pt", ("y-local", "y0")])
    for name, column in truth.items():
        if column.dtype == object or not np.isfinite(column).all():
            raise InputError(f"column {name!r} of {labels} must hold one finite number a row")
    rng, first = np.random.default_rng([seed, zlib.crc32(os.fsencode(labels.name))]), 0
    for images in _images(charges, len(truth["pt"]), slices):
        if sensor is not None:
            images = sensor.digitise(images, seed=int(rng.integers(2**63)))
        rows, profiles = slice(first, first + len(images)), images.sum(axis=3)
        first = rows.stop
        yield Clusters(
            profile=profiles[:, -1],
            y0=truth["y-local"][rows].astype(float),
            pt=truth["pt"][rows].astype(float),
            size=np.count_nonzero(images[:, -1] > 0, axis=(1, 2)),
            slices=profiles if slices else None,
        )


def read_clusters(
    paths: PathLike | Iterable[PathLike],
    *,
    sensor: Sensor | None = None,
    slices: bool = False,
    seed: int = 0,
) -> Clusters:
    """Read files or folders of Parquet pairs.

    PixelAV's charges have no noise or threshold: give a `sensor` to apply its own, pixel by pixel.
    """
    pairs = find_pairs(paths, slices=slices)
    parts = [part for pair in pairs for part in _read_pair(*pair, sensor, slices, seed)]
    if not parts:
        raise InputError(f"found no clusters in {', '.join(str(pair[0]) for pair in pairs)}")
    return Clusters.concatenate(parts)
