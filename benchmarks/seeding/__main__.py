"""Our seeder beside ACTS's tuned GBTS and GridTriplet, in one sequencer on the same events.

Times are CPU times from the measurements on, Python included. With no part named, all but
`headline` and `quick` run.
Make the Geant4 events first, with `python -m benchmarks.geant4`.
"""

import argparse
import platform
import warnings
from pathlib import Path

from benchmarks.seeding.contest import arrays, displaced, jets, methods, prompt, scaling
from benchmarks.seeding.contest.race import keep_freed_memory
from unhelix._core import supported_isas

#: Each part, and the number of events that it takes by default.
PARTS = {
    "prompt": (prompt.on_geant4, 6),
    "headline": (prompt.headline, 6),
    "quick": (prompt.seeding_only, 6),
    "arrays": (arrays.on_arrays, 6),
    "electrons": (arrays.electrons, 400),
    "probability": (arrays.probability, 6),
    "fatras": (prompt.on_fatras, 20),
    "generic": (prompt.generic, 8),
    "soft": (prompt.soft_fits, 3),
    "jets": (jets.dijets, 80),
    "displaced-arrays": (displaced.on_plain_points, 6),
    "displaced": (displaced.on_geant4, 6),
    "displaced-fatras": (displaced.on_fatras, 5),
    "methods": (methods.on_arrays, 6),
    "methods-race": (methods.on_geant4, 6),
    "methods-fatras": (methods.on_fatras, 20),
    "far": (methods.far, 6),
    "pileup": (scaling.pileup, 2),
    "memory": (scaling.memory, 1),
    "threads": (scaling.threads, 4),
}


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(": ")[1] for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:17} {part.__doc__}" for name, (part, _) in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="see below")
    parser.add_argument("--events", type=int, help="in place of each part's own number")
    parser.add_argument("--seed", type=int, default=7, help="all was tuned on seeds 1000 to 1999")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"PART must be one of {', '.join(PARTS)}, got {unknown.pop()}")
    if args.events is not None and args.events < 1:
        parser.error(f"--events must be at least 1, got {args.events}")
    print(f"{processor()}, {supported_isas()[-1]}, seed {args.seed}")
    keep_freed_memory()
    warnings.filterwarnings("ignore", ".*the cap on work")  # the tables count them
    for name in args.parts or [name for name in PARTS if name not in ("headline", "quick")]:
        part, events = PARTS[name]
        part(args.events or events, args.seed)


if __name__ == "__main__":
    main()
