"""Time every feature through each interface, on a small and a large input.

Commands run in a fresh process, so their times include start-up.
"""

import argparse
import os
import pkgutil
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmarks import cases
from unhelix.storage.output import format_table

AREAS = [module.name for module in pkgutil.iter_modules(cases.__path__)]
SIZES = ["small", "large"]


def cpu_seconds() -> float:
    """CPU time of this process and of its finished children."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def run_command(arguments, folder: Path) -> None:
    command = [sys.executable, "-m", "unhelix", *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr}")


def measure(case: cases.Case, folder: Path) -> tuple[float, float]:
    """Wall and CPU seconds of one run."""
    wall, cpu = time.perf_counter(), cpu_seconds()
    result = case.work() if callable(case.work) else run_command(case.work, folder)
    if case.self_timed:
        return result, result
    return time.perf_counter() - wall, cpu_seconds() - cpu


def time_area(area: str, size: str):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case in import_module(f"benchmarks.cases.{area}").cases(size, folder):
            wall, cpu = measure(case, folder)
            times = f"{wall:.3f}", f"{cpu:.3f}", f"{1e3 * wall / case.count:.3g}"
            yield area, case.feature, case.interface, f"{case.count:,} {case.unit}", *times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=AREAS, default=AREAS)
    parser.add_argument("--size", nargs="+", choices=SIZES, default=SIZES)
    args = parser.parse_args()
    rows = []
    for area in args.only:
        try:
            for size in args.size:
                rows += time_area(area, size)
        except ImportError as error:
            print(f"{area} not run: {error}")
    headers = ["Area", "Feature", "Interface", "Input", "Wall, s", "CPU, s", "Wall for each, ms"]
    print(format_table(rows, headers))


if __name__ == "__main__":
    main()
