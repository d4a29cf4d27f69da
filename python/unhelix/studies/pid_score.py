"""Identify the tracks in a user's file: `unhelix pid score`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import unhelix
from unhelix.errors import InputError
from unhelix.io import event_list
from unhelix.io.charges import read_charged_tracks
from unhelix.io.location import location
from unhelix.io.tables import PARQUET_SUFFIXES
from unhelix.pid import Likelihood
from unhelix.pid.closure import Closure
from unhelix.storage.modelfile import FORMAT, stamp
from unhelix.storage.output import (
    PathLike,
    refuse_existing,
    root_file,
    staged_folder,
    to_json,
    write_summary,
)
from unhelix.validation.report import write_report

_BESIDE = ("report.html", "summary.json", "likelihood.json")


def outputs(source: PathLike, out: PathLike) -> list[Path]:
    """The files of the tracks, the report, the summary and the likelihood."""
    out = Path(out)
    if out.suffix.lower() in (".root", *PARQUET_SUFFIXES):
        return [out, *(out.with_name(f"{out.stem}.{name}") for name in _BESIDE)]
    if out.is_file() or out.suffix.lower() in (".csv", ".json", ".html"):
        raise InputError(f"out must be a folder, or a .root or .parquet file, got {out}")
    suffix = ".root" if location(source).suffix.lower() == ".root" else ".parquet"
    return [out / name for name in (f"tracks{suffix}", *_BESIDE)]


def score_file(
    source: PathLike,
    out: PathLike,
    likelihood: Likelihood,
    *,
    fit_gains: bool = True,
    check: bool = True,
    columns: Mapping[str, str] | None = None,
    tree: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write the `outputs` for the tracks in `source`, and return the summary.

    Args:
        out: a folder, or the ROOT or Parquet file for the tracks.
        fit_gains: first fit `likelihood` to these tracks.
        check: as for `Likelihood.score`. It also withholds probabilities and masses, as NaN, if
            the closure test shows that they would mislead.
        columns, tree: as for `unhelix.io.charges.read_charged_tracks`.
    """
    files = outputs(source, out)
    refuse_existing(*files, overwrite=overwrite)
    tracks = read_charged_tracks(source, columns, tree)
    sample = likelihood.flag_ceilings(tracks.sample)
    if fit_gains:
        likelihood = likelihood.fit_sample(sample, check=check)
    found = likelihood.score_sample(sample, check=check and not fit_gains)
    closure = Closure(likelihood, sample, found, tracks.labels.get("pdg"))
    withheld = bool(check and likelihood.gains and closure.misleads())
    if withheld:
        found |= {k: found[k] * np.nan for k in found if k.startswith(("prob_", "mass"))}
    place = location(source)
    named = str(source) if isinstance(place, Path) else place.name  # a URL may hold a token
    provenance = {"unhelix": unhelix.__version__, "input": named, "columns": tracks.columns}
    with staged_folder(files[0].parent, overwrite=overwrite) as scratch:
        table, report, summary, fitted = (scratch / file.name for file in files)
        about = stamp("identified tracks", 1) | {"provenance": provenance}
        rows = tracks.labels | {"momentum": tracks.sample.momentum} | found
        _write(table, rows, tracks.events, about)
        write_report(report, f"unhelix pid score: {place.name}", closure.sections())
        likelihood.save(fitted)
        figures = stamp("pid summary", 1) | provenance | closure.summary() | {"withheld": withheld}
        return dict(write_summary(summary, figures))


def _write(
    path: Path,
    columns: Mapping[str, NDArray[Any]],
    events: NDArray[np.uint64] | None,
    about: Mapping[str, Any],
) -> None:
    if path.suffix.lower() == ".root":
        # ROOT would read a single byte as a character.
        wide = {k: v.astype(np.int32) if v.itemsize == 1 else v for k, v in columns.items()}
        trees = {"tracks": wide} | (
            {} if events is None else {event_list.TREE: {"event_id": events}}
        )
        with root_file(path, about) as file:
            for name, branches in trees.items():
                tree = file.mktree(name, {key: each.dtype for key, each in branches.items()})
                tree.extend({key: np.ascontiguousarray(each) for key, each in branches.items()})
    else:
        import pyarrow.parquet

        table = pyarrow.table(columns, metadata={FORMAT: to_json(about)})
        with pyarrow.parquet.ParquetWriter(path, table.schema, use_dictionary=False) as writer:
            writer.write_table(table)
            if events is not None:
                event_list.record_events(writer, events)
