"""Found tracks as ROOT, Parquet, or TrackML's submission CSV."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from unhelix.errors import InputError
from unhelix.io import event_list
from unhelix.io.tables import PARQUET_SUFFIXES, read_table
from unhelix.io.vertices import TREES, arrow_columns, parquet_path, with_lists
from unhelix.seeding.candidates import COLUMNS, Candidates
from unhelix.species import PION_MASS
from unhelix.storage.modelfile import FORMAT, stamp
from unhelix.storage.output import PathLike, root_file, to_json
from unhelix.vertexing.tracks import FITTED as PARAMETERS

#: Columns by name. For tracks, one row each, with `n_hits`, and `hit_ids` of all tracks in a row.
Columns = Mapping[str, NDArray[Any]]
Arrays = dict[str, NDArray[Any]]

VERSION = 1
SUBMISSION_COLUMNS = ("event_id", "hit_id", "track_id")
#: What a track repeats of its particle, and what stands there if it has none.
_TRUTH = {"pdg": 0, "pt": np.nan, "eta": np.nan, "phi": np.nan}


def output_format(path: Path) -> str:
    """`root`, `parquet` or `csv`, by the extension."""
    name = path.name.lower()
    suffixes = {"root": (".root",), "parquet": PARQUET_SUFFIXES, "csv": (".csv", ".csv.gz")}
    for kind, endings in suffixes.items():
        if name.endswith(endings):
            return kind
    raise InputError(f"the output must end in .root, .parquet, .csv or .csv.gz, got {str(path)!r}")


def covariance_columns(covariance: NDArray[Any]) -> Arrays:
    """`sigma_d0` and its like, and the upper triangle `cov_d0_d0` to `cov_qop_qop`.

    Args:
        covariance: (n, 5, 5), of `PARAMETERS` in mm, rad and e/GeV.
    """
    pairs = combinations_with_replacement(enumerate(PARAMETERS), 2)
    sigmas = np.sqrt(np.abs(np.diagonal(covariance, axis1=1, axis2=2)))
    return {f"sigma_{name}": sigmas[:, i] for i, name in enumerate(PARAMETERS)} | {
        f"cov_{a}_{b}": covariance[:, i, j] for (i, a), (j, b) in pairs
    }


def joined_columns(tracks: Columns, hit_ids: NDArray[Any], particles: Columns) -> Arrays:
    """One event's tracks as they are stored, with all that joins them to hits and particles.

    Args:
        tracks: their columns, among them `n_hits` and `particle`, a row of `particles` or -1.
        hit_ids: of all tracks in a row.
        particles: the event's. Of pdg, pt, eta and phi, any may be missing.
    """
    row = tracks["particle"]
    columns = {"track_id": np.arange(1, len(row) + 1), **tracks}
    for name, unknown in _TRUTH.items():
        known = np.append(particles[name], unknown)[row] if name in particles else unknown
        columns[f"truth_{name}"] = np.full(len(row), known)
    return _stored(columns) | {"hit_ids": hit_ids.astype(np.uint64, copy=False)}


def track_columns(
    tracks: Candidates,
    hit_ids: NDArray[Any],
    particle: NDArray[Any] | None = None,
    particles: Columns | None = None,
    fit_mass: ArrayLike = PION_MASS,
) -> Arrays:
    """The `joined_columns` of a seeder's fitted tracks. Without truth, `particle` is -1."""
    assert tracks.covariance is not None
    columns = {name: getattr(tracks, name) for name in COLUMNS}
    if tracks.t0 is not None:
        columns |= {"t0": tracks.t0, "sigma_t0": tracks.sigma_t0}
    columns |= covariance_columns(tracks.covariance) | {"n_hits": np.diff(tracks.offsets)}
    columns["fit_mass"] = np.full(len(tracks), fit_mass)
    columns["particle"] = np.full(len(tracks), -1) if particle is None else particle
    return joined_columns(columns, hit_ids, particles or {})


def particle_columns(particles: Columns, matched: NDArray[Any]) -> Arrays:
    """One event's particles as they are stored, given the `particle` column of its tracks."""
    rows = np.arange(len(next(iter(particles.values()))))
    return _stored({"particle": rows, **particles, "found": np.isin(rows, matched)})


def under(prefix: str, part: Columns) -> Arrays:
    """The arrays whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): part[name] for name in part if name.startswith(prefix)}


def _stored(columns: Columns) -> Arrays:
    """Numbers take 32 bits, but for unsigned ids. ROOT would read a single byte as a character."""
    kinds = {"f": np.float32, "i": np.int32}
    return {
        name: each.astype(kinds.get(each.dtype.kind, each.dtype)) for name, each in columns.items()
    }


def write_tracks(
    path: Path, parts: Iterable[Columns], provenance: Mapping[str, Any], *, by_event: bool = False
) -> None:
    """Write at least one part, holding one at a time. ROOT and Parquet record `provenance`.

    In ROOT, columns named `<tree>.<name>`, such as `particles.pt`, make further trees. Those
    of `vertex_columns` always have an entry for each vertex, and in Parquet a file each. Parquet
    keeps `events.event_id`, the list of all events, in its footer.

    `by_event` gives ROOT trees with an entry for each event, not for each track. A part then has
    `event`, `n_tracks` and `n_<tree>` for each event, and may have more such numbers as
    `event.<name>`. The other columns hold the rows of all those events, end to end.
    """
    about = stamp("run tracks" if by_event else "tracks", VERSION) | {"provenance": provenance}
    kind = output_format(path)
    if by_event:
        _write_root(path, map(_event_entries, parts), to_json(about, indent=2))
    elif kind == "root":
        _write_root(path, map(_track_entries, parts), to_json(about), hit_ids="n_hits")
    elif kind == "csv":
        _write_submission(path, parts)
    else:
        _write_parquet(path, map(_trees, parts), to_json(about))


def recorded_events(path: PathLike) -> NDArray[np.uint64] | None:
    """The ids of all events in a tracks file of `find` or `run`, also of those without a track.

    Returns:
        The ids in the order of the file, or None if it has no such list, as in `find`'s files
        from before release 0.2.0. A CSV submission lists the events that have a hit.
    """
    path = Path(path)
    if path.suffix.lower() in PARQUET_SUFFIXES:
        import pyarrow.parquet

        return event_list.events_in_footer(pyarrow.parquet.read_metadata(path))
    if path.suffix.lower() != ".root":
        ids = read_table(path, ["event_id"])["event_id"]
        return ids[np.sort(np.unique(ids, return_index=True)[1])]
    import uproot

    with path.open("rb") as stream, uproot.open(stream) as file:
        for tree, branch in ((event_list.TREE, "event_id"), ("tracks", "event")):
            if tree in file and branch in file[tree]:
                return file[tree][branch].array(library="np").astype(np.uint64)
    return None


def _write_submission(path: Path, parts: Iterable[Columns]) -> None:
    import pyarrow.csv

    options = pyarrow.csv.WriteOptions(include_header=False)
    with pa.output_stream(path, compression="detect") as stream:
        stream.write(",".join(SUBMISSION_COLUMNS).encode() + b"\n")
        for part in parts:
            table = pa.table({name: part[name] for name in SUBMISSION_COLUMNS})
            pyarrow.csv.write_csv(table, stream, options)


def _trees(part: Columns) -> dict[str, dict[str, Any]]:
    trees: dict[str, dict[str, Any]] = {"tracks": {}}
    for key, values in part.items():
        tree, _, name = key.rpartition(".")
        trees.setdefault(tree or "tracks", {})[name] = values
    return trees


def _event_entries(part: Columns) -> dict[str, dict[str, Any]]:
    import awkward as ak

    trees = _trees(part)
    tracks = trees["tracks"]
    numbers = {"event": tracks.pop("event"), **trees.pop("event", {})}
    rows = {tree: with_lists(trees.pop(tree)) for tree in TREES if tree in trees}
    counts = {tree: tracks.pop(f"n_{tree}") for tree in trees}
    # A ROOT tree has no lists of lists: an event's ids lie end to end, and `n_hits` splits them.
    ends = np.append(0, np.cumsum(tracks["n_hits"]))[np.cumsum(counts["tracks"])]
    hit_ids = ak.unflatten(tracks.pop("hit_ids"), np.diff(ends, prepend=0))
    entries = {
        tree: numbers | {tree: ak.unflatten(ak.zip(columns), counts[tree])}
        for tree, columns in trees.items()
    }
    entries["tracks"]["hit_ids"] = hit_ids
    return entries | rows


def _track_entries(part: Columns) -> dict[str, dict[str, Any]]:
    import awkward as ak

    trees = _trees(part)
    tracks = trees["tracks"]
    tracks["hit_ids"] = ak.unflatten(np.asarray(part["hit_ids"], np.uint64), tracks.pop("n_hits"))
    return trees | {tree: with_lists(trees[tree]) for tree in TREES if tree in trees}


def _write_root(
    path: Path, entries: Iterable[dict[str, dict[str, Any]]], about: str, **counters: str
) -> None:
    """ROOT itself writes the length of each list: as `n_<list>`, unless `counters` name it."""
    with root_file(path) as file:
        file[FORMAT] = about
        trees = {}
        for entry in entries:
            for tree, branches in entry.items():
                if tree not in trees:
                    types = {
                        name: each.dtype if isinstance(each, np.ndarray) else each.type.content
                        for name, each in branches.items()
                    }
                    names = dict.fromkeys(branches, "n_tracks") if tree in TREES else counters
                    trees[tree] = file.mktree(
                        tree,
                        types,
                        counter_name=lambda name, names=names: names.get(name, f"n_{name}"),
                        field_name=lambda _, name: name,
                    )
                if any(map(len, branches.values())):
                    trees[tree].extend(branches)


def _write_parquet(path: Path, parts: Iterable[dict[str, dict[str, Any]]], about: str) -> None:
    import pyarrow.parquet

    with ExitStack() as files:
        writers, events = {}, []
        for trees in parts:
            if event_list.TREE in trees:
                events.append(trees[event_list.TREE]["event_id"])
            tracks = trees["tracks"]
            offsets = np.append(0, np.cumsum(tracks["n_hits"])).astype(np.int32)
            tables = {
                path: tracks | {"hit_ids": pa.ListArray.from_arrays(offsets, tracks["hit_ids"])}
            }
            tables |= {parquet_path(path, t): arrow_columns(trees[t]) for t in TREES if t in trees}
            for file, columns in tables.items():
                table = pa.table(columns, metadata={FORMAT: about})
                if file not in writers:
                    writer = pyarrow.parquet.ParquetWriter(file, table.schema, use_dictionary=False)
                    writers[file] = files.enter_context(writer)
                writers[file].write_table(table)
        if events:
            event_list.record_events(writers[path], np.concatenate(events))
