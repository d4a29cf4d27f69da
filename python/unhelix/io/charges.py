"""Users' tracks with the charges of their hits, from ROOT or Parquet."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io.tables import PARQUET_SUFFIXES, open_table
from unhelix.pid.ragged import Ragged
from unhelix.pid.sample import Sample
from unhelix.storage.output import PathLike

#: Our name for each column, and the names that files give it.
COLUMNS = {
    "charge": ("hit_charge", "cluster_charge", "charges", "edep", "deposit", "adc", "charge"),
    "path": ("hit_path", "path", "paths", "path_length", "dx"),
    "group": ("hit_group", "group", "hit_layer", "layer", "layers", "layer_id"),
    "saturated": ("hit_saturated", "saturated"),
    "momentum": ("momentum", "p"),
    "momentum_error": ("momentum_error", "sigma_p"),
    **{name: (name,) for name in ("pt", "eta", "qop", "sigma_qop")},
    "pdg": ("truth_pdg", "pdg", "pdg_id"),
    "event_id": ("event_id", "event"),
    "track_id": ("track_id", "track"),
}
_PER_HIT = ("charge", "path", "group", "saturated")
_HINT = ": name yours with --columns"


@dataclass(frozen=True)
class ChargedTracks:
    sample: Sample
    #: For each track `entry`, its row in the file, and any ids and true `pdg`.
    labels: dict[str, NDArray[Any]]
    columns: Mapping[str, str]  #: the file's name for each column that was used


def read_charged_tracks(
    path: PathLike, columns: Mapping[str, str] | None = None, tree: str | None = None
) -> ChargedTracks:
    """Read a table whose rows are tracks with lists of hits, events with lists of those, or hits.

    Args:
        columns: the file's names for any of `COLUMNS`.
        tree: the TTree or RNTuple, if there are several.
    """
    path, stated = Path(path), dict(columns or {})
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file")
    if path.suffix.lower() not in (".root", *PARQUET_SUFFIXES):
        raise InputError(f"the tracks must be in a .root or .parquet file, got {path}")
    if strange := sorted(set(stated) - set(COLUMNS)):
        raise InputError(f"columns must be among {', '.join(COLUMNS)}, got {strange[0]!r}")
    table = open_table(path, COLUMNS | {key: (name,) for key, name in stated.items()}, tree)
    table.require(*stated)
    table.require("charge", "path", hint=_HINT)
    has = set(table.columns)
    if "qop" not in has and not {"pt", "eta"} <= has:
        table.require("momentum", hint=", nor pt and eta" + _HINT)
    arrays = {key: table.whole(key) for key in table.columns}
    arrays["entry"] = ak.Array(np.arange(len(arrays["charge"])))
    try:
        return ChargedTracks(*_sample(_by_track(arrays)), table.columns)
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: {str(error).strip().splitlines()[0]}") from None


def _by_track(arrays: dict[str, Any]) -> dict[str, Any]:
    """The columns with one entry for each track."""
    if arrays["charge"].ndim == 3:
        tracks = ak.fill_none(ak.num(arrays["charge"]), 0)
        rows = np.arange(len(tracks)).repeat(ak.to_numpy(tracks))
        return {k: ak.flatten(v) if v.ndim > 1 else v[rows] for k, v in arrays.items()}
    if arrays["charge"].ndim == 1:
        if "track_id" not in arrays:
            raise InputError("charge must hold a list for each track, or each hit have a track_id")
        keys = [
            ak.to_numpy(arrays[k], allow_missing=False)
            for k in ("track_id", "event_id")
            if k in arrays
        ]
        order = np.lexsort(keys)
        new = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
        starts = np.flatnonzero(np.append(len(order) > 0, new))
        counts = np.diff(starts, append=len(order))
        by_hit = {k: ak.unflatten(v[order], counts) for k, v in arrays.items() if k in _PER_HIT}
        arrays = {k: v[order[starts]] for k, v in arrays.items()} | by_hit
        return {k: v[np.argsort(order[starts])] for k, v in arrays.items()}
    return arrays


def _sample(arrays: dict[str, Any]) -> tuple[Sample, dict[str, NDArray[Any]]]:
    hits = Ragged.of(arrays["charge"], "charge")

    def number(key: str) -> NDArray[np.float64]:
        return hits.per_track(arrays[key], key)

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if "momentum" in arrays:
            momentum = number("momentum")
        else:
            momentum = (
                1 / number("qop") if "qop" in arrays else number("pt") * np.cosh(number("eta"))
            )
        error = number("sigma_qop") * momentum**2 if "sigma_qop" in arrays else None
    given = {key: arrays.get(key) for key in _PER_HIT[1:]}
    given |= {"momentum": momentum, "momentum_error": arrays.get("momentum_error", error)}
    labels = {
        key: ak.to_numpy(ak.fill_none(arrays[key], 0))
        for key in ("entry", "event_id", "track_id", "pdg")
        if key in arrays and arrays[key].ndim == 1
    }
    return Sample.of(hits, **given), {k: v for k, v in labels.items() if v.dtype.kind in "iuf"}
