"""Users' tracks with the charges of their hits, from a ROOT or Parquet file or URL."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io.columns import EVENT_ID
from unhelix.io.location import location
from unhelix.io.tables import PARQUET_SUFFIXES, open_table
from unhelix.pid.ragged import Ragged
from unhelix.pid.sample import Sample
from unhelix.storage.modelfile import read_stamp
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
    "event_id": EVENT_ID,
    "track_id": ("track_id", "track", "trk_id", "trk", "track_number", "track_index"),
}
_PER_HIT = ("charge", "path", "group", "saturated")
_IDS = ("entry", "event_id", "track_id")
_HINT = ": name yours with --columns"
_EVENT_HINT = "If track ids repeat in each event, name its column with --columns event_id=NAME"
#: What to do with our own outputs, which hold the result of identification and not its input.
_OURS = {
    "run tracks": "`unhelix run` identifies its tracks itself, unless it is given --no-pid",
    "tracks": "`unhelix find` identifies its tracks itself, if the hits have energy deposits",
    "identified tracks": "Give `unhelix pid score` the file from which this one was made",
}


@dataclass(frozen=True)
class ChargedTracks:
    sample: Sample
    #: For each track `entry`, its row in the file, and any ids and true `pdg`.
    labels: dict[str, NDArray[Any]]
    columns: Mapping[str, str]  #: the file's name for each column that was used
    #: The ids of all events, also of those without a track; None if the file names none.
    events: NDArray[np.uint64] | None = None


def read_charged_tracks(
    path: PathLike, columns: Mapping[str, str] | None = None, tree: str | None = None
) -> ChargedTracks:
    """Read a table whose rows are tracks with lists of hits, events with lists of those, or hits.

    Args:
        columns: the file's names for any of `COLUMNS`.
        tree: the TTree or RNTuple, if there are several.
    """
    place, stated = location(path), dict(columns or {})
    if isinstance(place, Path) and not place.is_file():
        raise FileNotFoundError(f"{path} is not a file")
    if place.suffix.lower() not in (".root", *PARQUET_SUFFIXES):
        raise InputError(f"the tracks must be in a .root or .parquet file, got {path}")
    if strange := sorted(set(stated) - set(COLUMNS)):
        raise InputError(f"columns must be among {', '.join(COLUMNS)}, got {strange[0]!r}")
    table = open_table(place, COLUMNS | {key: (name,) for key, name in stated.items()}, tree)
    table.require(*stated)
    kind = read_stamp(place).get("kind") if isinstance(place, Path) and table.stamped else None
    if "path" not in table.columns and (advice := _OURS.get(str(kind))):
        raise InputError(
            f"{path} is an output of unhelix, and holds no charges of hits to score. {advice}: "
            "the result is in the columns prob_pion, prob_kaon, prob_proton and mass"
        )
    table.require("charge", "path", hint=_HINT)
    has = set(table.columns)
    if "qop" not in has and not {"pt", "eta"} <= has:
        table.require("momentum", hint=", nor pt and eta" + _HINT)
    arrays = {key: table.whole(key) for key in table.columns}
    arrays["entry"] = ak.Array(np.arange(len(arrays["charge"])))
    try:
        return ChargedTracks(*_sample(_by_track(arrays)), table.columns, _events(arrays))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: {str(error).strip().splitlines()[0]}") from None


def _events(arrays: dict[str, Any]) -> NDArray[np.uint64] | None:
    by_event = arrays["charge"].ndim == 3
    given = arrays.get("event_id", arrays["entry"] if by_event else None)
    if given is None or (ids := ak.to_numpy(ak.drop_none(ak.ravel(given)))).dtype.kind not in "iuf":
        return None
    return ids[np.sort(np.unique(ids, return_index=True)[1])].astype(np.int64).view(np.uint64)


def _by_track(arrays: dict[str, Any]) -> dict[str, Any]:
    """The columns with one entry for each track."""
    if arrays["charge"].ndim == 3:
        tracks = ak.fill_none(ak.num(arrays["charge"]), 0)
        rows = np.arange(len(tracks)).repeat(ak.to_numpy(tracks))
        return {k: ak.flatten(v) if v.ndim > 1 else v[rows] for k, v in arrays.items()}
    return _joined_hits(arrays) if arrays["charge"].ndim == 1 else arrays


def _joined_hits(hits: dict[str, Any]) -> dict[str, Any]:
    """Rows of hits as rows of tracks, in the order of their first hits."""
    if "track_id" not in hits:
        raise InputError("charge must hold a list for each track, or each hit have a track_id")
    keys = [
        ak.to_numpy(hits[k], allow_missing=False) for k in ("track_id", "event_id") if k in hits
    ]
    order = np.lexsort(keys)
    new = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    starts = np.flatnonzero(np.append(len(order) > 0, new))
    counts, first = np.diff(starts, append=len(order)), order[starts]
    of_track = {k: v for k, v in hits.items() if k not in (*_PER_HIT, *_IDS)}
    for key, column in of_track.items():
        values = ak.to_numpy(ak.fill_none(column, np.nan))
        if values.dtype.kind in "iuf":
            _refuse_disagreement(key, values[order], values[first].repeat(counts), keys[0][order])
    if "event_id" not in hits:
        _refuse_recurring_ids(keys[0], len(first), of_track)
    tracks = {
        k: ak.unflatten(v[order], counts) if k in _PER_HIT else v[first] for k, v in hits.items()
    }
    return {k: v[np.argsort(first)] for k, v in tracks.items()}


def _refuse_disagreement(
    key: str, values: NDArray[Any], first: NDArray[Any], track_id: NDArray[Any]
) -> None:
    same = np.isclose(values, first, rtol=1e-5 * (key != "pdg"), atol=0, equal_nan=True)
    if not same.all():
        row = same.argmin()
        raise InputError(
            f"the hits of track {track_id[row]} disagree about its {key}: {first[row]:g} and "
            f"{values[row]:g}. {_EVENT_HINT}; otherwise give each hit the value of its track"
        )


def _refuse_recurring_ids(track_id: NDArray[Any], tracks: int, of_track: dict[str, Any]) -> None:
    """A gun's tracks agree about their momentum, so only their order shows that an id is reused."""
    runs = 1 + np.count_nonzero(track_id[1:] != track_id[:-1])
    if tracks < runs <= len(track_id) / 2:
        momenta = next(of_track[key] for key in ("momentum", "qop", "pt") if key in of_track)
        if len(np.unique(ak.to_numpy(ak.drop_none(momenta)))) < tracks / 2:
            raise InputError(
                f"its {tracks} track ids come back in {runs} separate groups of rows. "
                f"{_EVENT_HINT}; otherwise sort the hits by track"
            )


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
        for key in (*_IDS, "pdg")
        if key in arrays and arrays[key].ndim == 1
    }
    return Sample.of(hits, **given), {k: v for k, v in labels.items() if v.dtype.kind in "iuf"}
