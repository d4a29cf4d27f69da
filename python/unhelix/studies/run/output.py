"""The rows that a run stores of its events."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from unhelix.io.event_list import record_events
from unhelix.io.tracks import Arrays, Columns, joined_columns, particle_columns, under
from unhelix.io.vertices import vertex_columns
from unhelix.storage.modelfile import FORMAT, stamp
from unhelix.storage.output import to_json

if TYPE_CHECKING:
    from unhelix.acts.chain.readout import Event

#: What `write_hits` adds, in a form that `unhelix find` reads.
HIT_FILES = ("hits.parquet", "particles.parquet")
VERSION = 1


def _rows(event: "Event", seed: int) -> Arrays:
    tracks = joined_columns(event.tracks, event.track_hits, event.particles)
    tracks["charge"] = tracks["charge"].astype(np.int32)
    particles = particle_columns(event.particles, tracks["particle"])
    return {
        "event": np.array([event.number], dtype=np.int64),
        "event.seed": np.array([seed], dtype=np.int64),
        "event.hepmc_number": np.array([event.hepmc_number], dtype=np.int64),
        "event.weight": np.array([event.weight], dtype=float),
        "n_tracks": np.array([len(tracks["pt"])]),
        "n_particles": np.array([len(particles["pt"])]),
        **tracks,
        **{f"particles.{name}": column for name, column in particles.items()},
        **vertex_columns(np.int64(event.number), event.collisions, event.decays),
    }


def _hit_rows(event: "Event") -> Arrays:
    """A row for each measurement. A space point stands in that of its first; other rows are NaN."""
    count, rows = len(event.measurements["particle"]), event.points["measurement"]
    measured = [name for name in ("x", "y", "z", "t", "sigma_t") if name in event.points]
    hits: Arrays = {
        "event_id": np.full(count, event.number, np.uint64),
        "hit_id": np.arange(count, dtype=np.uint64),
        **{name: np.full(count, np.nan, np.float32) for name in measured},
        "volume_id": event.measurements["volume"].astype(np.int32),
        "layer_id": event.measurements["layer"].astype(np.int32),
        "particle_id": event.measurements["particle"].astype(np.int64),
    }
    for name in measured:
        hits[name][rows] = event.points[name]
    hits["particle_id"][rows] = event.points["particle"]
    return hits


def _particle_rows(event: "Event") -> Arrays:
    particles = event.particles
    pt, phi = particles["pt"], particles["phi"]
    return {
        "event_id": np.full(len(pt), event.number, np.uint64),
        "particle_id": np.arange(len(pt)),
        "px": pt * np.cos(phi),
        "py": pt * np.sin(phi),
        "pz": pt * np.sinh(particles["eta"]),
        **{name: particles[name] for name in ("vx", "vy", "vz", "charge", "pdg")},
    }


def _joined(prefix: str, rows: Sequence[Arrays]) -> Arrays:
    return {f"{prefix}.{name}": np.concatenate([each[name] for each in rows]) for name in rows[0]}


def track_arrays(events: Sequence["Event"], seed: int) -> Arrays:
    """The part that `write_tracks` takes for these events, with `tracks.` before each name."""
    return _joined("tracks", [_rows(event, seed) for event in events])


def hit_arrays(events: Sequence["Event"]) -> Arrays:
    """The columns of the `HIT_FILES`, with `hits.` and `particles.` before their names."""
    hits, particles = ([rows(event) for event in events] for rows in (_hit_rows, _particle_rows))
    return _joined("hits", hits) | _joined("particles", particles)


def writing_hits(
    parts: Iterable[Columns], folder: Path, about: Mapping[str, Any]
) -> Iterator[Columns]:
    """Pass the parts on, and write their `hit_arrays` into `folder` on the way."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    with ExitStack() as stack:
        writers: dict[str, Any] = {}
        events = []
        for part in parts:
            events.append(part["tracks.event"])
            for name in HIT_FILES:
                kind = name.removesuffix(".parquet")
                stamped = to_json(stamp(f"run {kind}", VERSION) | {"provenance": about})
                table = pa.table(under(f"{kind}.", part), metadata={FORMAT: stamped})
                if name not in writers:
                    writers[name] = stack.enter_context(ParquetWriter(folder / name, table.schema))
                writers[name].write_table(table)
            yield part
        for writer in writers.values():
            record_events(writer, np.concatenate(events))
