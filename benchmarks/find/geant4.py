"""`unhelix find` on Geant4 events: its CPU time, and its estimate of the fake rate beside truth."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.cases import Case
from benchmarks.everything import measure
from unhelix.storage.output import format_table

OPTIONS = {
    "tracks alone": ["--no-report", "--no-pid"],
    "with truth and the report": ["--no-pid"],
    "with dE/dx as well": [],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path, help="a folder of hits and particles, as Parquet")
    find = ["find", parser.parse_args().events.resolve(), "--detector", "odd", "--field", "2"]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for label, options in OPTIONS.items():
            case = Case(
                label, "command", [*find, "--out", "t.root", "--overwrite", *options], 1, ""
            )
            rows.append((label, f"{min(measure(case, Path(folder))[1] for _ in range(2)):.2f}"))
        summary = json.loads(Path(folder, "t.summary.json").read_text())
    print(format_table(rows, [f"{summary['events']} events", "CPU, s"]))
    estimate = summary["self_check"]["estimated_fake_rate"]
    print(f"fake rate: {summary['fake_rate']:.2%} from truth, {estimate:.2%} from turned layers")


if __name__ == "__main__":
    main()
