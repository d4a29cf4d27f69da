"""Time `HitFiles` beside pyarrow or uproot alone, on the same columns and one thread."""

import argparse
import tempfile
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import uproot

from benchmarks.timing import timed
from unhelix.io import HitFiles
from unhelix.storage.output import format_table

LAYOUTS = [
    "csv, one file an event",
    "csv.gz, one file an event",
    "csv, flat",
    "csv.gz, flat",
    "parquet, flat",
    "parquet, lists",
    "TTree, flat",
    "TTree, lists",
    "RNTuple, flat",
    "RNTuple, lists",
]


def write_events(folder: Path, layout: str, events: list[dict]) -> None:
    """Save `events`, each a dict of columns, in one of `LAYOUTS`."""
    kind, arrangement = layout.split(", ")
    folder.mkdir(exist_ok=True)
    if arrangement == "one file an event":
        for number, event in enumerate(events):
            with pa.output_stream(folder / f"event{number:09d}-hits.{kind}") as stream:
                pa.csv.write_csv(pa.table(event), stream)
        return
    counts = [len(event["x"]) for event in events]
    columns = {name: np.concatenate([event[name] for event in events]) for name in events[0]}
    numbers = np.arange(len(events))
    if arrangement == "lists":
        columns = {name: ak.unflatten(values, counts) for name, values in columns.items()}
    columns["event_id"] = numbers if arrangement == "lists" else np.repeat(numbers, counts)
    table = ak.zip(columns, depth_limit=1)
    if kind == "parquet":
        ak.to_parquet(table, folder / "hits.parquet", extensionarray=False, compression="snappy")
    elif kind.startswith("csv"):
        with pa.output_stream(folder / f"hits.{kind}") as stream:
            pa.csv.write_csv(pa.table(columns), stream)
    else:
        step = max(1, 200_000 * len(table) // sum(counts))  # baskets and clusters of about 1 MB
        with uproot.recreate(folder / "hits.root", compression=uproot.ZSTD(1)) as file:
            make = file.mktree if kind == "TTree" else file.mkrntuple
            tree = make("hits", {name: table[name].type.content for name in columns})
            for start in range(0, len(table), step):
                tree.extend({name: table[name][start : start + step] for name in columns})


def random_event(rng, n_hits: int) -> dict:
    return {
        "hit_id": np.arange(n_hits),
        **{axis: rng.normal(0, 300, n_hits).round(3).astype(np.float32) for axis in "xyz"},
        "volume_id": np.sort(rng.integers(7, 19, n_hits, dtype=np.int32)),
        "layer_id": rng.integers(2, 14, n_hits, dtype=np.int32),
    }


def read_with_library(folder: Path) -> None:
    for path in folder.iterdir():
        if path.suffix == ".root":
            with uproot.open(path) as file:
                file["hits"].arrays(filter_name=lambda name: not name.startswith("n"))
        elif path.suffix == ".parquet":
            pa.parquet.read_table(path, use_threads=False)
        else:
            pa.csv.read_csv(path, pa.csv.ReadOptions(use_threads=False))


def read_with_unhelix(folder: Path) -> None:
    for _ in HitFiles(folder):
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10)
    parser.add_argument("--hits", type=int, default=100_000, help="in each event")
    args = parser.parse_args()
    rng = np.random.default_rng(7)
    events = [random_event(rng, args.hits) for _ in range(args.events)]
    rows = []
    for layout in LAYOUTS:
        with tempfile.TemporaryDirectory() as name:
            write_events(Path(name), layout, events)
            ours, theirs = (
                1e3 * timed(read, Path(name), repeats=3)[1] / args.events
                for read in (read_with_unhelix, read_with_library)
            )
        rows.append([layout, f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.2f}"])
    print(format_table(rows, ["Layout", "unhelix, ms an event", "Library alone", "Ratio"]))


if __name__ == "__main__":
    main()
