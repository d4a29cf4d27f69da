"""The histograms of an output of `run` or `find`, whichever release wrote it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io import tracks as tracks_format
from unhelix.io.location import local_path
from unhelix.io.tables import open_table, read_table
from unhelix.seeding.histograms import D0, PHI, QUALITY, RESIDUALS, eta_axis
from unhelix.storage import ownership
from unhelix.storage.modelfile import check_version, read_stamp, refuse_lfs_pointer
from unhelix.storage.output import PathLike
from unhelix.validation.histograms import PT, Axis, axis
from unhelix.validation.root_export import plain_label
from unhelix.validation.weighted import effective_rate, effective_scale

Arrays = dict[str, NDArray[Any]]

TRACKS_PER_EVENT = "tracks_per_event"
#: What is histogrammed of the tracks themselves. Their z0 is not: a collision's tracks share it.
_SPECTRA = {
    "track_pt": PT,
    "track_eta": eta_axis(5),
    "track_phi": PHI,
    "track_d0": axis(D0.label, [0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, *D0.edges[1:]]),
    "track_charge": axis("charge", [-2, 0, 2]),
    **QUALITY,
    "residual_pt": axis(RESIDUALS["pt"].label, np.linspace(-0.1, 0.1, 201)),
}
_COLUMNS = ("pt", "eta", "phi", "d0", "charge", "n_hits", "n_holes", "chi2", "ndf", "truth_pt")
#: Events are dealt into so many groups, whose scatter gives a spectrum's uncertainty.
_GROUPS = 200
_ALL = axis("", [0, 1])
_SUBMISSION = {name: (name,) for name in tracks_format.SUBMISSION_COLUMNS}
_ENDINGS = (".root", ".parquet", ".pq", ".csv", ".csv.gz")


@dataclass(frozen=True)
class Binned:
    """A histogram, whose `counts` include under- and overflow on each of its axes.

    Its `kind` is "rate", with a row of those that passed and one of all; "spectrum", with a row for
    each group of events; "outcome", with one row; or "number", with no axis and a value for each
    event.
    """

    kind: str
    axes: tuple[Axis, ...]
    counts: NDArray[Any]


@dataclass
class Output:
    """What one command wrote."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    histograms: dict[str, Binned] = field(default_factory=dict)
    #: False for a file of `find` 0.1.0 that lacks its summary: it shows only events with tracks.
    lists_events: bool = True


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    refuse_lfs_pointer(path)
    ownership.protect(path)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file can fail anywhere in its library
        raise InputError(f"{path} is damaged, or is no output of run or find: {error!r}") from None


@contextmanager
def _root(path: Path) -> Iterator[Any]:
    import uproot

    with _reading(path), path.open("rb") as stream, uproot.open(stream) as file:
        yield file


def _stamp(path: Path) -> dict[str, Any]:
    """What a file says of itself. Without a `kind`, it is none of ours."""
    kind = tracks_format.output_format(path)
    with suppress(InputError):
        if kind == "csv":  # a submission has no room for a stamp
            open_table(path, _SUBMISSION).require(*_SUBMISSION)
            return {"kind": "tracks", "version": 1}
        if (about := read_stamp(path)) or kind == "parquet":
            return about
        with _root(path) as file:  # release 0.1.0 did not stamp a run's histograms
            if "duplicate_rate_vs_eta_passed" in file:
                return {"kind": "histograms", "version": 1}
    return {}


def _tracks_file(given: Path) -> Path:
    """The file that `given` stands for: it may be a folder, a summary or a report."""
    if not given.exists():
        raise InputError(f"{given} does not exist")
    stem = given.name.removesuffix("summary.json").removesuffix("report.html")
    if given.is_file() and stem == given.name:
        return given
    folder, stem = (given, "") if given.is_dir() else (given.parent, stem)
    files = [
        path
        for path in sorted(folder.iterdir())
        if path.name.lower().endswith(_ENDINGS) and path.name.startswith(stem)
    ]
    kinds = {path: _stamp(path).get("kind") for path in files}
    found = [path for path in files if kinds[path] == "run tracks" and not stem]
    found = found or [path for path in files if kinds[path] == "tracks"]
    if not found and folder / "tracks.root" in files:
        return folder / "tracks.root"  # reading it says what is wrong
    found = found or [path for path in files if kinds[path] == "histograms"]
    if len(found) != 1:
        several = f"several outputs, so name one: {', '.join(path.name for path in found)}"
        raise InputError(f"{folder} holds {several if found else 'no output of run or find'}")
    return found[0]


def _chunks(path: Path) -> Iterator[Arrays]:
    """Columns of the tracks, with their `event_id`."""
    wanted = {"event_id", "event", "n_tracks", *_COLUMNS}
    kind = tracks_format.output_format(path)
    if kind == "csv":
        hits = read_table(path, ["event_id", "track_id"])
        on_track = np.stack([hits["event_id"], hits["track_id"]])[:, hits["track_id"] > 0]
        (event_id, _), n_hits = np.unique(on_track, axis=1, return_counts=True)
        yield {"event_id": event_id, "n_hits": n_hits}
    elif kind == "parquet":
        import pyarrow.parquet

        with _reading(path), pyarrow.parquet.ParquetFile(path) as table:
            names = [name for name in table.schema_arrow.names if name in wanted]
            for batch in table.iter_batches(columns=names):
                yield {name: batch[name].to_numpy() for name in names}
    else:
        import awkward as ak

        with _root(path) as file:
            for rows in file["tracks"].iterate(filter_name=wanted.__contains__):
                chunk = {name: ak.to_numpy(ak.ravel(rows[name])) for name in rows.fields}
                if "event" in chunk:
                    chunk["event_id"] = np.repeat(chunk.pop("event"), chunk["n_tracks"])
                yield chunk


def _values(tracks: Arrays) -> Arrays:
    """By the names of `_SPECTRA`. NaN is no entry."""
    values = {name if name in QUALITY else f"track_{name}": tracks[name] for name in tracks}
    with np.errstate(divide="ignore", invalid="ignore"):
        if "pt" in tracks:
            values["track_d0"] = np.abs(tracks["d0"])
            values["chi2_per_ndf"] = tracks["chi2"] / tracks["ndf"]
        if "truth_pt" in tracks:
            values["residual_pt"] = tracks["pt"] / tracks["truth_pt"] - 1
    return {name: values[name] for name in _SPECTRA if name in values}


def _of_tracks(path: Path, n_events: int) -> dict[str, Binned]:
    """The spectra, and the tracks of each event, of which there are at least `n_events`."""
    spectra: dict[str, Binned] = {}
    ordinal: dict[int, int] = {}
    numbers = np.zeros(0, int)
    for tracks in _chunks(path):
        ids, rows = np.unique(tracks["event_id"], return_inverse=True)
        event = np.array([ordinal.setdefault(i, len(ordinal)) for i in ids.tolist()], int)[rows]
        numbers = np.pad(numbers, (0, len(ordinal) - len(numbers)))
        numbers += np.bincount(event, minlength=len(ordinal))
        for name, values in _values(tracks).items():
            along, known = _SPECTRA[name], ~np.isnan(values)
            if name not in spectra:
                empty = np.zeros((_GROUPS, len(along.edges) + 1))
                spectra[name] = Binned("spectrum", (along,), empty)
            bins = np.searchsorted(along.edges, values[known], "right")
            np.add.at(spectra[name].counts, (event[known] % _GROUPS, bins), 1)
    per_event = Binned("number", (), np.pad(numbers, (0, max(n_events - len(numbers), 0))))
    return {TRACKS_PER_EVENT: per_event, **spectra}


def _stored(path: Path) -> dict[str, Binned]:
    """Those of `histograms.root`, less its counters and what was derived for ROOT's users."""
    found = {}
    with _root(path) as file:
        names = {name for name, kind in file.classnames(cycle=False).items() if kind[:2] == "TH"}
        for name in sorted(names):
            if name.endswith("_total") or {f"{name}_passed", f"{name}_wide"} & names:
                continue
            stem = name.removesuffix("_passed").removesuffix("_wide")
            axes = tuple(
                axis(plain_label(each.member("fTitle")), each.edges()) for each in file[name].axes
            )
            rows, kind = [name], "spectrum" if name in QUALITY else "outcome"
            if name.endswith("_passed"):
                rows, kind = [name, f"{stem}_total"], "rate"
            if axes[0].label != "count":
                found[stem] = Binned(kind, axes, _counts([file[row] for row in rows]))
    return found


def _counts(rows: list[Any]) -> NDArray[Any]:
    """The contents of a histogram, or of a rate's two. Sums of weights become effective entries."""
    values, squares = (
        np.stack([row.values(flow=True) for row in rows]),
        rows[-1].variances(flow=True),
    )
    if np.allclose(values[-1], squares, rtol=1e-9, atol=0):
        return values
    if len(rows) == 2:
        return np.stack(effective_rate(values[0], values[1], squares))
    sums = (each.sum(axis=-1, keepdims=True) for each in (values, squares))
    return np.maximum(values * effective_scale(*sums), 0)


def _summary(tracks_file: Path) -> tuple[int | None, dict[str, Binned]]:
    """The number of events and the overall rates in `find`'s summary of these tracks, if any."""
    path = tracks_file.with_name(f"{Path(tracks_file.name.removesuffix('.gz')).stem}.summary.json")
    if not path.exists():
        return None, {}
    with _reading(path):
        summary = json.loads(path.read_bytes())
        if summary.get("tracks_file", tracks_file.name) != tracks_file.name:
            return None, {}
        check_version(path, summary["version"], 1)
        return summary.get("events"), {
            name: Binned(
                "rate", (_ALL,), np.array([[0, n["passed"], 0], [0, n["total"], 0]], float)
            )
            for name, n in summary["counts"].items()
        }


def _flat(provenance: Mapping[str, Any]) -> dict[str, Any]:
    flat = {name: value for name, value in provenance.items() if isinstance(value, str)}
    for group in ("settings", "seeder", "versions"):
        flat |= provenance.get(group, {})
    return flat


def read_output(given: PathLike) -> Output:
    """Read a folder of `run`, a tracks file with what lies beside it, or histograms alone."""
    path = _tracks_file(local_path(given))
    refuse_lfs_pointer(path)
    about = _stamp(path) if path.name.lower().endswith(_ENDINGS) else {}
    if about.get("kind") not in ("run tracks", "tracks", "histograms"):
        raise InputError(f"{path} is damaged, or is no output of run or find")
    check_version(path, about.get("version"), tracks_format.VERSION)
    output = Output(str(given), _flat(about.get("provenance", {})))
    if about["kind"] == "histograms":
        output.histograms = _stored(path)
        return output
    stated, rates = _summary(path) if about["kind"] == "tracks" else (None, {})
    with _reading(path):
        listed = tracks_format.recorded_events(path)
    output.lists_events = listed is not None or stated is not None
    n_events = max(stated or 0, 0 if listed is None else len(listed), 1)
    output.histograms = _of_tracks(path, n_events) | rates
    stored = path.with_name("histograms.root")
    if about["kind"] == "run tracks" and path.name == "tracks.root" and stored.exists():
        beside = read_output(stored).histograms
        output.histograms |= {name: beside[name] for name in beside if name not in _SPECTRA}
    return output
